"""The paper's calibration diagram."""

from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np

from coldpost.evaluation.comparison import Table
from coldpost_app.plots.theme import MUTED, SERIES, style_hook

_AXES = "Variance × 1000", "Squared error × 1000"


def calibration_plot(table: Table, **layout: Any) -> hv.Overlay:
    """A reliability diagram of each variant's first seed. Larger dots hold more pixels; lines join those over 1%."""
    parts, largest = [], 0.0
    for colour, entries in zip(SERIES, table.by_variant().values(), strict=False):
        if (scores := entries[0].scores) and (bins := scores.calibration):
            points = 1000 * np.array([bins.variance, bins.squared_error]).T
            filled = points[np.array(bins.share) > 0.01]
            largest = max(largest, filled.max())
            dots = hv.Scatter((*points.T, 3 + 14 * np.sqrt(bins.share)), _AXES[0], [_AXES[1], "size"])
            parts += [
                hv.Curve(filled, *_AXES).opts(backend="bokeh", color=colour, line_width=1.5),
                dots.opts(backend="bokeh", color=colour, size="size"),
            ]
    end = 1.15 * largest or 1.0
    ideal = hv.Curve([(0, 0), (end, end)], *_AXES).opts(backend="bokeh", color=MUTED, line_dash="dashed", line_width=1)
    return hv.Overlay([ideal, *parts]).opts(
        backend="bokeh",
        title="Calibration",
        xlim=(-end / 40, end),
        ylim=(0, end),
        active_tools=[],
        toolbar=None,
        shared_axes=False,
        hooks=[style_hook],
        **layout,
    )
