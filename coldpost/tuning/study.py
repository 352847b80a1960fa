"""An ask/tell study that maximises a function of two positive numbers. It knows nothing of images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import stdev
from typing import TYPE_CHECKING, Literal

import numpy as np

from coldpost.errors import RunError, SettingsError
from coldpost.figures.cell import sentences_html
from coldpost.figures.landscape import AxisRange, Landscape, Layer
from coldpost.figures.output import figure_html, figure_of
from coldpost.fitting.result import Progress, Result
from coldpost.images.image import Region
from coldpost.notices import Notice
from coldpost.settings import Settings
from coldpost.tuning.candidates import GRID, Surface, propose

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EDGE = 0.02  # as a share of an axis
_LEAST_GAIN = 0.005  # less would be shown as 0.00


@dataclass(frozen=True)
class Axis:
    """One setting, searched on a logarithmic scale."""

    name: str
    low: float
    high: float

    @property
    def label(self) -> str:
        return Settings.specs()[self.name].label

    def to_unit(self, value: float) -> float:
        return math.log(value / self.low) / math.log(self.high / self.low)

    def from_unit(self, position: float) -> float:
        """The setting's value at a place on the unit interval, to three digits."""
        return min(max(float(f"{self.low * (self.high / self.low) ** position:.3g}"), self.low), self.high)


@dataclass(frozen=True)
class Trial:
    """One point. Its values are attributes too: `trial.temperature`, `trial.prior_scale`."""

    number: int
    step: int
    values: dict[str, float]
    state: Literal["pending", "finished", "diverged"] = "pending"
    score: float | None = None
    progress: Progress | None = field(default=None, repr=False)
    role: Literal["search", "current", "repeat"] = "search"
    """The "current" trial is at the settings that the search began from. A "repeat" is that with another seed."""
    warnings: tuple[Notice, ...] = field(default=(), repr=False)
    """What speaks against its score."""
    is_shared: bool = False
    """Whether short trials go on from its fit."""
    is_short: bool = False
    """Whether its score is that of a few steps from a shared fit, and so only an estimate of a full fit's."""
    parent: int | None = None
    """The number of that shared trial, once it has begun."""

    def __getattr__(self, name: str) -> float:
        try:
            return float(self.__dict__["values"][name])
        except KeyError:
            raise AttributeError(f"A trial has no {name!r}.") from None

    @property
    def fraction(self) -> float:
        """How much of it is done. A short trial is over too soon to tell."""
        if self.state != "pending":
            return 1
        return min(self.progress.fraction, 0.99) if self.progress and not self.is_short else 0

    @property
    def is_estimate(self) -> bool:
        """Whether its score is a short fit's, which it also is until that trial has been run again in full."""
        return self.is_short or (self.state == "pending" and self.score is not None)

    def in_full(self) -> "Trial":
        """A short trial, to be run again as a full one. It keeps its score meanwhile."""
        return Trial(self.number, self.step, self.values, score=self.score, role=self.role)

    def scored(self, score: float) -> "Trial":
        """A score that is not finite marks it as diverged."""
        if math.isfinite(score):
            return replace(self, state="finished", score=score)
        return replace(self, state="diverged", score=None)


@dataclass(frozen=True)
class Study:
    """A search's trials and surfaces. Asking and telling return the next study, so any thread may read one."""

    axes: tuple[Axis, Axis]
    acquisition: str
    score_name: str
    published: bool = False
    """Whether the GP has the paper's priors."""
    trials: tuple[Trial, ...] = field(default=(), repr=False)
    surfaces: tuple[Surface, ...] = field(default=(), repr=False)
    """`surfaces[i]` is the GP after the trials of step i. It proposed those of step i + 1."""
    repeats: tuple[Trial, ...] = field(default=(), repr=False)
    """Fits under other seeds. They measure `spread`, and are neither shown to the GP nor candidates for `best`."""
    from_defaults: bool = False
    """Whether the current settings are the preset's own."""
    doubts: tuple[Notice, ...] = field(default=(), repr=False)
    """What was known against the scores before any trial."""
    regions: tuple[Region | None, ...] = field(default=(), repr=False)
    """For each image, the part that the search picked to work on, if it did."""
    is_settled: bool = False
    """Whether it has ended early, as there was nothing to gain."""
    result: Result | None = field(default=None, repr=False)
    """The best full trial's fit of the image, or of a region that was given; of several, the first."""

    @property
    def region(self) -> Region | None:
        """The part of a large image that the search picked to work on."""
        return self.regions[0] if self.regions else None

    @property
    def continues(self) -> bool:
        """Whether its trials go on from shared fits."""
        return any(trial.is_shared for trial in self.trials)

    @property
    def pending(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "pending"]

    @property
    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "finished"]

    @property
    def best(self) -> Trial:
        """The highest score so far. Once the search has ended, the highest of a full fit, which a new fit repeats."""
        if not self.finished:
            raise RunError("No trial has finished with a score.")
        has_ended = not self.pending and len(self.surfaces) > self.trials[-1].step
        return self.best_in_full if has_ended else _highest(self.trials)

    @property
    def best_in_full(self) -> Trial:
        """The best of the finished full trials, or of the short ones if there is no other."""
        return _highest([trial for trial in self.finished if not trial.is_short] or self.finished)

    @property
    def is_futile(self) -> bool:
        """Whether even the best score is no more than zero, which a picture gets that is no better than its input."""
        return bool(self.finished) and (self.best.score or 0) <= 0

    @property
    def has_winner(self) -> bool:
        """Whether `best` is known to improve on the input, and to be no worse than the current settings."""
        current = self.current
        is_awaited = current is not None and current.state == "pending" and current.score is None
        return bool(self.finished) and not (self.is_futile or is_awaited)

    @property
    def unit(self) -> str:
        """The unit of a difference between two scores."""
        unit = self.score_name.partition("(")[2].removesuffix(")")
        return "points" if unit == "%" else unit

    @property
    def current(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.role == "current"), None)

    @property
    def gain(self) -> float | None:
        """The best score less that of the current settings, once both have had a full fit, and if it is any use."""
        if self.current is None or self.current.score is None or not self.has_winner:
            return None
        if self.current.is_estimate or self.best.is_estimate:
            return None
        return (self.best.score or 0) - self.current.score

    @property
    def spread(self) -> float | None:
        """The standard deviation of the current settings' score between seeds, once all have run."""
        scores = [trial.score for trial in (self.current, *self.repeats) if trial and trial.score is not None]
        is_complete = all(trial.state != "pending" for trial in self.repeats)
        return stdev(scores) if is_complete and len(scores) > 1 else None

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """Reasons to distrust the search or its winner's picture, as plain sentences. A poor trial's do not count."""
        of_the_best = (*(self.best.warnings if self.finished else ()), *(self.result.warnings if self.result else ()))
        return tuple(dict.fromkeys((*self.doubts, *of_the_best)))

    def verdict(self) -> tuple[str, ...]:
        """What the search has found so far, in plain sentences."""
        if not self.finished:
            return () if self.pending else ("Every trial diverged; search a box nearer the defaults.",)
        if self.is_futile:
            return (
                f"No trial{' so far' * bool(self.pending)} scores above zero, so none has improved on the input. "
                "Check the noise level, or search other ranges.",
            )
        current = "the defaults" if self.from_defaults else "the current settings"
        gain, spread = self.gain, self.spread
        if gain is None:
            has_diverged = self.current is not None and self.current.state == "diverged"
            unknown = f"The gain over {current} is known once they and the best trial have had a full fit."
            fate = f"{current.capitalize()} diverged." if has_diverged else unknown
            return (*[fate] * (self.current is not None), *self._edges())

        def amount(value: float) -> str:
            return f"{value:.2f} {self.unit}".strip()

        settled = ["A whole step found nothing better, so the search stopped early."] * self.is_settled
        seeds = f"; under those, seeds alone differ by ±{amount(spread)}" if spread and spread >= _LEAST_GAIN else ""
        if self.current and not all(0 <= each <= 1 for each in self.position(self.current.values)):
            current += ", which lie outside the box"
        if gain <= max(2 * (spread or 0), _LEAST_GAIN):
            return (f"The best trial is no better than {current}: it gains {amount(gain)}{seeds}.", *settled)
        return (f"The best trial gains {amount(gain)} over {current}{seeds}.", *settled, *self._edges())

    def plot(self, step: int = -1) -> "Figure":
        """The GP's mean, its uncertainty and the acquisition function, with the trials. It needs Matplotlib.

        Args:
            step: The step after which to show them. By default the last.

        Example:
            >>> study.plot().savefig("search.pdf")
        """
        return figure_of(self.landscape(step))

    def landscape(self, step: int = -1) -> Landscape:
        """The surfaces after `step`, with the trials as they were then; for the last step, as they are now."""
        if not self.surfaces:
            raise RunError("The search has no surfaces until its starting trials have finished.")
        if not isinstance(step, int | np.integer) or not -len(self.surfaces) <= step < len(self.surfaces):
            raise SettingsError(f"The search has no step {step!r}: its steps are 0 to {len(self.surfaces) - 1}.")
        step %= len(self.surfaces)
        surface, known = self.surfaces[step], step + (step == len(self.surfaces) - 1)
        ended = [trial for trial in self.trials if trial.state != "pending" and trial.step <= known]
        scored = [trial for trial in ended if trial.state == "finished"]
        unit, is_ei = f" ({self.unit})" if self.unit else "", self.acquisition == "ei"
        marks = {
            "tried": [trial for trial in scored if trial is not self.current],
            "current": [trial for trial in scored if trial is self.current],
            "diverged": [trial for trial in ended if trial.state == "diverged"],
            "open": [trial for trial in self.trials if trial.step <= step + 1 and trial not in ended],
            "best": [self.best if known > step else _highest(scored)] if scored else [],
        }
        return Landscape(
            tuple(AxisRange(axis.label, (axis.low, axis.high), self.reach(axis)) for axis in self.axes),
            {
                "mean": Layer("Predicted score", self.score_name, "viridis", surface.mean),
                "deviation": Layer("Its uncertainty", f"2 sd of the GP{unit}", "magma", 2 * surface.deviation),
                "acquisition": Layer(
                    "Where to try next",
                    f"Expected improvement{unit}" if is_ei else f"Upper bound{unit}",
                    "cividis",
                    surface.acquisition,
                ),
            },
            {
                kind: [tuple(trial.values[axis.name] for axis in self.axes) for trial in trials]
                for kind, trials in marks.items()
            },
        )

    def reach(self, axis: Axis) -> tuple[float, float]:
        """The box, widened to hold the current settings, which are tried wherever they lie."""
        values = [axis.low, axis.high, *(trial.values[axis.name] for trial in self.trials)]
        return min(values), max(values)

    def _repr_html_(self) -> str:
        said = [f"{len(self.finished)} of {len(self.trials)} trials have a score.", *self.verdict()]
        if self.finished:
            values = ", ".join(f"{name}={value:g}" for name, value in self.best.values.items())
            said.insert(1, f"Best: {values}. {self.score_name}: {self.best.score:.2f}.")
        figure = figure_html(self.landscape(), "The surfaces of the search") if self.surfaces else ""
        return sentences_html([" ".join(said)], self.warnings) + figure

    def with_points(self, points: list[tuple[float, float]]) -> "Study":
        """Add pending trials at `points`, in the axes' own units."""
        names = [axis.name for axis in self.axes]
        added = (
            Trial(number, len(self.surfaces), dict(zip(names, point, strict=True)), is_short=self.continues)
            for number, point in enumerate(points, len(self.trials))
        )
        return replace(self, trials=(*self.trials, *added))

    def ask(self, more: bool = True) -> "Study":
        """Fit the GP to all that was told and keep its surfaces. With `more`, add its candidates.

        A diverged trial counts as the worst so far. While there is no other, the surfaces hold no score, but NaN.
        """
        points = np.array([self.position(trial.values) for trial in self.trials])
        worst = min((trial.score or 0 for trial in self.finished), default=0)
        scores = np.array([worst if trial.score is None else trial.score for trial in self.trials], float)
        surface, candidates = propose(points, scores, self.acquisition, self.published)
        if not self.finished:
            surface = replace(surface, mean=(unknown := np.full((GRID, GRID), np.nan)), deviation=unknown)
        first, second = self.axes
        study = replace(self, surfaces=(*self.surfaces, surface))
        return study.with_points([(first.from_unit(x), second.from_unit(y)) for x, y in candidates if more])

    def tell(self, number: int, score: float) -> "Study":
        """A score that is not finite marks the trial as diverged."""
        return self.with_trial(self.trials[number].scored(score))

    def with_trial(self, trial: Trial) -> "Study":
        """Put `trial` in place of the trial, or the repeat, of its number."""
        trials = self.repeats if trial.role == "repeat" else self.trials
        trials = (*trials[: trial.number], trial, *trials[trial.number + 1 :])
        return replace(self, repeats=trials) if trial.role == "repeat" else replace(self, trials=trials)

    def position(self, values: dict[str, float]) -> tuple[float, ...]:
        """A point's coordinates, with the box as the unit square."""
        return tuple(axis.to_unit(values[axis.name]) for axis in self.axes)

    def _edges(self) -> list[str]:
        if not all(0 <= each <= 1 for each in self.position(self.best.values)):
            return ["The best so far lies outside the box."]
        ends = [
            f"the {'lowest' if position < 0.5 else 'highest'} {axis.label}"
            for axis, position in zip(self.axes, self.position(self.best.values), strict=True)
            if not _EDGE < position < 1 - _EDGE
        ]
        return [f"The best lies on the edge of the box, at {' and '.join(ends)}; a wider box may do better."] * bool(
            ends
        )


def _highest(trials: Sequence[Trial]) -> Trial:
    return max((trial for trial in trials if trial.score is not None), key=lambda trial: trial.score or 0)
