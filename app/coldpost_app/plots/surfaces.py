"""The search's surfaces. They are drawn in log10, as HoloViews misplaces images on log axes."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from bokeh import palettes
from bokeh.models import BasicTicker, CustomJSTickFormatter

from coldpost.figures.scales import log_ticks, surface_shades
from coldpost.images.image import Array
from coldpost.tuning.study import Study
from coldpost_app.plots.theme import COLOUR_BAR, SURFACE, style_hook

LAYERS = ("mean", "deviation", "acquisition")
LEGEND = "● tried   ◆ your settings   ✕ proposed   ★ best so far   ▲ diverged"
SURFACES_HELP = (
    "A Gaussian process (GP) predicts the score from the trials, and is blank where none is near. "
    "New trials go where a gain is likeliest."
)
_RED = "#ff6b6b"
_MARKERS: dict[str, dict[str, Any]] = {
    "tried": {"marker": "circle", "size": 8, "fill_color": "white"},
    "current": {"marker": "diamond", "size": 20, "fill_color": "white"},
    "diverged": {"marker": "triangle", "size": 10, "fill_color": "white"},
    "open": {"marker": "plus", "size": 14, "fill_color": _RED, "angle": 45},  # Bokeh's own cross has no outline
    "best": {"marker": "star", "size": 17, "fill_color": _RED},
}
_ROOM = 0.04  # of an axis, so that a mark on its end shows whole
_REAL_VALUE = """
const value = Number((10 ** tick).toPrecision(1));
return value < 0.001 || value > 1000 ? value.toExponential().replace("+", "") : String(value);
"""


def surface_plot(study: Study, step: int, layer: str, hooks: Sequence[Any] = (), **layout: Any) -> hv.Overlay:
    """Plot one of `LAYERS` as it was after `step`."""
    landscape = study.landscape(step)
    title, quantity, palette, values = landscape.layers[layer]
    dimensions = [hv.Dimension(axis.name, label=axis.label) for axis in study.axes]
    x, y = (np.log10(np.geomspace(*span.box, len(values))) for span in landscape.spans)
    colours, limits = colour_scale(values, palettes.all_palettes[palette.capitalize()][256])
    image = hv.Image((x, y, values), dimensions, hv.Dimension(layer, label=quantity)).opts(
        backend="bokeh",
        cmap=colours,
        clim=limits,
        clipping_colors={"NaN": SURFACE},
        colorbar=True,
        colorbar_position="bottom",
        colorbar_opts={
            "height": 8,
            "ticker": BasicTicker(desired_num_ticks=3),
            "title": quantity,
            **COLOUR_BAR,
        },
        framewise=True,
        default_tools=[],
        tools=["hover"],
        hover_tooltips=[(title, "@image")],
    )
    marks = (
        hv.Points(np.log10(np.reshape(points, (-1, 2))), dimensions).opts(
            backend="bokeh", line_color="black", default_tools=[], **_MARKERS[kind]
        )
        for kind, points in landscape.marks.items()
    )
    axes: dict[str, Any] = {}
    for name, span in zip("xy", landscape.spans, strict=True):
        low, high = np.log10(span.shown)
        axes |= {
            f"{name}ticks": np.log10(log_ticks(*span.shown)).tolist(),
            f"{name}formatter": CustomJSTickFormatter(code=_REAL_VALUE),
            f"{name}lim": (low - _ROOM * (high - low), high + _ROOM * (high - low)),
        }
    return hv.Overlay([image, *marks]).opts(
        backend="bokeh",
        title=title,
        toolbar=None,
        active_tools=[],
        shared_axes=False,
        hooks=[style_hook, *hooks],
        **axes,
        **layout,
    )


def colour_scale(values: Array, palette: Sequence[str]) -> tuple[list[str], tuple[float, float]]:
    shades, low, high = surface_shades(values)
    return [palette[round(shade * (len(palette) - 1))] for shade in shades], (low, high)
