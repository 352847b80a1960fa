"""Panels side by side, with colour bars, an inset and a scale bar."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from coldpost.figures.panels import Panel, Plate
from coldpost.figures.sheet import WIDTH, colour_bar
from coldpost.images.image import Region
from coldpost.images.spacing import Spacing

_MOST_SIDE = 2048  # pixels that are drawn; print resolves no more
_MISSING, _INSET = "#5b7fa3", "#35d0e8"  # colours that no panel's palette has
_INSET_SHARE, _GAP = 0.38, 0.02  # of a panel
_TRIMMINGS = 0.62  # inches, for a title and a colour bar
_TALLEST = 2.0  # of a panel, over its width
_SMALLER_UNITS = {"mm": 1, "µm": 1e-3, "nm": 1e-6}


def draw_plate(plate: Plate, figure: Figure) -> None:
    """Wide pictures take two lines."""
    panels, inset = plate
    rows, columns = panels[-1].stored.shape
    display = panels[-1].display
    tallness = rows * display.aspect / columns
    abreast = math.ceil(len(panels) / 2) if tallness < 0.5 else len(panels)
    lines = math.ceil(len(panels) / abreast)
    figure.set_size_inches(WIDTH, lines * (0.96 * WIDTH / abreast * min(tallness, _TALLEST) + _TRIMMINGS))
    has_scale_bar = False
    for place, panel in enumerate(panels, 1):
        axes = figure.add_subplot(lines, abreast, place, title=panel.title)
        image = _show(axes, panel, Region(0, 0, *panel.stored.shape))
        axes.set_aspect(tallness * panel.stored.shape[1] / panel.stored.shape[0])
        is_cut = panel.brightness is None and bool((panel.display.slope * panel.stored > panel.high).any())
        colour_bar(image, panel.display.units or "Pixel value", WIDTH / abreast, is_cut)
        if not panel.is_picture:
            continue
        if inset:
            _magnify(axes, panel, inset, tallness)
        if not has_scale_bar:
            _scale_bar(axes, columns, display.spacing)
            _name_sides(axes, display.sides)
            has_scale_bar = True


def _show(axes: Axes, panel: Panel, part: Region) -> AxesImage:
    """Coordinates are the panel's rows and columns. A large part is thinned, as averaging would hide its noise."""
    stride = math.ceil(max(part.height, part.width) / _MOST_SIDE)
    palette = colormaps["inferno"] if panel.brightness is None else ListedColormap(np.outer(panel.brightness, [1] * 3))
    top, left = part.top - 0.5, part.left - 0.5
    axes.set(xticks=[], yticks=[])
    image = axes.imshow(
        panel.values(part, stride),
        palette.with_extremes(bad=_MISSING),
        vmin=panel.low,
        vmax=panel.high,
        origin="upper",
        extent=(left, left + part.width, top + part.height, top),
        interpolation="nearest",  # a filter would denoise the input too
    )
    axes.yaxis.set_inverted(not panel.display.flips[0])
    axes.xaxis.set_inverted(panel.display.flips[1])
    return image


def _name_sides(axes: Axes, sides: str) -> None:
    for letter, place in zip(sides, ((0.5, 0.95), (0.5, 0.05), (0.04, 0.5), (0.96, 0.5)), strict=False):
        axes.text(*place, letter, transform=axes.transAxes, color=_INSET, ha="center", va="center", zorder=6)


def _magnify(axes: Axes, panel: Panel, part: Region, tallness: float) -> None:
    """Draw an inset of `part` at the lower right, or at the upper left if it would hide `part` there."""
    rows, columns = panel.stored.shape
    shares = np.array([part.width / columns, part.height / rows])
    most = _INSET_SHARE * np.array([min(max(tallness, 0.6), 1.3), min(max(1 / tallness, 0.6), 2)])
    width, height = shares * (most / shares).min()
    left, bottom = 1 - _GAP - width, _GAP / tallness
    middle = np.array([(part.top + part.height / 2) / rows, (part.left + part.width / 2) / columns])
    down, across = np.where(panel.display.flips, 1 - middle, middle)
    if across > left and down > 1 - bottom - height:
        left, bottom = _GAP, 1 - bottom - height
    inner = axes.inset_axes((left, bottom, width, height))
    _show(inner, panel, part)
    inner.set_aspect("auto")
    inner.spines[:].set(color=_INSET, linewidth=0.8)
    corner = part.left - 0.5, part.top - 0.5
    axes.add_patch(Rectangle(corner, part.width, part.height, fill=False, edgecolor=_INSET, linewidth=0.6))


def _scale_bar(axes: Axes, columns: int, spacing: Spacing) -> None:
    """A round length of up to a quarter of the picture's width."""
    width = columns * spacing.across
    power = 10.0 ** math.floor(math.log10(width / 4))
    length = max(digit * power for digit in (1, 2, 5) if digit * power <= width / 3.999)
    units = _SMALLER_UNITS if spacing.unit == "mm" else {spacing.unit: 1}
    unit = next((name for name, size in units.items() if length >= 0.999 * size), list(units)[-1])
    label, looks = f"{length / units[unit]:g} {unit}", {"pad": 0.3, "borderpad": 0.3, "color": "white"}
    thickness = 0.012 * width / spacing.down
    bar = AnchoredSizeBar(
        axes.transData, length / spacing.across, label, "lower left", size_vertical=thickness, label_top=True, **looks
    )
    bar.size_bar.get_children()[0].set_linewidth(0)  # an outline would lengthen it
    bar.patch.set(facecolor="black", alpha=0.6, linewidth=0)
    axes.add_artist(bar)
