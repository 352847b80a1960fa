"""The search: its three surfaces step by step, its trials, and their curves."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
from bokeh.events import Tap

from coldpost.fitting.scores import HELD_OUT_DATA
from coldpost.jobs.job import Job
from coldpost.tuning.search import Search
from coldpost.tuning.study import Study
from coldpost_app import text
from coldpost_app.components.form import Control
from coldpost_app.components.table import TextTable
from coldpost_app.plots.curves import CurvePlot, trial_curves
from coldpost_app.plots.locator import locator
from coldpost_app.plots.surfaces import LAYERS, LEGEND, SURFACES_HELP, surface_plot
from coldpost_app.state import actions
from coldpost_app.state.history import outdated
from coldpost_app.views.base import Text, View, button, filling, notes

_Frame = hv.streams.Stream.define("Frame", study=None, step=-1)
_EMPTY = (
    "Press “Find best T, σ” to search for the temperature and prior scale that suit this image.\n"
    "It needs no clean reference. “More settings” holds the ranges to search."
)


class TuneView(View):
    label = "Tune"

    def build(self) -> pn.viewable.Viewable:
        self._job: Job | None = None
        self._study: Study | None = None
        self._frame: Any = None
        self._drawn: object = None
        self._replayed: int | None = None
        self._panes = [
            pn.pane.HoloViews(
                backend="bokeh", sizing_mode="stretch_both", linked_axes=False, margin=0, css_classes=["shrinks"]
            )
            for _ in LAYERS
        ]
        self._surfaces = filling(*self._panes, share=3)
        self._waiting = filling(Text("The surfaces appear once the starting trials have finished.", "empty", margin=30))
        self._legend = Text()
        self._trials = TextTable(
            sizing_mode="stretch_both", margin=(6, 8), css_classes=["shrinks"], styles={"flex": "1.15 0 0"}
        )
        self._curves = CurvePlot(name="trial curves", sizing_mode="stretch_both")
        self._locator = pn.pane.Bokeh(width=170, sizing_mode="stretch_height", css_classes=["shrinks"])
        self._empty = Text(_EMPTY, style="empty", margin=40)
        self._content = pn.Column(
            self.form(self._controls),
            self._waiting,
            self._surfaces,
            self._legend,
            filling(self._trials, pn.pane.Bokeh(self._curves.figure, css_classes=["shrinks"]), self._locator, share=2),
            sizing_mode="stretch_both",
        )
        return pn.Column(self._empty, self._content, sizing_mode="stretch_both")

    def _controls(self) -> Iterator[Control]:
        session, study, job = self.session, self._study, self._job
        shown = session.history.latest(session.setup, "tune")
        if study is None or job is None or shown is None:
            return
        last = len(study.surfaces) - 1
        yield Control(
            "slider",
            "After step",
            self._replay if last > 0 else None,
            str(max(self._step, 0)),
            scale=(0, max(last, 1), 1),
        )
        yield Control("note", text.best_note(self._search, study), name="best", style="plain grows")
        yield button(
            "Apply the best",
            lambda: actions.apply_best(session, shown[0], self._search, study),
            study.has_winner,
            style="primary",
        )
        yield from self.downloads(lambda: job.run, "Report", "CSV")
        yield from notes(" ".join(study.verdict()) + self._remaining(study, job), style="plain")
        yield from notes(text.region_note(study))
        if study.score_name == HELD_OUT_DATA:
            yield from notes(f"{HELD_OUT_DATA}: {text.SCORE_HELP[HELD_OUT_DATA]}.")
        yield from notes("\n".join(study.warnings), style="warning")
        yield from notes(outdated(shown[0], session.setup), style="caution")

    def _remaining(self, study: Study, job: Job) -> str:
        is_checking = study.surfaces and not any(trial.step == len(study.surfaces) for trial in study.pending)
        return " Now confirming it with full fits…" if is_checking and not job.done.is_set() else ""

    @property
    def _step(self) -> int:
        assert self._study is not None
        return len(self._study.surfaces) - 1 if self._replayed is None else self._replayed

    @property
    def _search(self) -> Search:
        assert self._job is not None
        assert isinstance(self._job.run.work, Search)
        return self._job.run.work

    def update(self) -> None:
        shown = self.session.history.latest(self.session.setup, "tune")
        job = shown[1] if shown else None
        if job is not self._job:
            self._job, self._replayed, self._frame, self._locator.object = job, None, None, None
        running = job is not None and not job.done.is_set()
        self._study = study = job.run.outcome if job else None
        self._empty.visible, self._content.visible = study is None, study is not None
        if study is None:
            return
        self._locator.visible = study.region is not None
        if study.region and self._locator.object is None:
            self._locator.object = locator(self._search.problems[0].image, study.region, sizing_mode="stretch_both")
        step = self._step
        self._surfaces.visible = step >= 0
        legend = f"{SURFACES_HELP} Click a surface to set the sliders.\n{LEGEND}      " if step >= 0 else ""
        self._legend.set_text(legend + text.short_fits_note(study))
        self._waiting.visible = step < 0
        if step >= 0:
            self._show_surfaces(study, step)
        self._trials.set_rows(text.trial_rows(study, running))
        begun = max((trial.step for trial in study.trials if trial.progress), default=0)
        drawn = begun if self._replayed is None else step
        self._curves.show(f"The trials of step {drawn}", study.score_name, trial_curves(study, drawn))

    def _show_surfaces(self, study: Study, step: int) -> None:
        drawn, self._drawn = self._drawn, (step, study.landscape(step).marks)
        if self._frame is None:
            self._frame = _Frame(study=study, step=step)
            for pane, layer in zip(self._panes, LAYERS, strict=True):
                draw = partial(surface_plot, layer=layer, hooks=[self._listen], responsive=True)
                pane.object = hv.DynamicMap(draw, streams=[self._frame])
        elif drawn != self._drawn:
            self._frame.event(study=study, step=step)

    def _replay(self, step: str) -> None:
        """At the last step, the view follows the search again."""
        assert self._study is not None
        self._replayed = int(step) if 0 <= int(step) < len(self._study.surfaces) - 1 else None

    def _listen(self, plot: Any, element: Any) -> None:
        if Tap.event_name not in plot.state.subscribed_events:
            plot.state.on_event(Tap, self._tapped)

    def _tapped(self, event: Any) -> None:
        with self.session.action():
            study = self._frame.study
            values = {
                axis.name: float(f"{np.clip(10**power, *study.reach(axis)):.3g}")
                for axis, power in zip(study.axes, (event.x, event.y), strict=True)
            }
            actions.apply_point(self.session, self._search.settings, values, "The point you clicked")
