"""The search's surfaces. They are drawn in log10, as HoloViews misplaces images on log axes."""

import math
from collections.abc import Sequence
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from bokeh import palettes
from bokeh.models import BasicTicker, CustomJSTickFormatter

from coldpost.images.image import Array
from coldpost.settings import Settings
from coldpost.tuning.candidates import GRID
from coldpost.tuning.study import Axis, Study, Trial
from coldpost_app.plots.theme import COLOUR_BAR, MISSING, style_hook

LAYERS = ("mean", "deviation", "acquisition")
LEGEND = "● tried   ◆ your settings   ✕ next candidates   ★ best so far   ▲ diverged"
_MOST_TICKS = 4
_REAL_VALUE = """
const value = Number((10 ** tick).toPrecision(1));
return value < 0.001 || value > 1000 ? value.toExponential().replace("+", "") : String(value);
"""


def surface_plot(study: Study, step: int, layer: str, hooks: Sequence[Any] = (), **layout: Any) -> hv.Overlay:
    """One of `LAYERS` after `step`, in the score's units."""
    title, palette, factor = {
        "mean": ("GP mean", palettes.Viridis256, 1),
        "deviation": ("GP variance, as 2 sd", palettes.Magma256, 2),
        "acquisition": (f"Acquisition: {study.acquisition.upper()}", palettes.Cividis256, 1),
    }[layer]
    values = factor * getattr(study.surfaces[step], layer)
    dimensions = [hv.Dimension(axis.name, label=Settings.specs()[axis.name].label) for axis in study.axes]
    x, y = (np.linspace(math.log10(axis.low), math.log10(axis.high), GRID) for axis in study.axes)
    colours, limits = colour_scale(values, palette)
    image = hv.Image((x, y, values), dimensions, hv.Dimension(layer, label=study.score_name)).opts(
        backend="bokeh",
        cmap=colours,
        clim=limits,
        clipping_colors={"NaN": MISSING},
        colorbar=True,
        colorbar_position="bottom",
        colorbar_opts={
            "height": 8,
            "ticker": BasicTicker(desired_num_ticks=3),
            "title": study.score_name,
            **COLOUR_BAR,
        },
        framewise=True,
        default_tools=[],
        tools=["hover"],
        hover_tooltips=[(title, "@image")],
    )

    def marks(trials: list[Trial], marker: str, size: int, fill: str = "white") -> hv.Points:
        points = [[math.log10(trial.values[axis.name]) for axis in study.axes] for trial in trials]
        return hv.Points(np.reshape(points, (-1, 2)), dimensions).opts(
            backend="bokeh",
            marker=marker,
            size=size,
            fill_color=fill,
            line_color="black",
            angle=45 if marker == "plus" else 0,  # unlike Bokeh's own cross, it has an outline
            default_tools=[],
        )

    observed = [trial for trial in study.finished if trial.step <= step]
    overlay = (
        image
        * marks([trial for trial in observed if trial is not study.current], "circle", 8)
        * marks([trial for trial in observed if trial is study.current], "diamond", 20)
        * marks([trial for trial in study.trials if trial.state == "diverged" and trial.step <= step], "triangle", 10)
        * marks([trial for trial in study.trials if trial.step == step + 1], "plus", 14, fill="#ff6b6b")
        * marks(sorted(observed, key=Trial.standing)[-1:], "star", 17, fill="#ff6b6b")
    )
    axes: dict[str, Any] = {}
    for name, axis, grid in zip("xy", study.axes, (x, y), strict=True):
        axes |= {
            f"{name}ticks": [math.log10(value) for value in ticks(axis)],
            f"{name}formatter": CustomJSTickFormatter(code=_REAL_VALUE),
            f"{name}lim": (grid[0] - 0.03 * np.ptp(grid), grid[-1] + 0.03 * np.ptp(grid)),
        }
    return overlay.opts(
        backend="bokeh",
        title=title,
        toolbar=None,
        active_tools=[],
        shared_axes=False,
        hooks=[style_hook, *hooks],
        **axes,
        **layout,
    )


def ticks(axis: Axis) -> list[float]:
    """At most four round values, for a box of any width."""
    powers = range(math.floor(math.log10(axis.low)), math.ceil(math.log10(axis.high)) + 1)
    for digits in ((1,), (1, 3), range(1, 10)):
        values = [float(f"{digit}e{power}") for power in powers for digit in digits]
        if len(inside := [value for value in values if axis.low <= value <= axis.high]) > 1:
            break
    return inside[:: math.ceil(len(inside) / _MOST_TICKS)]


def colour_scale(values: Array, palette: Sequence[str]) -> tuple[list[str], tuple[float, float]]:
    """Over all of `values`, with half of the colours for their better half, so that one collapse hides no hill."""
    low, median, high = np.quantile(values, [0, 0.5, 1]).tolist()
    if not low < high:
        return list(palette), (0, 1) if math.isnan(low) else (low - 0.5, low + 0.5)
    middle = np.clip((median - low) / (high - low), 0.5, 0.97)
    shades = np.interp(np.linspace(0, 1, 512), [0, middle, 1], [0, len(palette) // 2, len(palette) - 1])
    return [palette[round(shade)] for shade in shades], (low, high)
