"""The bar at the top: the views' tabs and the status, and under it any message or question."""

import panel as pn

from coldpost.jobs.job import Job
from coldpost_app import text
from coldpost_app.components.status import Status
from coldpost_app.session import Message
from coldpost_app.views.base import Text, View
from coldpost_app.views.pages import PAGES

_DOING = {"denoise": "Denoising", "tune": "Searching", "compare": "Comparing"}
_NOUNS = {"denoise": "Denoising", "tune": "Search", "compare": "Comparison"}


class Header(View):
    def build(self) -> pn.viewable.Viewable:
        session = self.session
        self.status = Status(
            session.touch, sizing_mode="stretch_width", height=42, margin=(0, 14), css_classes=["shrinks"]
        )
        tabs = pn.widgets.RadioButtonGroup(
            options={page.label: name for name, page in PAGES.items()}, css_classes=["tabs"], margin=0
        )
        self.bind(tabs, lambda name: setattr(session, "view", name), lambda: session.view)
        self._text = Text(style="plain", align="center", margin=(4, 14))
        self._start = self.button("Start it", session.confirm, color="primary")
        self._dismiss = self.button("Dismiss", lambda: setattr(session, "proposal", None))
        self._banner = pn.Row(self._text, self._start, self._dismiss, sizing_mode="stretch_width", visible=False)
        self._reported: Job | None = None
        brand = Text("coldpost", "brand", sizing_mode=None, width=272, align="center", margin=(0, 14))
        bar = pn.Row(brand, tabs, self.status, sizing_mode="stretch_width", css_classes=["bar"])
        return pn.Column(bar, self._banner, sizing_mode="stretch_width")

    def update(self) -> None:
        session, service = self.session, self.session.service
        job = next(reversed(session.running), session.latest)
        devices = ", ".join(map(str, service.local.devices)) + (" + Dask" if service.cluster else "")
        self.status.param.update(
            state=f"{session.chore}…" if session.chore else self._state(job),
            fraction=job.fraction if job else 0,
            device=" · ".join(filter(None, [f"Device: {devices}", session.owner])),
        )
        if job and job is not self._reported and job.run.record.state == "failed":
            self._reported, session.message = job, Message(job.run.record.summary, is_error=True)
        message = session.message
        if proposal := session.proposal:
            message = Message(
                f"This will take about {text.duration(proposal.seconds)} on {devices}. You can close the page "
                "meanwhile."
            )
        self._text.set_text(message.text if message else "")
        self._start.visible = proposal is not None
        self._dismiss.label = "Cancel" if proposal else "Dismiss"
        self._banner.param.update(
            visible=message is not None, css_classes=["message", "error" if message and message.is_error else "info"]
        )

    def _state(self, job: Job | None) -> str:
        if job is None:
            return "Ready"
        record = job.run.record
        if job.done.is_set():
            return f"{_NOUNS[record.kind]} {'is not running here' if record.state == 'running' else record.state}"
        if place := self.session.service.local.place(job.runner):
            return f"Waiting: number {place} in the queue"
        left = job.seconds_left
        return f"{_DOING[record.kind]}: {job.fraction:.0%}" + (f", {text.duration(left)} left" if left else "")
