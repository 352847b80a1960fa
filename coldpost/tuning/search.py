"""The search for a method's two hyperparameters: a study whose trials are fits."""

import itertools
import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any, ClassVar, Self

from coldpost.errors import SettingsError
from coldpost.fitting.batch import other_seed, run_all
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.presets import label_of, resolve, search_box
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Progress, Result
from coldpost.fitting.runner import Runner
from coldpost.inference.base import Box
from coldpost.settings import SearchSettings, Settings
from coldpost.tuning.candidates import LEAST_DISTANCE, MOST_CANDIDATES
from coldpost.tuning.study import Axis, Study, Trial

_PAPER_POINTS = [(4e-8, 0.01), (4e-8, 0.1), (4e-6, 0.01), (4e-6, 0.1)]
STARTS = list(itertools.product((0.25, 0.7), (0.3, 0.75)))
_REPEATS = 2
_NARROWEST = 2  # the ratio of an axis's ends; trials have three digits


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
        object.__setattr__(self, "settings", resolve(self.settings))

    @property
    def fits(self) -> list[tuple[Problem, Settings]]:
        trials = MOST_CANDIDATES * (self.search.steps + 1) + _REPEATS
        return [(problem, self.settings) for problem in self.problems] * trials

    def on(self, problems: tuple[Problem, ...]) -> Self:
        return replace(self, problems=problems)

    def settings_at(self, values: dict[str, float]) -> Settings:
        return Settings.of(asdict(self.settings) | values)

    def fraction(self, study: Study) -> float:
        """Each step counts alike, and the repeats as half a step."""
        trials = [trial for trial in study.trials if trial.step == len(study.surfaces)]
        weight = len(study.repeats) / MOST_CANDIDATES
        done = len(study.surfaces) + _share_done(trials) + weight * _share_done(study.repeats)
        return done / (self.search.steps + 1 + weight)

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
        scored = [problem if problem.reference else problem.split(self.settings.seed) for problem in self.problems]
        study = study or self._first_study()
        yield study
        while len(study.surfaces) <= self.search.steps:
            study = yield from self._run_trials(runner, scored, study, study.pending)
            study = study.ask(more=len(study.surfaces) < self.search.steps)
            yield study
        yield from self._run_trials(runner, scored, study, [each for each in study.repeats if each.state == "pending"])

    def _run_trials(
        self, runner: Runner, problems: list[Problem], study: Study, trials: list[Trial]
    ) -> Generator[Study, None, Study]:
        fits = {
            (place, index): (problem, self._settings_of(trial))
            for place, trial in enumerate(trials)
            for index, problem in enumerate(problems)
        }
        curves: list[dict[int, Progress]] = [{} for _ in trials]
        scores: list[list[float]] = [[] for _ in trials]
        warnings: list[tuple[str, ...]] = [() for _ in trials]
        for (place, index), event in run_all(runner, fits):
            if isinstance(event, Result):
                warnings[place] += event.warnings
            if event is not None:
                curves[place][index] = event.progress if isinstance(event, Result) else event
            if not isinstance(event, Progress):
                scores[place].append(math.nan if event is None else event.score)
            trial = replace(trials[place], progress=_mean_curve(list(curves[place].values())), warnings=warnings[place])
            study = study.with_trial(
                trial.scored(fmean(scores[place])) if len(scores[place]) == len(problems) else trial
            )
            yield study
        return study

    def _settings_of(self, trial: Trial) -> Settings:
        settings = self.settings_at(trial.values)
        return other_seed(settings, trial.number + 1) if trial.role == "repeat" else settings

    def _first_study(self) -> Study:
        """The current settings take the place of the nearest starting point. The paper's four points all stay."""
        settings, has_reference = self.settings, self.problems[0].reference is not None
        first, second = (Axis(name, *bounds) for name, bounds in (search_box(settings) | (self.box or {})).items())
        as_published = (settings.preset, settings.method, self.box) == ("paper", "mfvi", None)
        current = {axis.name: getattr(settings, axis.name) for axis in (first, second)}
        unset: dict[str, Any] = dict.fromkeys(current)
        study = Study(
            (first, second),
            self.search.acquisition,
            self.problems[0].goal_name,
            as_published and has_reference,
            repeats=tuple(Trial(number, self.search.steps, current, role="repeat") for number in range(_REPEATS)),
            doubts=tuple(doubt for problem in self.problems for doubt in problem.noise.doubts),
            from_defaults=resolve(replace(settings, **unset)) == settings,
        )
        points = _PAPER_POINTS if as_published else [(first.from_unit(x), second.from_unit(y)) for x, y in STARTS]
        here = study.position(current)
        distances = {(x, y): math.dist(here, (first.to_unit(x), second.to_unit(y))) for x, y in points}
        nearest = min(points, key=distances.__getitem__)
        if distances[nearest] <= LEAST_DISTANCE or (not as_published and all(0 <= each <= 1 for each in here)):
            points = [point for point in points if point != nearest]
        return study.with_trial(Trial(0, 0, current, role="current")).with_points(points)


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


def _share_done(trials: Sequence[Trial]) -> float:
    shares = [1 if trial.state != "pending" else trial.progress.fraction if trial.progress else 0 for trial in trials]
    return fmean(shares or [0])


def _mean_curve(curves: list[Progress]) -> Progress | None:
    """Over the steps that every image has reported so far."""
    if len(curves) < 2:
        return curves[0] if curves else None
    points = [dict(zip(curve.steps, curve.scores, strict=True)) for curve in curves]
    steps = tuple(step for step in points[0] if all(step in other for other in points))
    scores = tuple(fmean(each[step] for each in points) for step in steps)
    return Progress(curves[0].iterations, steps, scores, sum(curve.seconds for curve in curves))
