"""A search's surfaces side by side, with its trials."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from coldpost.figures.landscape import Landscape
from coldpost.figures.scales import log_ticks, surface_shades
from coldpost.figures.sheet import WIDTH, colour_bar

_RED = "#ff5252"
_MARKERS: dict[str, dict[str, Any]] = {
    "tried": {"label": "Trial", "marker": "o", "markersize": 3.5, "color": "white"},
    "current": {"label": "Starting settings", "marker": "D", "markersize": 6, "color": "white"},
    "diverged": {"label": "Diverged", "marker": "^", "markersize": 5, "color": "white"},
    "open": {"label": "Proposed", "marker": "X", "markersize": 5.5, "color": _RED},
    "best": {"label": "Best", "marker": "*", "markersize": 8.5, "color": _RED},
}
_OUTLINED: dict[str, Any] = {"linestyle": "", "markeredgecolor": "black", "markeredgewidth": 0.5, "clip_on": False}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def draw_landscape(landscape: Landscape, figure: Figure) -> None:
    figure.set_size_inches(WIDTH, 3.25)
    row = figure.subplots(1, len(landscape.layers), sharex=True, sharey=True)
    across, up = landscape.spans
    for axes, (title, quantity, palette, values) in zip(row, landscape.layers.values(), strict=True):
        axes.set(title=title, xlabel=across.label, xscale="log", yscale="log", box_aspect=1, facecolor="0.92")
        shades, low, high = surface_shades(values)
        edges = (_edges(*span.box, len(values)) for span in (across, up))
        colours = ListedColormap(colormaps[palette](shades))
        mesh = axes.pcolormesh(*edges, values, cmap=colours, vmin=low, vmax=high, rasterized=True)
        colour_bar(mesh, quantity, WIDTH / 3.3)
        for kind, points in landscape.marks.items():
            if points:
                axes.plot(*np.transpose(points), zorder=3, **_MARKERS[kind], **_OUTLINED)
    first = row[0]
    first.set(xlim=_with_room(across.box, across.shown), ylim=_with_room(up.box, up.shown), ylabel=up.label)
    for axis, span in (first.xaxis, across), (first.yaxis, up):
        ticks = log_ticks(*span.shown)
        axis.set_ticks(ticks, _labels(ticks))
        axis.set_ticks([], minor=True)
    handles, labels = first.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False, handletextpad=0.1)


def _edges(low: float, high: float, cells: int) -> Any:
    """The first and the last cell are centred on the box's ends, and so cut in half."""
    return np.r_[low, np.geomspace(low, high, 2 * cells - 1)[1::2], high]


def _with_room(box: tuple[float, float], shown: tuple[float, float]) -> tuple[float, float]:
    """Beyond a trial that lies outside the box."""
    room = (shown[1] / shown[0]) ** 0.04
    return shown[0] / room if shown[0] < box[0] else box[0], shown[1] * room if shown[1] > box[1] else box[1]


def _labels(ticks: list[float]) -> list[str]:
    if all(1e-3 <= tick <= 1e3 for tick in ticks):
        return [f"{tick:g}" for tick in ticks]
    powers = [math.floor(math.log10(tick) + 1e-9) for tick in ticks]
    return [
        f"{tick / 10.0**power:.0f}×10".removeprefix("1×") + str(power).translate(_RAISED)
        for tick, power in zip(ticks, powers, strict=True)
    ]
