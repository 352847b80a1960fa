"""The user's stored runs: open, compare, download, stop, continue and delete."""

import asyncio
import io
import time
import zipfile
from functools import partial

import panel as pn

from coldpost.errors import RunError
from coldpost.fitting.presets import label_of
from coldpost.fitting.result import Result
from coldpost.jobs.job import Job
from coldpost.jobs.store import Record, Run
from coldpost_app import text
from coldpost_app.components.table import TextTable
from coldpost_app.plots.curves import Curve, CurvePlot
from coldpost_app.reports import files_of
from coldpost_app.views.base import Text, View

_RESCAN = 2.0  # seconds
_EMPTY = "No runs yet. Every denoising, search and comparison is kept here, and carries on when you close the page."


class RunsView(View):
    label = "Runs"

    def build(self) -> pn.viewable.Viewable:
        self._records: list[Record] = []
        self._scanned: tuple[float, object] = 0.0, None
        self._to_delete: list[str] = []
        self._table = TextTable(pickable=True, sizing_mode="stretch_both", margin=(6, 10), css_classes=["shrinks"])
        self._table.param.watch(lambda _: self.session.touch(), "picked")
        self._open = self.button("Open", lambda: self.session.open(self._picked[0].id), color="primary")
        self._overlay = self.button("Compare curves", self._compare)
        self._stop, self._continue = (
            self.button("Stop run", self._stop_picked),
            self.button("Continue", self._continue_picked),
        )
        self._delete = self.button("Delete", self._delete_picked)
        self._download = pn.widgets.FileDownload(
            callback=self._archive, label="↓ Download", filename="coldpost-runs.zip", margin=4, height=30
        )
        self._hint, self._damaged, self._empty = Text(align="center"), Text(), Text(_EMPTY, "empty", margin=40)
        self._curves = CurvePlot(name="run curves", sizing_mode="stretch_width", height=260)
        self._plot = pn.Row(pn.pane.Bokeh(self._curves.figure), sizing_mode="stretch_width", visible=False)
        buttons = self._open, self._overlay, self._download, self._stop, self._continue, self._delete
        return pn.Column(
            pn.Row(*buttons, self._hint, sizing_mode="stretch_width", margin=(4, 6)),
            self._damaged,
            self._empty,
            self._table,
            self._plot,
            sizing_mode="stretch_both",
        )

    @property
    def _picked(self) -> list[Record]:
        return [record for record in self._records if record.id in self._table.picked]

    def update(self) -> None:
        session = self.session
        active = {job.run.record.id for job in session.service.active(session.owner)}
        if time.monotonic() > self._scanned[0] + _RESCAN or self._scanned[1] != (active, session.chore):
            self._records, damaged = session.service.records(session.owner)
            self._scanned = time.monotonic(), (active, session.chore)
            self._damaged.set_text("\n".join(damaged.values()))
            self._table.set_rows(text.run_rows(self._records))
        if active:
            self.poll_soon()
        picked = self._picked
        self._empty.visible, self._table.visible = not self._records, bool(self._records)
        self._hint.set_text("Tick one or more runs." if self._records and not picked else "")
        self._open.disabled = len(picked) != 1
        self._overlay.disabled = len(picked) < 2
        self._download.disabled = self._delete.disabled = not picked
        self._stop.disabled = not any(record.id in active for record in picked)
        self._continue.disabled = len(picked) != 1 or picked[0].state == "finished" or picked[0].id in active
        self._delete.label = (
            f"Really delete {len(picked)}?" if picked and self._to_delete == [each.id for each in picked] else "Delete"
        )

    def _jobs(self, records: list[Record]) -> list[Job]:
        return [self.session.service.job(record.id, self.session.owner) for record in records]

    def _compare(self) -> None:
        picked = self._picked
        self.session.later("Opening the runs", lambda: [job.run for job in self._jobs(picked)], self._show_curves)

    def _show_curves(self, runs: list[Run]) -> None:
        if (
            not all(isinstance(run.outcome, Result) for run in runs)
            or len({run.outcome.score_name for run in runs}) > 1
        ):
            raise RunError("Curves can be compared between denoising runs that all have a reference, or all have none.")
        curves = [
            Curve(f"{run.record.id[:6]} {label_of(run.outcome.settings)}", [run.outcome.progress], index)
            for index, run in enumerate(runs)
        ]
        self._curves.show("The ticked runs", runs[0].outcome.score_name, curves)
        self._plot.visible = True

    def _stop_picked(self) -> None:
        for job in self.session.service.active(self.session.owner):
            if job.run.record.id in self._table.picked:
                job.stop()

    def _continue_picked(self) -> None:
        session, picked = self.session, self._picked
        session.later(
            "Continuing", lambda: session.service.start(self._jobs(picked)[0]), lambda _: session.open(picked[0].id)
        )

    def _delete_picked(self) -> None:
        """The first click asks, and the second deletes."""
        session, asked = self.session, self._to_delete
        self._to_delete = [record.id for record in self._picked]
        if asked == self._to_delete:
            for run_id in asked:
                session.later("Deleting", partial(session.service.delete, run_id, session.owner))

    async def _archive(self) -> io.BytesIO:
        return await asyncio.to_thread(self._zip, self._picked)

    def _zip(self, records: list[Record]) -> io.BytesIO:
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for record in records:
                try:
                    for name, content in files_of(self._jobs([record])[0].run).items():
                        archive.writestr(f"{record.id}/{name}", content())
                except RunError as error:
                    archive.writestr(f"{record.id}/error.txt", str(error))
        return file
