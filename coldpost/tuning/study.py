"""An ask/tell study that maximises a function of two positive numbers. It knows nothing of images."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from coldpost.errors import RunError
from coldpost.fitting.result import Progress
from coldpost.tuning.candidates import Array, Surface, propose


@dataclass(frozen=True)
class Axis:
    """One setting, searched on a logarithmic scale."""

    name: str
    low: float
    high: float

    def to_unit(self, value: float) -> float:
        return math.log(value / self.low) / math.log(self.high / self.low)

    def from_unit(self, position: float) -> float:
        return float(f"{self.low * (self.high / self.low) ** position:.3g}")


@dataclass(frozen=True)
class Trial:
    """One point. Its values are attributes too: `trial.temperature`, `trial.prior_scale`."""

    number: int
    step: int
    values: dict[str, float]
    state: Literal["pending", "finished", "diverged"] = "pending"
    score: float | None = None
    progress: Progress | None = field(default=None, repr=False)

    def __getattr__(self, name: str) -> float:
        try:
            return float(self.__dict__["values"][name])
        except KeyError:
            raise AttributeError(f"A trial has no {name!r}.") from None


@dataclass(frozen=True)
class Study:
    """Immutable: asking and telling return the next study, so any thread may read one."""

    axes: tuple[Axis, Axis]
    acquisition: str
    score_name: str
    published: bool = False
    """Whether the GP has the paper's priors."""
    trials: tuple[Trial, ...] = field(default=(), repr=False)
    surfaces: tuple[Surface, ...] = field(default=(), repr=False)
    """`surfaces[i]` is the GP after the trials of step i. It proposed those of step i + 1."""

    @property
    def pending(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "pending"]

    @property
    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "finished"]

    @property
    def best(self) -> Trial:
        if not self.finished:
            raise RunError("No trial has finished with a score.")
        return max(self.finished, key=lambda trial: trial.score or 0)

    def with_points(self, points: list[tuple[float, float]]) -> "Study":
        """With pending trials at `points`, in the axes' own units."""
        names = [axis.name for axis in self.axes]
        added = (
            Trial(number, len(self.surfaces), dict(zip(names, point, strict=True)))
            for number, point in enumerate(points, len(self.trials))
        )
        return replace(self, trials=(*self.trials, *added))

    def ask(self, more: bool = True) -> "Study":
        """Fit the GP to all that was told and keep its surfaces. With `more`, add its candidates."""
        points = np.array(
            [[axis.to_unit(trial.values[axis.name]) for axis in self.axes] for trial in self.trials], float
        )
        surface, candidates = propose(points, self._targets(), self.acquisition, self.published)
        first, second = self.axes
        study = replace(self, surfaces=(*self.surfaces, surface))
        return study.with_points([(first.from_unit(x), second.from_unit(y)) for x, y in candidates if more])

    def tell(self, number: int, score: float) -> "Study":
        """A score that is not finite marks the trial as diverged."""
        trial = self.trials[number]
        return self.with_trial(
            replace(trial, state="finished", score=score) if math.isfinite(score) else replace(trial, state="diverged")
        )

    def with_trial(self, trial: Trial) -> "Study":
        return replace(self, trials=(*self.trials[: trial.number], trial, *self.trials[trial.number + 1 :]))

    def _targets(self) -> Array:
        """A diverged trial counts as the worst so far, and a collapse as no more than a clear loss.

        Otherwise one trial that is 10 dB down would flatten the tenths of a dB that matter.
        """
        scores = np.array([trial.score for trial in self.finished] or [0.0])
        floor = scores.min()
        if not self.published and np.median(scores) < scores.max():
            floor = max(floor, scores.max() - 4 * (scores.max() - np.median(scores)))
        return np.array([floor if trial.score is None else max(trial.score, floor) for trial in self.trials], float)
