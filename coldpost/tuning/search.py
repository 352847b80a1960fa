"""The search for a method's two hyperparameters: a study whose trials are fits."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any, ClassVar, Self

from coldpost.errors import SettingsError
from coldpost.fitting.batch import run_all
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.presets import label_of, resolve, search_box
from coldpost.fitting.problem import HELD_OUT, PSNR, Problem
from coldpost.fitting.result import Progress, Result
from coldpost.fitting.runner import Runner
from coldpost.settings import SearchSettings, Settings
from coldpost.tuning.candidates import MOST_CANDIDATES
from coldpost.tuning.study import Axis, Study

_PAPER_POINTS = [(4e-8, 0.01), (4e-8, 0.1), (4e-6, 0.01), (4e-6, 0.1)]


@dataclass(frozen=True)
class Search:
    """A trial's score is its mean over `problems`."""

    problems: tuple[Problem, ...]
    settings: Settings
    search: SearchSettings
    request: tuple[object, ...] = field(init=False, repr=False, compare=False)

    kind: ClassVar[str] = "tune"
    outcome_type: ClassVar[type[Any]] = Study
    streams: ClassVar[bool] = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "request", (self.settings, self.search))
        object.__setattr__(self, "settings", resolve(self.settings))
        if not search_box(self.settings):
            raise SettingsError(f"The method {self.settings.method} has no hyperparameters to search.")
        if len({problem.reference is None for problem in self.problems}) != 1:
            raise SettingsError("Give at least one image, and a reference for every image or for none.")

    @property
    def fits(self) -> list[tuple[Problem, Settings]]:
        return [(problem, self.settings) for problem in self.problems] * MOST_CANDIDATES * (self.search.steps + 1)

    def on(self, problems: tuple[Problem, ...]) -> Self:
        return replace(self, problems=problems)

    def settings_at(self, values: dict[str, float]) -> Settings:
        return Settings.of(asdict(self.settings) | values)

    def fraction(self, study: Study) -> float:
        trials = [trial for trial in study.trials if trial.step == len(study.surfaces)]
        shares = [
            1 if trial.state != "pending" else trial.progress.fraction if trial.progress else 0 for trial in trials
        ]
        return (len(study.surfaces) + fmean(shares or [0])) / (self.search.steps + 1)

    def milestones(self, study: Study) -> int:
        return len(study.trials) - len(study.pending) + len(study.surfaces)

    def summary(self, study: Study) -> str:
        if not study.finished:
            return ""
        label = label_of(self.settings_at(study.best.values))
        return f"best of {len(study.finished)}: {label}, {study.score_name} {study.best.score:.2f}"

    def run(self, runner: Runner, study: Study | None = None, checkpoint: Checkpoint | None = None) -> Iterator[Study]:
        """Yield the study whenever it changes. Given an earlier `study`, run only what it lacks."""
        scored = [problem if problem.reference else problem.split(self.settings.seed) for problem in self.problems]
        study = study or self._first_study()
        yield study
        while len(study.surfaces) <= self.search.steps:
            fits = {
                (trial.number, index): (problem, self.settings_at(trial.values))
                for trial in study.pending
                for index, problem in enumerate(scored)
            }
            curves: dict[int, dict[int, Progress]] = {trial.number: {} for trial in study.pending}
            scores: dict[int, list[float]] = {trial.number: [] for trial in study.pending}
            for (number, index), event in run_all(runner, fits):
                if event is not None:
                    curves[number][index] = event.progress if isinstance(event, Result) else event
                    study = study.with_trial(
                        replace(study.trials[number], progress=_mean_curve(list(curves[number].values())))
                    )
                if not isinstance(event, Progress):
                    scores[number].append(math.nan if event is None else event.score)
                    if len(scores[number]) == len(scored):
                        study = study.tell(number, fmean(scores[number]))
                yield study
            study = study.ask(more=len(study.surfaces) < self.search.steps)
            yield study

    def _first_study(self) -> Study:
        first, second = (Axis(name, *bounds) for name, bounds in search_box(self.settings).items())
        has_reference = self.problems[0].reference is not None
        as_published = (self.settings.preset, self.settings.method) == ("paper", "mfvi")
        study = Study(
            (first, second),
            self.search.acquisition,
            PSNR if has_reference else HELD_OUT,
            as_published and has_reference,
        )
        spread = [(first.from_unit(x), second.from_unit(y)) for x, y in itertools.product((0.25, 0.7), (0.3, 0.75))]
        return study.with_points(_PAPER_POINTS if as_published else spread)


def _mean_curve(curves: list[Progress]) -> Progress:
    """Over the steps that every image has reported so far."""
    points = [dict(zip(curve.steps, curve.scores, strict=True)) for curve in curves]
    steps = tuple(step for step in points[0] if all(step in other for other in points))
    scores = tuple(fmean(each[step] for each in points) for step in steps)
    return Progress(curves[0].iterations, steps, scores, sum(curve.seconds for curve in curves))
