"""A fit, and the posterior that it gives: that can go on training, and predict other images."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from threading import Event

from coldpost.deferred import torch
from coldpost.errors import StoppedError
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.devices import Lane
from coldpost.fitting.loop import Training
from coldpost.fitting.presets import resolve
from coldpost.fitting.preview import Preview
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Progress, Result
from coldpost.fitting.stages import continued, last_step, stages_of
from coldpost.inference.base import Weights
from coldpost.settings import Settings

_FEWER = 4  # another image gets a prediction for so many of a fit's, as there is no training to average over


@dataclass(frozen=True)
class Posterior:
    """The distribution of a network's weights, with the `settings` and the curve of the fit that led to it."""

    weights: Weights
    settings: Settings
    progress: Progress = field(repr=False)

    @classmethod
    def of(cls, result: Result | None) -> Posterior | None:
        """None if it has kept no weights, or has not begun to train."""
        if result is None or result.weights is None or not result.progress.step:
            return None
        return cls(result.weights, result.settings, result.progress)

    def train(self, problem: Problem, values: dict[str, float], device: torch.device) -> Generator[Result, None, None]:
        """Go on with the fit of `problem` under the hyperparameters `values`, as `fit` does."""
        return fit(problem, continued(self, values), device, origin=self)

    def predict(self, problem: Problem, device: torch.device, stop: Event | None = None) -> Result:
        """Denoise another image with these weights and no training. Their network must be one that sees the image."""
        with Lane(device).active():
            run = Training(problem.cropped, self.settings, device, stop or Event()).load(self.weights)
            count = max(len(run.remaining_snapshot_steps()) // _FEWER, 1)
            return replace(run.predict(count), weights=self.weights, is_predicted=True)


def fit(
    problem: Problem,
    settings: Settings,
    device: torch.device,
    stop: Event | None = None,
    checkpoint: Checkpoint | None = None,
    origin: Posterior | None = None,
    preview: Preview | None = None,
) -> Generator[Result, None, None]:
    """Train, and yield immutable snapshots. The last is the result.

    The earlier stages of `settings` are gone through first, unless `origin` is where they ended.
    Setting `stop` ends the generator between two steps or tiles. Between snapshots it holds nothing
    that belongs to a thread, so any thread may advance it.
    """
    lane, stop, settings = Lane(device), stop or Event(), resolve(settings, problem)
    stages, iterations = stages_of(settings), last_step(settings)
    try:
        for stage, end in stages if origin is None else stages[-1:]:
            kept = checkpoint if stage == settings else None  # it names no stage, so it serves the last
            with lane.active():
                run = Training(problem.cropped, stage, device, stop, iterations, None if origin else preview)
                if origin is not None:
                    run.resume(origin.weights, origin.progress)
                snapshot = run.snapshot() if kept is not None and run.restore(kept) else None
            if snapshot is not None:
                yield snapshot
            for step in run.remaining_snapshot_steps(end):
                with lane.active():
                    snapshot = run.advance(step)
                    if kept is not None:
                        kept.save_if_due(run.state(), run.progress)
                yield snapshot
            origin = Posterior.of(snapshot)
    except StoppedError:
        return
