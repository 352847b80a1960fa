"""A user at a `Session`, with no browser, and a service whose fits are real in all but their noise and training."""

import io
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from threading import Event
from unittest.mock import patch

import numpy as np
import tifffile

import coldpost
from coldpost.fitting.result import Progress
from coldpost.fitting.stages import last_step
from coldpost.images.series.series import SeriesFile
from coldpost.jobs.series_result import SeriesResult
from coldpost.jobs.service import Service
from coldpost.jobs.store import Store
from coldpost.noise.model import Noise
from coldpost_app.state import actions
from coldpost_app.state.file import File
from coldpost_app.state.session import Session
from coldpost_app.state.setup import Setup
from coldpost_app.state.source import Source
from coldpost_app.views.base import SOON
from coldpost_app.views.runs import RunsView
from tests.support import wait_until

LONG = 5000  # iterations, from which the forecast is an hour


def scene(seed, deviation=8.0, shape=(48, 40)):
    """A ramp with a bright square under white noise."""
    clean = np.add.outer(np.linspace(100, 300, shape[0]), np.zeros(shape[1]))
    clean[10:22, 10:22] += 150
    return (clean + np.random.default_rng(seed).normal(0, deviation, shape)).astype(np.float32)


def npy(pixels):
    file = io.BytesIO()
    np.save(file, pixels)
    return file.getvalue()


def stack(frames):
    file = io.BytesIO()
    tifffile.imwrite(file, np.array(frames), photometric="minisblack")
    return file.getvalue()


def dicom_bytes(dataset):
    file = io.BytesIO()
    dataset.save_as(file)
    return file.getvalue()


@contextmanager
def stopping_after(service, slices):
    keep, kept = SeriesResult.keep, []

    def counted(result, index, each):
        keep(result, index, each)
        kept.append(index)
        if len(kept) == slices:
            service.active()[0].stop()

    with patch.object(SeriesResult, "keep", counted):
        yield


@cache
def _some_result():
    return coldpost.denoise(scene(0), iterations=1)


@contextmanager
def quick_service(folder):
    """Each fit returns a flat picture, once the service's `gate` is open or it is stopped."""
    gate = Event()
    gate.set()

    def fit(problem, settings, device, stop, checkpoint, origin, preview):
        wait_until(lambda: gate.is_set() or stop.is_set())
        if gate.is_set():
            noisy, steps = problem.cropped.image.pixels, last_step(settings)
            maps = {name: np.ones(problem.shape, np.float32) for name in ("std", "epistemic", "aleatoric")}
            mean = np.full(problem.shape, np.nanmean(noisy), np.float32)
            progress = Progress(steps, (steps,), (problem.cropped.score(mean),))
            facts = {"settings": settings, "noise": problem.noise, "score_name": problem.score.name}
            facts["operator"] = problem.operator
            yield replace(_some_result(), mean=mean, noisy=noisy, progress=progress, **maps, **facts)

    _some_result()
    service = Service(Store(folder), "cpu")
    service.gate = gate
    service.forecast = lambda work, *_: 3600 if any(each.iterations >= LONG for _, each in work.fits) else None
    noise = Noise((0.0,), (8.0,))  # estimating it would take most of these tests' time
    with (
        patch("coldpost.fitting.runner.fit", fit),
        patch("coldpost.operators.identity.estimate_noise", lambda *_: noise),
    ):
        try:
            yield service
        finally:
            service.close()


class User:
    def __init__(self, service, owner=""):
        source = Source(upload=File.of_files([SeriesFile("first.npy", data=npy(scene(0)))]))
        self.session = Session(service, owner, Setup(source).prepared())
        self._views, self._polls = {}, []

    def do(self, act, *arguments, wait=True):
        """`act` is a method of `Session`, or one of `actions`."""
        with self.session.action():
            act(self.session, *arguments)
        if wait:
            self.wait()

    def wait(self):
        wait_until(lambda: self.session.advance() or not self.session.busy_with)

    def enter(self, **texts):
        for name, text in texts.items():
            self.do(Session.enter, name, str(text))

    def upload(self, data, name="scan.npy"):
        self.do(actions.upload, [SeriesFile(name, data=data)])

    def run(self, kind="denoise"):
        self.do(Session.start, kind)
        job = self.session.history.jobs[-1]
        job.done.wait()
        return job.run

    def controls(self, kind):
        """Those that a view of this kind shows now."""
        return [control for _, describe in self.view(kind)._forms for control in describe()]

    def view(self, kind):
        view = self._views[kind] = self._views.get(kind) or kind(self.session, self._polls.append)
        view.refresh()
        return view

    def settled(self, kind):
        """The view, once it waits for nothing that is being drawn."""

        def is_still():
            self._polls.clear()
            self.view(kind)
            return all(delay > SOON for delay in self._polls)

        wait_until(is_still)
        return self._views[kind]

    def reads(self, kind):
        return "\n".join(control.label for control in self.controls(kind))

    def press(self, kind, label, text=""):
        act = next(control.act for control in self.controls(kind) if control.label == label)
        self.do(lambda _: act(text))

    def tick(self, *runs):
        wanted = [run.record.id for run in runs]
        wait_until(lambda: set(wanted) <= self.view(RunsView)._listing.states.keys())
        self.view(RunsView)._table._handle_msg(wanted)

    def reopened(self, run):
        other = User(self.session.service)
        other.do(Session.open, run.record.id)
        return other

    @property
    def message(self):
        return self.session.message.text if self.session.message else ""

    @property
    def result(self):
        shown = self.session.history.result(self.session.setup)
        return shown and shown.run
