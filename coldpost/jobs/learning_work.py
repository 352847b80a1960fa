"""Learning a prior from a collection, as a job."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from coldpost.deferred import torch
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.learnt_prior import LearntPrior
from coldpost.fitting.problem import Problem
from coldpost.fitting.runner import Runner
from coldpost.jobs.scheduler import Share
from coldpost.learning.collection import Collection
from coldpost.learning.learner import STEPS, learnt_priors
from coldpost.settings import Settings


@dataclass(frozen=True)
class Learning:
    collection: Collection
    settings: Settings
    """Its iterations, which are the most, and its seed count."""

    kind: ClassVar[str] = "learn"
    outcome_type: ClassVar[type[Any]] = LearntPrior
    streams: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", replace(self.settings, iterations=self.settings.iterations or STEPS))

    @property
    def request(self) -> tuple[object, ...]:
        return self.settings, self.collection.facts.digest

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self.collection.training[:1]

    @property
    def fits(self) -> list[tuple[Problem, Settings]]:
        return [(self.problems[0], self.settings)]

    def on(self, problems: tuple[Problem, ...]) -> Self:
        """Itself: its noise was pooled over images that it no longer has."""
        return self

    def fraction(self, prior: LearntPrior) -> float:
        return prior.progress.fraction

    def milestones(self, prior: LearntPrior) -> int:
        """Always zero, as its checkpoint keeps what it has done."""
        return 0

    def summary(self, prior: LearntPrior) -> str:
        return f"{prior.learnt_from.used} images, " + (f"gained {prior.gain:.2f} dB" if prior.gain else "no gain")

    def has_given(self, prior: LearntPrior) -> bool:
        asked = (prior.settings.iterations, prior.settings.seed, prior.learnt_from.digest)
        return asked == (self.settings.iterations, self.settings.seed, self.collection.facts.digest)

    def run(self, runner: Runner, earlier: LearntPrior | None, checkpoint: Checkpoint | None) -> Iterator[LearntPrior]:
        """Each round is one turn in the queue of this machine, on the device that the first was given."""
        assert isinstance(runner, Share)
        rounds: Iterator[LearntPrior] | None = None

        def take_turn(device: torch.device) -> LearntPrior:
            nonlocal rounds
            rounds = rounds or learnt_priors(self.collection, self.settings, device, runner.stop, checkpoint)
            return next(rounds)

        prior = earlier
        while prior is None or prior.progress.fraction < 1:
            if (prior := runner.call(take_turn).result()).progress.fraction < 1:
                yield prior
        yield prior
