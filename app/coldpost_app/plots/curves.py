"""Scores over iterations. Only the data changes, so the user's zoom survives."""

import textwrap
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from bokeh.models import ColumnDataSource, DataRange1d, HoverTool, Legend, LegendItem, NumeralTickFormatter
from bokeh.plotting import figure

from coldpost.evaluation.comparison import Table
from coldpost.fitting.presets import label_of
from coldpost.fitting.result import Progress
from coldpost.fitting.scores import HELD_OUT, HELD_OUT_DATA, PSNR, RESIDUAL
from coldpost.fitting.stages import stages_of
from coldpost.settings import Settings
from coldpost.tuning.study import Study
from coldpost_app.plots.theme import MUTED, SERIES, SURFACE, style

_AXIS_LABELS = {HELD_OUT: "Removed (%)", HELD_OUT_DATA: PSNR, RESIDUAL: "Ratio"}  # the axis is short
_LONGEST_KEY = 56  # letters in the legend; hovering shows the whole label


class Curve(NamedTuple):
    """The mean of `runs`, in a band from the lowest to the highest."""

    label: str
    runs: Sequence[Progress]
    colour: int
    marks: Sequence[tuple[int, str]] = ()
    """The steps at which a setting was changed, and to what."""


def changes_in(settings: Settings) -> list[tuple[int, str]]:
    """The marks of a fit that was continued."""
    return [
        (after.first_step, " ".join(word for word in label_of(after).split() if word not in label_of(before).split()))
        for (before, _), (after, _) in pairwise(stages_of(settings))
    ]


def trial_curves(study: Study, step: int) -> list[Curve]:
    """A short trial's curve begins at the end of its shared fit, whose rise would dwarf it."""
    curves = []
    for colour, trial in enumerate(each for each in study.trials if each.step == step):
        if (own := trial.progress) is not None:
            shared = None if trial.parent is None else study.trials[trial.parent].progress
            first = bisect_left(own.steps, shared.iterations) if shared else 0
            own = Progress(own.iterations, own.steps[first:], own.scores[first:])
            curves.append(Curve(f"Trial {trial.number}", [own], colour))
    return curves


def comparison_curves(table: Table) -> list[Curve]:
    return [
        Curve(label, [entry.progress for entry in entries if entry.progress], colour)
        for colour, (label, entries) in enumerate(table.by_variant().items())
    ]


def comparison_level(table: Table) -> tuple[str, float]:
    """The table's baseline: the best blur, or a restoration's classical answer."""
    name, scores = next(iter(table.peers.items()))
    return "Best blur" if name == "Gaussian blur" else name, scores.psnr


def _placed(marks: list[tuple[int, float, str, str]], lines: Sequence[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Add each label's alignment and vertical offset. Labels point inwards, where they cannot be clipped."""
    if not marks:
        return []
    steps, scores = (np.concatenate([line[column] for line in lines]) for column in (0, 1))
    low, span = np.nanmin([steps, scores], 1), np.nanmax([steps, scores], 1) - np.nanmin([steps, scores], 1)
    places = (np.array([mark[:2] for mark in marks]) - low) / np.where(span, span, 1)
    placed = []
    for index, (across, up) in enumerate(places):
        crowding = np.count_nonzero((abs(places[:index] - (across, up)) < (0.25, 0.15)).all(1))
        drop = (14 if up > 0.5 else -14) * (1 + int(crowding) % 3)
        placed.append((*marks[index], "left" if across < 0.5 else "right", drop))
    return placed


class CurvePlot:
    def __init__(self, **layout: Any) -> None:
        self.figure = plot = figure(x_axis_label="Iteration", tools="pan,box_zoom,reset", title=" ", **layout)
        self._lines = ColumnDataSource({"steps": [], "scores": [], "label": [], "colour": [], "dash": [], "key": []})
        self._bands = ColumnDataSource({"steps": [], "scores": [], "colour": []})
        plot.patches("steps", "scores", color="colour", fill_alpha=0.2, line_alpha=0, source=self._bands)
        lines = plot.multi_line("steps", "scores", color="colour", line_dash="dash", line_width=2, source=self._lines)
        columns = ("step", "score", "label", "colour", "align", "drop")
        self._marks = ColumnDataSource({name: [] for name in columns}, name="marks")
        plot.scatter("step", "score", marker="diamond", size=12, color="colour", source=self._marks)
        self._ends = ColumnDataSource({name: [] for name in ("step", "score", "colour")})
        plot.scatter("step", "score", size=5, color="colour", source=self._ends)  # one score alone draws no line
        words: dict[str, Any] = {"text_font_size": "11px", "text_align": {"field": "align"}, "text_baseline": "middle"}
        words |= {"background_fill_color": SURFACE, "background_fill_alpha": 0.85, "padding": 1}  # over any line
        plot.text("step", "score", "label", text_color="colour", y_offset="drop", source=self._marks, **words)
        tooltips = [("", "@label"), ("iteration", "$snap_x{0,0}"), ("score", "$snap_y{0.000}")]
        plot.add_tools(HoverTool(renderers=[lines], tooltips=tooltips, line_policy="nearest", visible=False))
        plot.add_layout(Legend(items=[LegendItem(label={"field": "key"}, renderers=[lines])]), "right")
        plot.xaxis.ticker.min_interval, plot.yaxis.ticker.desired_num_ticks = 1, 4
        plot.xaxis.formatter = NumeralTickFormatter(format="0,0")
        self._placeholder = plot.scatter([0, 100], [0, 1], alpha=0)  # gives the axes a range while they are empty
        plot.x_range, plot.y_range = DataRange1d(only_visible=True, range_padding=0.02), DataRange1d(only_visible=True)
        plot.y_range.range_padding = 0.2  # room for the marks
        style(plot)
        self._shown: object = None

    def show(
        self, title: str, score_name: str, curves: Sequence[Curve], level: tuple[str, float] | None = None
    ) -> None:
        """`level` is a labelled horizontal line."""
        if self._shown == (title, score_name, curves, level):
            return
        self._shown = title, score_name, curves, level
        lines, bands, marks, ends = [], [], [], []
        for label, runs, colour_index, changes in curves:
            if not runs:
                continue
            steps, colour = (
                np.array(max((run.steps for run in runs), key=len), float),
                SERIES[colour_index % len(SERIES)],
            )
            scores = np.array([np.interp(steps, run.steps, run.scores, right=np.nan) for run in runs])
            lines.append((steps, np.nanmean(scores, 0), label, colour, "solid"))
            ends += [(step, score, colour) for step, score in zip(steps[-1:], lines[-1][1][-1:], strict=True)]
            marks += [(step, float(np.interp(step, steps, scores[0])), change, colour) for step, change in changes]
            if len(runs) > 1:
                bands.append(
                    (np.r_[steps, steps[::-1]], np.r_[np.nanmin(scores, 0), np.nanmax(scores, 0)[::-1]], colour)
                )
        if level and lines:
            last = max(run.iterations for curve in curves for run in curve.runs)
            lines.append((np.array([0.0, last]), np.full(2, level[1]), f"{level[0]}: {level[1]:.2f}", MUTED, "dashed"))
        keyed = [(*line, textwrap.shorten(line[2], _LONGEST_KEY, placeholder="…")) for line in lines]
        placed = _placed(marks, lines)
        for source, rows in (self._lines, keyed), (self._bands, bands), (self._marks, placed), (self._ends, ends):
            source.data = {name: [row[column] for row in rows] for column, name in enumerate(source.data)}
        self._placeholder.visible = not lines
        self.figure.title.update(text=title)
        self.figure.yaxis.axis_label = _AXIS_LABELS.get(score_name, score_name)
