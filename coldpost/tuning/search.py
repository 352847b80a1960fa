"""The search for a method's two hyperparameters: a study whose trials are fits."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, ClassVar, Self

from coldpost.errors import SettingsError
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.presets import has_short_trials, label_of, prior_of, resolve, search_box, trains_on_crops
from coldpost.fitting.problem import Problem
from coldpost.fitting.runner import Fit, Runner
from coldpost.fitting.scores import goal_of
from coldpost.fitting.stages import CONTINUATION, hyperparameters
from coldpost.inference.base import Box
from coldpost.settings import SearchSettings, Settings
from coldpost.tuning.candidates import LEAST_DISTANCE, MOST_CANDIDATES
from coldpost.tuning.region import telling_region
from coldpost.tuning.study import Axis, Study, Trial
from coldpost.tuning.trials import Studies, TrialRunner

_PAPER_POINTS = [(4e-8, 0.01), (4e-8, 0.1), (4e-6, 0.01), (4e-6, 0.1)]
_STARTS = list(itertools.product((0.25, 0.7), (0.3, 0.75)))
_SHORT_STARTS = [(0.2, 0.15), (0.85, 0.6)]  # on either side of the two shared fits
_COLD = 0.25, 0.6  # a place in the box where a deep image prior fits the noise
_APART = 0.3  # of the box's side
_NARROWEST = 2  # the ratio of an axis's ends; trials have three digits
_NEGLIGIBLE = 0.03  # dB, or points
_LAST_FITS = 3  # at most: the best short trial in full, a repeat or two, and the picture


@dataclass(frozen=True)
class Search:
    """A trial's score is its mean over `problems`. `settings` are the current ones, which are always tried."""

    problems: tuple[Problem, ...]
    settings: Settings
    search: SearchSettings
    box: Box | None = None
    """The lowest and highest value of either hyperparameter or both, in place of the preset's."""
    request: tuple[object, ...] = field(init=False, repr=False, compare=False)

    kind: ClassVar[str] = "tune"
    outcome_type: ClassVar[type[Any]] = Study
    streams: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not search_box(self.settings):
            raise SettingsError(f"The method {self.settings.method} has no hyperparameters to search.")
        if len({problem.reference is None for problem in self.problems}) != 1:
            raise SettingsError("Give at least one image, and a reference for every image or for none.")
        object.__setattr__(self, "box", checked_box(self.box, self.settings))
        object.__setattr__(self, "request", (self.settings, self.search, self.box))
        object.__setattr__(self, "settings", resolve(replace(self.settings, earlier=()), self.problems[0]))

    @property
    def continues(self) -> bool:
        """Whether trials go on from shared fits. Under `paper` and for a restoration, they are independent."""
        return has_short_trials(self.problems[0], self.settings)

    @property
    def _only_warms(self) -> bool:
        """Whether short trials all go on from the colder shared fit, which has fitted the noise.

        A network that draws the image takes hundreds of steps to fit the noise, but few to forget it. A short trial
        that cooled a warm fit would stop at the peak of its curve, and make the worst settings look best.
        """
        return self.continues and not trains_on_crops(self.problems[0], self.settings)

    @property
    def fits(self) -> list[tuple[Problem, Settings]]:
        trials = MOST_CANDIDATES * (self.search.steps + 1)
        full = _LAST_FITS + (2 + self._only_warms + math.ceil(CONTINUATION * trials) if self.continues else trials)
        return [(problem, self.settings) for problem in self.problems] * full

    def on(self, problems: tuple[Problem, ...]) -> Self:
        return replace(self, problems=problems)

    def settings_at(self, values: dict[str, float]) -> Settings:
        return Settings.of(vars(self.settings) | values)

    def fraction(self, study: Study) -> float:
        """The share that is done, weighted by time in rounds of full fits. Those after the last step count as one."""
        steps, pace = self.search.steps + 1, 2 * CONTINUATION if study.continues else 1
        trials = [each for each in study.trials if (each.step, each.is_short) == (len(study.surfaces), study.continues)]
        done = steps if study.is_settled else min(len(study.surfaces) + _share_done(trials), steps)
        shared = _share_done([trial for trial in study.trials if trial.is_shared])
        last = (_share_done(study.repeats) + self._is_complete(study)) / 2
        return (shared + pace * done + last) / (study.continues + pace * steps + 1)

    def milestones(self, study: Study) -> int:
        return sum(trial.state != "pending" for trial in (*study.trials, *study.repeats)) + len(study.surfaces)

    def summary(self, study: Study) -> str:
        if not study.finished:
            return ""
        label = label_of(self.settings_at(study.best.values))
        gain = "" if study.gain is None else f" ({study.gain:+.2f})"
        return f"best of {len(study.finished)}: {label}, {study.score_name} {study.best.score:.2f}{gain}"

    def run(self, runner: Runner, study: Study | None = None, checkpoint: Checkpoint | None = None) -> Iterator[Study]:
        """Yield the study whenever it changes. Given an earlier `study`, run only what it lacks."""
        study = study or self._first_study()
        yield study
        regions = study.regions or [None] * len(self.problems)
        parts = [replace(each, region=each.region or part) for each, part in zip(self.problems, regions, strict=True)]
        scored = [part if part.reference else part.split(self.settings.seed) for part in parts]
        shows = bool(parts[0].reference and not study.region)
        trials = TrialRunner(runner, scored, self.settings, shows, self._only_warms)
        if self._has_steps_left(study):
            study = yield from trials.share(study)
        while self._has_steps_left(study):
            study = yield from trials.run(study, study.pending)
            study = replace(study, is_settled=self._cannot_gain(study))
            is_last = study.is_settled or len(study.surfaces) == self.search.steps
            if is_last:
                study = yield from self._confirm(trials, study)
            study = study.ask(more=not is_last)
            yield study
        is_shown = study.result is not None or not study.finished
        picture = None if is_shown else Fit(self.problems[0], self.settings_at(study.best.values))
        yield from trials.run(study, _pending(study.repeats), picture)

    def _has_steps_left(self, study: Study) -> bool:
        return len(study.surfaces) <= (study.trials[-1].step if study.is_settled else self.search.steps)

    def _is_complete(self, study: Study) -> bool:
        return not self._has_steps_left(study) and (study.result is not None or not study.finished)

    def _cannot_gain(self, study: Study) -> bool:
        """A learnt prior's scores are flat on top. If a step finds nothing over the shared fits, no later one will."""
        if not (study.continues and study.finished and 0 < len(study.surfaces) < self.search.steps):
            return False
        lead = max(trial.score or 0 for trial in study.finished) - (study.best_in_full.score or 0)
        return prior_of(self.problems[0], self.settings).learnt and lead < _NEGLIGIBLE

    def _confirm(self, trials: TrialRunner, study: Study) -> Studies:
        """Run in full the short trials that the verdict will rest on. A repeat takes the core that one leaves idle."""
        short = sorted((trial for trial in study.finished if trial.is_short), key=lambda trial: -(trial.score or 0))
        leaders = [] if study.is_settled else short[:1]
        if leaders and self._only_warms:  # too warm a trial passes the top on its way down, so it needs a rival
            top = study.position(short[0].values)
            leaders += [each for each in short if math.dist(study.position(each.values), top) > _APART][:1]
        chosen = [each for each in short if each.role == "current" or each in leaders]
        beside = _pending(study.repeats) if len(chosen) % 2 else []
        return (yield from trials.run(study, [*map(Trial.in_full, chosen), *beside]))

    def _first_study(self) -> Study:
        """The current settings are always tried. Among independent trials, they replace the nearest start."""
        settings, has_reference = self.settings, self.problems[0].reference is not None
        first, second = (Axis(name, *bounds) for name, bounds in (search_box(settings) | (self.box or {})).items())
        as_published = (settings.preset, settings.method, self.box) == ("paper", "mfvi", None)
        current = hyperparameters(settings)
        defaults = hyperparameters(resolve(Settings(settings.preset, settings.method), self.problems[0]))
        repeats = range(1 if self.continues else 2)
        study = Study(
            (first, second),
            self.search.acquisition,
            goal_of(self.problems[0].inversion, self.problems[0].reference).name,
            as_published and has_reference,
            trials=(Trial(0, 0, current, role="current", is_short=self.continues),),
            repeats=tuple(Trial(number, self.search.steps, current, role="repeat") for number in repeats),
            from_defaults=current == defaults,
            doubts=tuple(doubt for problem in self.problems for doubt in problem.noise.doubts),
            regions=tuple(telling_region(each) if trains_on_crops(each, settings) else None for each in self.problems),
        )
        starts = [(first.from_unit(x), second.from_unit(y)) for x, y in (_SHORT_STARTS if self.continues else _STARTS)]
        points, here = _PAPER_POINTS if as_published else starts, study.position(current)
        distances = {(x, y): math.dist(here, (first.to_unit(x), second.to_unit(y))) for x, y in points}
        nearest, is_inside = min(points, key=distances.__getitem__), all(0 <= each <= 1 for each in here)
        if distances[nearest] <= LEAST_DISTANCE or (is_inside and not (as_published or self.continues)):
            points = [point for point in points if point != nearest]
        return (_with_shared_trials(study, defaults, self._only_warms) if self.continues else study).with_points(points)


def _with_shared_trials(study: Study, defaults: dict[str, float], is_cold: bool) -> Study:
    """Add a trial at the defaults, and one that `is_cold` or else far from them along the second axis.

    A fit follows T within a few steps, but what a wider σ lets it learn takes a whole fit. Short trials from
    the one side alone would flatter the other.
    """
    first, second = study.axes
    near = {axis.name: min(max(defaults[axis.name], axis.low), axis.high) for axis in (first, second)}
    far = near | {second.name: second.from_unit(0.75 if second.to_unit(near[second.name]) < 0.5 else 0.25)}
    cold = {axis.name: axis.from_unit(position) for axis, position in zip(study.axes, _COLD, strict=True)}
    for values in near, cold if is_cold else far:
        trial = study.trials[0] if study.trials[0].values == values else Trial(len(study.trials), 0, values)
        study = study.with_trial(replace(trial, is_shared=True, is_short=False))
    return study


def checked_box(box: Box | None, settings: Settings) -> Box | None:
    """`box` in plain numbers, or a `SettingsError`. None if it sets nothing."""
    names, checked = search_box(settings).keys(), {}
    try:
        for name, (low, high) in ({} if box is None else box).items():
            if name not in names:
                raise SettingsError(f"A search of {settings.method} has a box for {' and '.join(names)}, not {name!r}.")
            spec = Settings.specs()[name]
            checked[name] = low, high = spec.check(name, low), spec.check(name, high)
            if high < _NARROWEST * low:
                raise SettingsError(f"The box's highest {name} must be at least {_NARROWEST} times its lowest.")
    except SettingsError:
        raise
    except (AttributeError, TypeError, ValueError) as error:
        raise SettingsError('A box gives a lowest and a highest value, as in {"temperature": (1e-8, 1e-5)}.') from error
    return checked or None


def _pending(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.state == "pending"]


def _share_done(trials: Sequence[Trial]) -> float:
    return fmean([trial.fraction for trial in trials] or [0])
