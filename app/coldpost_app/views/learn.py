"""Learning a prior from the upload, its held-out curve, and the user's priors."""

from collections.abc import Iterator
from functools import partial

import panel as pn

from coldpost.jobs.job import Job
from coldpost.jobs.saved_priors import key_of, name_for
from coldpost.learning.learner import STEPS
from coldpost.settings import Settings
from coldpost_app.components.form import Control
from coldpost_app.components.upload import Upload
from coldpost_app.plots.curves import Curve, CurvePlot
from coldpost_app.state import priors
from coldpost_app.state.field import parse
from coldpost_app.views.base import View, button, notes

_ABOUT = (
    "A prior that is learnt from the noisy images of one scanner and protocol denoises their like better, most of all "
    "an unusual texture. Upload a series or at least 4 files at the top left; 30 gain more. It needs no clean images."
)
_MOST = "It ends sooner once the held-out images stop gaining."


class LearnView(View):
    label = "Learn"

    def build(self) -> pn.viewable.Viewable:
        session, self._iterations = self.session, ""
        self._job: Job | None = None
        self._curves = CurvePlot(name="held-out curve", sizing_mode="stretch_width", height=280)
        self._plot = pn.Row(pn.pane.Bokeh(self._curves.figure), sizing_mode="stretch_width")
        upload = Upload(partial(priors.upload, session), session.action, label="Upload a prior", width=220, margin=8)
        return pn.Column(
            self.form(self._start),
            self.form(self._outcome),
            self._plot,
            self.form(self._saved),
            upload,
            sizing_mode="stretch_both",
            css_classes=["scrolls"],
        )

    def update(self) -> None:
        session = self.session
        jobs = *reversed(session.history.jobs), *session.service.active(session.owner)  # or another page's
        self._job = job = next((each for each in jobs if each.run.work.kind == "learn"), None)
        self._plot.visible = job is not None
        if self._is_learning:
            self.poll_in(1000)
        curves = [Curve("Held-out images", [job.run.outcome.progress], 0)] if job and job.run.outcome else []
        self._curves.show("Gain over the general prior, on images that are held out", "Gain (dB)", curves)

    def _start(self) -> Iterator[Control]:
        session, file = self.session, self.session.setup.source.file
        total, may_start = sum(map(len, file.uploaded)), session.may_start("learn") and not self._is_learning
        yield from notes(_ABOUT)
        label = f"Learn from {total:,} images" if total else "Learn from the images"
        yield button(label, partial(self._learn, False), may_start, name="learn", style="primary")
        if file.series and len(file.uploaded) > 1:
            label = f"Learn from this series' {len(file.series):,}"
            yield button(label, partial(self._learn, True), may_start, name="series")
        yield button("Stop learning", self._stop, self._is_learning or session.is_reading)
        typed = partial(setattr, self, "_iterations")
        yield Control(
            "text", "Most iterations", typed, self._iterations, style="inline short", help=_MOST, placeholder=str(STEPS)
        )

    @property
    def _is_learning(self) -> bool:
        return self._job is not None and not self._job.done.is_set()

    def _learn(self, is_one_series: bool) -> None:
        text = self._iterations.strip()
        self.session.learn(is_one_series, parse(Settings.specs()["iterations"], text) if text else None)

    def _stop(self) -> None:
        if self.session.is_reading:
            self.session.stop_starting()
        elif self._job:
            self._job.stop()

    def _outcome(self) -> Iterator[Control]:
        session, job = self.session, self._job
        if job is None:
            return
        run, prior = job.run, job.run.outcome
        facts, is_finished = run.work.collection.facts, run.record.state == "finished"  # type: ignore[attr-defined]
        if self._is_learning:
            yield from notes(f"Learning from {facts}. You can close the page meanwhile.", style="plain")
            return
        said = str(prior) if is_finished else f"Learning from {facts} has not finished."
        if prior and not is_finished:
            said += f" Its best so far gains {prior.gain:.2f} dB."
        label = session.priors.labels().get(key_of(prior)) if prior else None
        said += f" It is among your priors as “{label.name}”." if label else ""
        yield Control("note", said, name="outcome", style="plain grows")
        if not is_finished:
            yield button("Continue", partial(session.resume, job), session.may_start("learn"))
        if prior and not label:
            yield button("Keep it", partial(priors.keep, session, name_for(run.record), prior))

    def _saved(self) -> Iterator[Control]:
        session = self.session
        yield Control("heading", "Your priors")
        for key, (name, about) in session.priors.labels().items():
            rename = partial(priors.rename, session, key)
            yield Control("text", "Name", rename, name, name=f"name {key}", style="inline grows")
            yield button("Use", partial(self._use, key), name=f"use {key}")
            yield button("↓ Prior", partial(priors.download, session, key), name=f"download {key}")
            yield button("Delete", partial(priors.delete, session, key, name), name=f"delete {key}")
            yield Control("note", about, name=f"about {key}")

    def _use(self, key: str) -> None:
        priors.use(self.session, key)
        self.session.view = "denoise"
