"""The bar at the top, with the views' tabs and the status, and the banner of messages and questions."""

from collections.abc import Iterator
from functools import partial

import panel as pn

from coldpost.jobs.job import Job
from coldpost.jobs.record import KINDS
from coldpost_app.components.form import Control
from coldpost_app.components.status import StatusBar
from coldpost_app.logins import logout_url
from coldpost_app.state.session import Message
from coldpost_app.views.base import Text, View, button
from coldpost_app.views.pages import PAGES
from coldpost_app.views.series import slices_done
from coldpost_app.wording import duration

_DOING = {"denoise": "Denoising", "tune": "Searching", "compare": "Comparing", "series": "Denoising the series"}


class Header(View):
    view_is_busy_with = ""

    def build(self) -> pn.viewable.Viewable:
        self._status = StatusBar(sizing_mode="stretch_width", height=42, margin=(0, 14), css_classes=["shrinks"])
        self._status.param.update(user=self.session.owner, logout_url=logout_url() or "")
        brand = Text("coldpost", "brand", sizing_mode=None, width=92, align="center", margin=(0, 0, 0, 14))
        task = self.form(
            lambda: self.fields("task", style="inline grows"),
            sizing_mode=None,
            width=176,
            align="center",
            margin=(0, 12, 0, 6),
        )
        tabs = self.form(self._tabs, sizing_mode=None, width=384, margin=0)
        return pn.Row(brand, task, tabs, self._status, sizing_mode="stretch_width", css_classes=["bar"])

    def _tabs(self) -> Iterator[Control]:
        labels = {name: page.label for name, page in PAGES.items()}
        labels["denoise"] = self.session.setup.source.task.words.tab
        yield Control("radio", "Views", partial(setattr, self.session, "view"), self.session.view, labels, style="tabs")

    def update(self) -> None:
        session, service = self.session, self.session.service
        latest = session.history.latest(session.setup, session.view) or session.history.latest(session.setup)
        job = next(reversed(session.running), latest[1] if latest else None)
        devices = ", ".join("the CPU" if each.type == "cpu" else f"GPU {each.index}" for each in service.local.devices)
        devices += " and a cluster" if service.cluster else ""
        doing = session.busy_with or ("" if session.running else self.view_is_busy_with)
        self._status.param.update(
            state=f"{doing}…" if doing else self._state(job),
            fraction=None if doing else job.fraction if job else 0,
            device=f"On {devices}",
        )

    def _state(self, job: Job | None) -> str:
        if job is None:
            return "Ready"
        session, record = self.session, job.run.record
        task = record.task if record.kind == "denoise" else ""
        count = slices_done(job) if record.kind == "series" and record.state != "finished" else ""
        if job.done.is_set():
            name, state = (
                task or KINDS[record.kind],
                "is not running here" if record.state == "running" else record.state,
            )
            return f"{name} {state}" + (f": {count}" if count else "")
        if place := session.service.local.place(job.runner):
            return f"Waiting: number {place} in the queue"
        shown, left = session.history.latest(session.setup, record.kind), job.seconds_left
        earlier = "" if shown and shown[1] is job else " of an earlier input" if task else " an earlier image"
        doing = KINDS["learn"] if record.kind == "learn" else (task or _DOING[record.kind]) + earlier
        return (
            f"{doing}: {job.fraction:.0%}"
            + (f", {count}" if count else "")
            + (f", {duration(left)} left" if left else "")
        )


class Banner(View):
    def build(self) -> pn.viewable.Viewable:
        self._message = self.form(self._message_controls)
        return pn.Column(self._message, self.form(self._question, css_classes=["message"]), sizing_mode="stretch_width")

    @property
    def _shown(self) -> Message | None:
        """A refused field's error stays for as long as its text does."""
        errors = " ".join(self.session.errors.values())
        return self.session.message or (Message(errors, is_error=True) if errors else None)

    def update(self) -> None:
        self._message.css_classes = ["message", "error" if self._shown and self._shown.is_error else "info"]

    def _message_controls(self) -> Iterator[Control]:
        if message := self._shown:
            yield Control("note", message.text, name="message", style="plain grows alert")
            if message.is_error and self.session.errors:
                yield button("Undo", self.session.drop_refused, name="dismiss")
            else:
                yield button("Dismiss", lambda: None, name="dismiss")  # as every action does

    def _question(self) -> Iterator[Control]:
        if question := self.session.question:
            yield Control("note", question.text, name="question", style="plain grows alert")
            yield button(question.yes, partial(self.session.answer, True), name="yes", style="primary")
            yield button("Cancel", partial(self.session.answer, False))
