"""The search: its three surfaces step by step, its trials, and their curves."""

from functools import partial
from typing import Any, cast

import holoviews as hv
import panel as pn
from bokeh.events import Tap

from coldpost.fitting.presets import label_of
from coldpost.jobs.job import Job
from coldpost.tuning.search import Search
from coldpost.tuning.study import Study
from coldpost_app import text
from coldpost_app.components.table import TextTable
from coldpost_app.plots.curves import Curve, CurvePlot
from coldpost_app.plots.surfaces import LAYERS, LEGEND, surface_plot
from coldpost_app.views.base import Downloads, Text, View

_Frame = hv.streams.Stream.define("Frame", study=None, step=-1)
_EMPTY = (
    "Press “Find best T, σ” to search for the temperature and prior scale that suit this image.\n"
    "It needs no clean reference. On a large image, first draw a region in the Denoise view."
)


class TuneView(View):
    label = "Tune"

    def build(self) -> pn.viewable.Viewable:
        self._job: Job | None = None
        self._frame: Any = None
        self._drawn: object = None
        self._replayed: int | None = None
        self._surfaces = [
            pn.pane.HoloViews(
                backend="bokeh", sizing_mode="stretch_both", linked_axes=False, margin=0, css_classes=["shrinks"]
            )
            for _ in LAYERS
        ]
        self._step = self.bind(
            pn.widgets.IntSlider(label="After step", start=0, end=1, width=170, margin=(0, 14, 0, 10), align="center"),
            self._replay,
        )
        self._apply = self.button("Apply the best", self._apply_best, color="primary", align="center")
        self._trials = TextTable(sizing_mode="stretch_both", margin=(6, 8), css_classes=["shrinks"])
        self._curves = CurvePlot(name="trial curves", sizing_mode="stretch_both")
        self._downloads = Downloads("Report", "CSV")
        self._empty = Text(_EMPTY, "empty", margin=40, styles={"white-space": "pre-wrap"})
        self._best = Text(style="plain", align="center")
        self._content = pn.Column(
            pn.Row(self._step, self._best, self._apply, *self._downloads.buttons, sizing_mode="stretch_width"),
            pn.Row(*self._surfaces, sizing_mode="stretch_both", styles={"flex": "3 1 0"}, css_classes=["shrinks"]),
            Text(f"{LEGEND}      Click a surface to set the sliders."),
            pn.Row(
                self._trials,
                pn.pane.Bokeh(self._curves.figure),
                sizing_mode="stretch_both",
                styles={"flex": "2 1 0"},
                css_classes=["shrinks"],
            ),
            sizing_mode="stretch_both",
        )
        return pn.Column(self._empty, self._content, sizing_mode="stretch_both")

    def update(self) -> None:
        job = self.session.jobs.get("tune")
        study: Study | None = job.run.outcome if job else None
        self._empty.visible, self._content.visible = study is None, study is not None
        if job is None or study is None:
            return
        if job is not self._job:
            self._job, self._replayed, self._frame = job, None, None
        last = len(study.surfaces) - 1
        step = last if self._replayed is None else self._replayed
        self._step.param.update(end=max(last, 1), value=max(step, 0), disabled=last < 1)
        self._show_surfaces(study, step)
        self._trials.set_rows(text.trial_rows(study))
        best = label_of(self._search.settings_at(study.best.values)) if study.finished else "none yet"
        self._best.set_text(f"Best: {best}")
        self._apply.disabled = not study.finished
        self._downloads.offer(job.run)
        shown = min(step + 1, study.trials[-1].step) if self._replayed is None else step
        trials = [trial for trial in study.trials if trial.step == shown]
        curves = [
            Curve(f"Trial {trial.number}", [trial.progress], index)
            for index, trial in enumerate(trials)
            if trial.progress
        ]
        self._curves.show(f"The trials of step {shown}", study.score_name, curves)

    def _show_surfaces(self, study: Study, step: int) -> None:
        drawn, self._drawn = self._drawn, (step, len(study.trials), len(study.pending))
        if self._frame is None:
            self._frame = _Frame(study=study, step=step)
            for pane, layer in zip(self._surfaces, LAYERS, strict=True):
                draw = partial(surface_plot, layer=layer, hooks=[self._listen], responsive=True)
                pane.object = hv.DynamicMap(draw, streams=[self._frame])
        elif drawn != self._drawn:
            self._frame.event(study=study, step=step)

    def _replay(self, step: int) -> None:
        """At the last step, the view follows the search again."""
        self._replayed = None if step >= len(self._frame.study.surfaces) - 1 and step == self._step.end else step

    def _apply_best(self) -> None:
        self._adopt(self.session.jobs["tune"].run.outcome.best.values, "The best trial's settings")

    def _listen(self, plot: Any, element: Any) -> None:
        if Tap.event_name not in plot.state.subscribed_events:
            plot.state.on_event(Tap, self._tapped)

    def _tapped(self, event: Any) -> None:
        with self.session.action():
            axes = zip(self._frame.study.axes, (event.x, event.y), strict=True)
            self._adopt(
                {axis.name: axis.from_unit(min(max(axis.to_unit(10**power), 0), 1)) for axis, power in axes},
                "The point you clicked",
            )

    def _adopt(self, values: dict[str, float], description: str) -> None:
        self.session.adopt(self._search.settings_at(values), description)

    @property
    def _search(self) -> Search:
        return cast(Search, self.session.jobs["tune"].run.work)
