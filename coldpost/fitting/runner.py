"""How searches, comparisons and jobs hand their fits to whatever runs them."""

from __future__ import annotations

from collections.abc import Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Event
from typing import Protocol

from coldpost.deferred import torch
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.posterior import Posterior, fit
from coldpost.fitting.preview import Preview
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Progress, Result
from coldpost.settings import Settings


@dataclass(frozen=True)
class Fit:
    """One fit to run. The callbacks come from other threads."""

    problem: Problem
    settings: Settings
    on_progress: Callable[[Progress], None] = field(default=lambda progress: None)
    on_snapshot: Callable[[Result], None] = field(default=lambda result: None)
    """Whole snapshots, and checkpoints, are for runners in this process alone."""
    checkpoint: Checkpoint | None = None
    origin: Posterior | None = None
    """Where the earlier stages of `settings` ended, which spares going through them."""
    predicts: bool = False
    """Whether `origin` is another image's, and is applied as it is."""
    on_preview: Preview | None = None

    @classmethod
    def applying(cls, posterior: Posterior | None, problem: Problem, settings: Settings) -> Fit:
        """A prediction with `posterior`, or without one a new fit."""
        return cls(problem, settings, origin=posterior, predicts=posterior is not None)

    def snapshots(self, device: torch.device, stop: Event) -> Generator[Result, None, None]:
        if self.predicts and self.origin is not None:
            yield self.origin.predict(self.problem, device, stop)
        else:
            yield from fit(self.problem, self.settings, device, stop, self.checkpoint, self.origin, self.on_preview)


class Runner(Protocol):
    """Runs the fits of one job."""

    stop: Event

    @property
    def capacity(self) -> int:
        """How many fits can run at the same moment."""

    def submit(self, fit: Fit) -> Future[Result]:
        """The future holds the finished result, or `StoppedError` soon after `stop` is set."""
