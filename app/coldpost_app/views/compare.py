"""Methods or settings against each other: a table, curves, calibration and pictures."""

from collections.abc import Iterator
from functools import partial

import panel as pn

from coldpost.evaluation.comparison import Comparison, Table
from coldpost.fitting.scores import PSNR
from coldpost.jobs.job import Job
from coldpost_app import text
from coldpost_app.components.form import Control
from coldpost_app.components.table import TextTable
from coldpost_app.plots.calibration import calibration_plot
from coldpost_app.plots.curves import CurvePlot, comparison_curves, comparison_level
from coldpost_app.plots.gallery import GALLERY_HELP, Gallery
from coldpost_app.plots.maps import maps_of
from coldpost_app.state import actions
from coldpost_app.state.history import outdated
from coldpost_app.views.base import SOON, Text, View, button, notes
from coldpost_app.views.other_result import OtherResult

_EMPTY = (
    "Choose what to vary, and press Compare. The sidebar's image needs simulated noise or a reference.\n\n"
    f"Or press “{text.EXPERIMENT}”. {text.EXPERIMENT_HELP}"
)
_PARTS = {"scores": "Overview", "pictures": "Pictures"}


class CompareView(View):
    label = "Compare"

    def build(self) -> pn.viewable.Viewable:
        self._job: Job | None = None
        self._galleries: dict[str, Gallery] = {}
        self._drawn: object = None
        self._part, self._map_name = "scores", "Expected error"
        self._table = TextTable(sizing_mode="stretch_width", margin=(6, 8))
        self._curves = CurvePlot(name="comparison curves", sizing_mode="stretch_both")
        self._diagram = pn.pane.HoloViews(
            backend="bokeh", linked_axes=False, sizing_mode="stretch_both", margin=0, styles={"flex": "0 0 36%"}
        )
        plots = pn.Row(pn.pane.Bokeh(self._curves.figure), self._diagram, sizing_mode="stretch_both", min_height=240)
        self._help, self._estimates = Text(), pn.Column(sizing_mode="stretch_width")
        self._scores = pn.Column(
            plots, self._estimates, self._table, self._help, sizing_mode="stretch_both", css_classes=["scrolls"]
        )
        self._pictures = pn.Column(sizing_mode="stretch_both", css_classes=["scrolls"])
        self._empty = Text(_EMPTY, "empty", margin=40)
        return pn.Column(
            self.form(self._lineup),
            OtherResult(self.session, self.form).layout,
            self.form(self._outputs),
            self._empty,
            self._scores,
            self._pictures,
            sizing_mode="stretch_both",
            css_classes=["shrinks"],
        )

    def _lineup(self) -> Iterator[Control]:
        session, may_start = self.session, self.session.may_start("compare")
        yield from self.fields("vary", style="")
        yield from self.fields("methods", "presets", style="", kind="toggles")
        yield from self.fields("pairs", style="grows")
        yield from self.fields("seeds", style="narrow")
        yield button("Compare", partial(session.start, "compare"), may_start, style="primary")
        yield button(text.EXPERIMENT, partial(actions.run_example, session), may_start, style="right")

    def _outputs(self) -> Iterator[Control]:
        session, job = self.session, self._job
        shown = session.history.latest(session.setup, "compare")
        if not (shown and job and job.run.outcome):
            return
        warnings = job.run.outcome.warnings
        parts = _PARTS | ({"warnings": f"⚠ Warnings ({len(warnings)})"} if warnings else {})
        yield Control("radio", "Show", partial(setattr, self, "_part"), self._part, parts)
        if self._part == "pictures":
            choose = partial(setattr, self, "_map_name")
            maps = {name: name for name in maps_of(job.run.work.problems[0])}
            yield Control("select", "Map", choose, self._map_name, maps, style="inline", help=GALLERY_HELP)
        yield from self.downloads(lambda: job.run, "Report", "CSV")
        if self._part == "warnings":
            yield from notes("\n".join(warnings), style="warning")
        yield from notes(outdated(shown[0], session.setup), style="caution")
        if isinstance(work := job.run.work, Comparison) and work.others != session.setup.others:
            at_once = " The fits need not run again." * bool(session.history.table_to_rescore(session.setup))
            yield from notes(f"The other result has changed since this run: press Compare.{at_once}", style="caution")

    def update(self) -> None:
        shown = self.session.history.latest(self.session.setup, "compare")
        job = shown[1] if shown else None
        if job is not self._job:
            self._job, self._drawn, self._galleries = job, None, {}
            self._map_name = "Expected error"
        table: Table | None = job.run.outcome if job else None
        if self._part == "warnings" and not (table and table.warnings):
            self._part = "scores"
        self._empty.visible = table is None
        self._scores.visible, self._pictures.visible = (table is not None and self._part == part for part in _PARTS)
        if job and table and self._part == "scores":
            self._show_scores(table)
            self._show_pictures(job, table, self._estimates, [])
        elif job and table and self._part == "pictures":
            self._show_pictures(job, table, self._pictures, [self._map_name])

    def _show_scores(self, table: Table) -> None:
        self._table.set_rows(text.comparison_rows(table))
        self._help.set_text(text.comparison_help(self.session.setup.source.task.restores))
        self._curves.show("PSNR: mean and range over seeds", PSNR, comparison_curves(table), comparison_level(table))
        drawn, self._drawn = self._drawn, sum(entry.result is not None for entry in table.entries)
        if drawn != self._drawn:
            self._diagram.object = calibration_plot(table, responsive=True)

    def _show_pictures(self, job: Job, table: Table, place: pn.Column, map_names: list[str]) -> None:
        gallery = self._galleries.get(self._part)
        if gallery is None or gallery.others != table.others:
            gallery = self._galleries[self._part] = Gallery(job.run.work.problems[0].cropped, table, len(map_names))
            gallery.viewport.on_move(partial(self.poll_in, SOON))
            place.objects = [pn.pane.Bokeh(gallery.layout, sizing_mode=place.sizing_mode)]
        gallery.show(table, map_names)
