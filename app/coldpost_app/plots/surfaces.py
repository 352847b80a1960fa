"""The search's surfaces. They are drawn in log10, as HoloViews misplaces images on log axes."""

import math
from collections.abc import Sequence
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from bokeh.models import BasicTicker, CustomJSTickFormatter

from coldpost.settings import Settings
from coldpost.tuning.candidates import GRID
from coldpost.tuning.study import Study, Trial
from coldpost_app.plots.theme import COLOUR_BAR, style_hook

LAYERS = ("mean", "deviation", "acquisition")
LEGEND = "● observed   ✕ next candidates   ★ best so far   ▲ diverged"
_POWER_OF_TEN = "return Math.abs(tick) < 3 ? String(Number('1e' + tick)) : '1e' + tick"


def surface_plot(study: Study, step: int, layer: str, hooks: Sequence[Any] = (), **layout: Any) -> hv.Overlay:
    """One of `LAYERS` after `step`. Before there is a GP, step −1 shows the starting points."""
    title, palette, factor = {
        "mean": ("GP mean", "viridis", 1),
        "deviation": ("GP variance, as 2 sd", "magma", 2),
        "acquisition": (f"Acquisition: {study.acquisition.upper()}", "cividis", 1),
    }[layer]
    values = factor * getattr(study.surfaces[step], layer) if step >= 0 else np.zeros((GRID, GRID))
    dimensions = [hv.Dimension(axis.name, label=Settings.specs()[axis.name].label) for axis in study.axes]
    x, y = (np.linspace(math.log10(axis.low), math.log10(axis.high), GRID) for axis in study.axes)
    image = hv.Image((x, y, values), dimensions, hv.Dimension(layer, label=study.score_name)).opts(
        backend="bokeh",
        cmap=palette,
        clim=(values.min(), values.max()) if np.ptp(values) else (values.min(), values.min() + 1),
        colorbar=True,
        colorbar_position="bottom",
        colorbar_opts={
            "height": 8,
            "ticker": BasicTicker(desired_num_ticks=4),
            **COLOUR_BAR,
        },
        framewise=True,
        default_tools=[],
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

    observed = [trial for trial in study.finished if trial.step <= step or step == len(study.surfaces) - 1]
    following = [trial for trial in study.trials if trial.step == step + 1 and trial not in observed]
    overlay = (
        image
        * marks(observed, "circle", 8)
        * marks([trial for trial in study.trials if trial.state == "diverged" and trial.step <= step], "triangle", 10)
        * marks(following, "plus", 14, fill="#ff6b6b")
        * marks(sorted(observed, key=lambda trial: trial.score or 0)[-1:], "star", 19, fill="#ff6b6b")
    )
    ticks = {
        f"{name}ticks": [float(power) for power in range(math.ceil(grid[0] - 1e-9), math.floor(grid[-1] + 1e-9) + 1)]
        for name, grid in (("x", x), ("y", y))
    }
    powers = {name: CustomJSTickFormatter(code=_POWER_OF_TEN) for name in ("xformatter", "yformatter")}
    limits = {
        f"{name}lim": (grid[0] - 0.03 * np.ptp(grid), grid[-1] + 0.03 * np.ptp(grid))
        for name, grid in (("x", x), ("y", y))
    }
    return overlay.opts(
        backend="bokeh",
        title=title,
        toolbar=None,
        active_tools=[],
        shared_axes=False,
        hooks=[style_hook, *hooks],
        **ticks,
        **powers,
        **limits,
        **layout,
    )
