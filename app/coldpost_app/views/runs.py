"""The user's stored runs: open, compare, download, stop, continue and delete."""

import io
import time
import zipfile
from collections.abc import Iterator
from functools import partial

import panel as pn

from coldpost.errors import RunError
from coldpost.jobs.job import Job
from coldpost_app.components.form import Control
from coldpost_app.components.table import TextTable
from coldpost_app.plots.curves import CurvePlot
from coldpost_app.plots.overlay import Overlay
from coldpost_app.reports import files_of
from coldpost_app.state.chores import Follower
from coldpost_app.state.run_list import DAMAGED, PAGE, Listing, list_runs
from coldpost_app.state.session import Question
from coldpost_app.views.base import SOON, Text, View, button
from coldpost_app.wording import Rows

_RESCAN = 1  # seconds
_ACTIVE = {"queued", "running"}
_EMPTY = "No runs yet. Every result, search and comparison is kept here, and carries on when you close the page."


class RunsView(View):
    label = "Runs"

    def build(self) -> pn.viewable.Viewable:
        session = self.session
        self._listing = Listing(Rows([], []), {}, 0, 0, "")
        self._lister: Follower[tuple[int, object], Listing] = Follower(
            lambda wanted: list_runs(session.service, session.owner, wanted[0])
        )
        self._page, self._overlays = 0, False
        self._overlay = Follower(Overlay(self._job).of)
        self._asked: tuple[float, object] = 0.0, None
        self._table = TextTable(self._picked_anew, sizing_mode="stretch_both", margin=(3, 8), css_classes=["shrinks"])
        self._empty = Text(style="empty", margin=40)
        self._curves = CurvePlot(name="run curves", sizing_mode="stretch_width", height=230)
        self._plot = pn.Row(pn.pane.Bokeh(self._curves.figure), sizing_mode="stretch_width", visible=False)
        return pn.Column(
            self.form(self._actions),
            self._empty,
            self._table,
            self._plot,
            self.form(self._pages),
            sizing_mode="stretch_both",
            css_classes=["shrinks"],
        )

    def update(self) -> None:
        session = self.session
        activity = {job.run.record.id for job in session.service.active(session.owner)}, session.chores_done
        if not self._lister.busy and (time.monotonic() > self._asked[0] + _RESCAN or activity != self._asked[1]):
            self._asked = time.monotonic(), activity
        if latest := self._lister.follow((self._page, self._asked)):
            with session.reporting():
                self._listing = latest[1].result()
        listing = self._listing
        if self._lister.busy or activity != self._asked[1]:
            self.poll_in(SOON // 3)
        elif _ACTIVE.intersection(listing.states.values()) or activity[0]:
            self.poll_in(1000 * _RESCAN)
        self._table.set_rows(listing.rows)
        self._table.visible = bool(listing.total)
        self._empty.set_text("" if listing.total else _EMPTY if latest else "Reading the runs…")
        self._show_curves()

    def _actions(self) -> Iterator[Control]:
        if not self._listing.total:
            return
        session, picked = self.session, self._table.picked
        states = {self._listing.states[run_id] for run_id in picked}
        readable = bool(picked) and DAMAGED not in states
        single = readable and len(picked) == 1
        yield button("Open", lambda: session.open(picked[0]), single, style="primary")
        toggle = partial(setattr, self, "_overlays", not self._overlays)
        label = "Hide curves" if self._overlays else "Compare curves"
        yield button(label, toggle, self._overlays or (readable and not single), name="curves")
        yield button(
            "↓ Download", partial(session.download, partial(self._archive, picked)), readable and "queued" not in states
        )
        yield button("Stop run", partial(self._stop, picked), bool(states & _ACTIVE))
        yield button("Continue", lambda: self._continue(picked[0]), single and not states & {"finished", *_ACTIVE})
        yield button("Delete", partial(self._ask_to_delete, picked), bool(picked))
        if not picked:
            yield Control("note", "Tick one or more runs.", style="grows")

    def _pages(self) -> Iterator[Control]:
        listing = self._listing
        if listing.total:
            first = listing.page * PAGE
            yield Control(
                "note",
                f"Runs {first + 1:,} to {first + len(listing.states):,} of {listing.total:,}. {listing.usage}",
                name="count",
                style="grows",
            )
        if listing.total > PAGE:
            yield button("Newer", partial(setattr, self, "_page", listing.page - 1), listing.page > 0)
            yield button("Older", partial(setattr, self, "_page", listing.page + 1), not listing.is_last)

    def _picked_anew(self) -> None:
        with self.session.action():
            self.session.answer(False)

    def _job(self, run_id: str) -> Job:
        return self.session.service.job(run_id, self.session.owner)

    def _show_curves(self) -> None:
        """Draw the curves of the ticked runs, as far as they have come."""
        states, picked = self._listing.states, self._table.picked
        self._overlays &= bool(picked)
        self._plot.visible = self._overlays
        if not self._overlays:
            return
        rows = {row[-1]: tuple(row) for row in self._listing.rows.body}
        latest = self._overlay.follow(
            tuple((each, self._asked[0] if states[each] in _ACTIVE else rows[each]) for each in picked)
        )
        if self._overlay.busy:
            self.poll_in(SOON // 3)
        if latest:
            with self.session.reporting():
                self._curves.show(*latest[1].result())

    def _stop(self, picked: list[str]) -> None:
        jobs = [job for job in self.session.service.active(self.session.owner) if job.run.record.id in picked]
        if not jobs:
            raise RunError("That run was started elsewhere, such as on the command line; stop it there.")
        for job in jobs:
            job.stop()

    def _continue(self, run_id: str) -> None:
        session = self.session
        session.later("Continuing", lambda: session.service.start(self._job(run_id)), lambda _: session.open(run_id))

    def _ask_to_delete(self, picked: list[str]) -> None:
        session, runs = self.session, f"{len(picked)} run{'s' * (len(picked) > 1)}"

        def delete() -> None:
            for run_id in picked:
                session.later("Deleting", partial(session.service.delete, run_id, session.owner))

        session.question = Question(f"Delete {runs} for good, with the images and results?", f"Delete {runs}", delete)

    def _archive(self, picked: list[str]) -> tuple[str, bytes]:
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for run_id in picked:
                files = files_of(self._job(run_id).run)
                if not files:
                    raise RunError(f"Run {run_id} has no result yet, so there is nothing of it to download.")
                for name, content in files.items():
                    archive.writestr(f"{run_id}/{name}", content())
        return "coldpost-runs.zip", file.getvalue()
