"""Measurements as a table and as curves, and the marks that they were taken at."""

from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, DataRange1d, HoverTool
from bokeh.plotting import figure

from coldpost.evaluation.lesion import Survival
from coldpost.evaluation.measurements import MeasuredCurve, Measurements
from coldpost.images.image import Array, Region
from coldpost.images.spacing import Spacing
from coldpost_app.plots.pictures import Picture
from coldpost_app.plots.theme import MUTED, SERIES, style
from coldpost_app.wording import Rows

CURVES = {"nps": "Noise power spectrum", "profile": "Profile, 95% band", "mtf": "MTF of the edge"}
_PICTURES = {"input": "Input", "result": "Denoised", "other": "Other", "reference": "Reference", "assumed": "Assumed"}
_COLOURS = dict(zip(_PICTURES, (SERIES[1], SERIES[0], SERIES[3], SERIES[2], MUTED), strict=True))
_MARKS = {"region": SERIES[1], "background": SERIES[2], "line": SERIES[3], "lesion": SERIES[4]}
_LABELS = {
    "lesion_kept": "Lesion kept",
    "lesion_contrast": "Lesion's contrast",
    "mean": "Mean",
    "std": "SD",
    "background_mean": "Background mean",
    "background_std": "Background SD",
    "contrast": "Contrast",
    "cnr": "CNR",
    "nps_peak": "NPS peak",
    "nps_mean": "NPS mean",
    "edge_width": "Edge 10–90%",
    "mtf50": "MTF 50%",
    "mtf10": "MTF 10%",
}


def measured_rows(found: Measurements) -> Rows:
    """A value is rounded to suit its interval. A column with no value is left out."""
    quantities = {name: each._asdict() for name, each in found.quantities.items()}
    columns = [name for name in _PICTURES if any(each[name] is not None for each in quantities.values())]

    def cell(name: str, picture: str) -> str:
        value, interval = quantities[name][picture], quantities.get(f"{name}_interval", {}).get(picture)
        if value is None:
            return "–"
        if not interval:
            return f"{float(f'{value:.3g}'):g}" if abs(value) < 100 else f"{value:.0f}"
        digits = max(0, 1 - int(np.floor(np.log10(interval))))
        return f"{value:.{digits}f} ± {interval:.{digits}f}"

    def label(name: str) -> str:
        unit = found[name].unit.replace("cycles", "")
        return _LABELS[name] + (f" ({unit})" if unit else "")

    body = [[label(name), *(cell(name, picture) for picture in columns)] for name in _LABELS if name in quantities]
    return Rows(["", *(_PICTURES[name] for name in columns)], body)


class MeasuredPlot:
    def __init__(self, name: str, **layout: Any) -> None:
        self.figure = plot = figure(title=CURVES[name], name=name, tools="", toolbar_location=None, **layout)
        self._lines = ColumnDataSource({key: [] for key in ("x", "y", "label", "colour", "dash")})
        self._band = ColumnDataSource({key: [] for key in ("x", "low", "high")})
        plot.varea("x", "low", "high", source=self._band, color=_COLOURS["result"], alpha=0.3)
        lines = plot.multi_line(
            "x", "y", color="colour", line_dash="dash", line_width=2, legend_field="label", source=self._lines
        )
        tooltips = [("", "@label"), ("x", "$snap_x"), ("y", "$snap_y")]
        plot.add_tools(HoverTool(renderers=[lines], tooltips=tooltips, line_policy="nearest"))
        plot.x_range = DataRange1d(start=0, range_padding=0)
        plot.y_range = DataRange1d() if name == "profile" else DataRange1d(start=0)
        style(plot)
        self._shown: MeasuredCurve | None = None

    def show(self, curve: MeasuredCurve) -> None:
        if curve is self._shown:
            return
        self._shown = curve
        self._lines.data = {
            "x": [curve.x] * len(curve.y),
            "y": list(curve.y.values()),
            "label": [_PICTURES[name] for name in curve.y],
            "colour": [_COLOURS[name] for name in curve.y],
            "dash": ["dashed" if name == "assumed" else "solid" for name in curve.y],
        }
        if curve.band is not None:
            self._band.data = {
                "x": curve.x,
                "low": curve.y["result"] - curve.band,
                "high": curve.y["result"] + curve.band,
            }
        self.figure.xaxis.axis_label, self.figure.yaxis.axis_label = curve.x_label, curve.y_label


class Outlines:
    """The marks, drawn on several pictures."""

    def __init__(self, *pictures: Picture) -> None:
        self._source, self._shown = ColumnDataSource({"x": [], "y": [], "colour": []}), object()
        for picture in pictures:
            picture.figure.multi_line("x", "y", color="colour", line_width=2, source=self._source)

    def show(self, **paths: list[tuple[float, float]]) -> None:
        """Draw each named mark through its corners, which are (row, column) in the image."""
        if paths != self._shown:
            self._shown = paths
            self._source.data = {
                "x": [[column for _, column in path] for path in paths.values()],
                "y": [[row for row, _ in path] for path in paths.values()],
                "colour": [_MARKS[name] for name in paths],
            }


def path_of(mark: tuple[float, ...]) -> list[tuple[float, float]]:
    """The corners of a region's outline, or the ends of a line."""
    if not isinstance(mark, Region):
        return [(mark[0] + 0.5, mark[1] + 0.5), (mark[2] + 0.5, mark[3] + 0.5)]
    top, left, height, width = mark
    return [(top + down * height, left + across * width) for down, across in ((0, 0), (0, 1), (1, 1), (1, 0), (0, 0))]


def circle(row: float, column: float, radius: float, spacing: Spacing) -> list[tuple[float, float]]:
    angles = np.linspace(0, 2 * np.pi, 33)
    rows, columns = row + radius * np.sin(angles) / spacing.down, column + radius * np.cos(angles) / spacing.across
    return list(zip((rows + 0.5).tolist(), (columns + 0.5).tolist(), strict=True))


def other_title(survival: Survival | None) -> str:
    """Lest a disc that was never in it seem lost."""
    return "Other, with no disc planted" if survival else "Other"


def with_lesion(before: Array, after: Array, survival: Survival) -> list[Array]:
    """Copies of the input and of the result that hold the disc."""
    pictures = [np.array(each, survival.after.dtype) for each in (before, after)]
    for picture, part in zip(pictures, (survival.before, survival.after), strict=True):
        picture[survival.box.slices] = part
    return pictures
