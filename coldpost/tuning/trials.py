"""A search's trials as fits. A short trial goes on from one of two shared fits; a full one starts afresh."""

import math
from collections.abc import Generator
from dataclasses import replace
from statistics import fmean

from coldpost.fitting.batch import other_seed, run_all
from coldpost.fitting.posterior import Posterior
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Progress, Result
from coldpost.fitting.runner import Fit, Runner
from coldpost.fitting.stages import continued
from coldpost.settings import Settings
from coldpost.tuning.study import Study, Trial

Studies = Generator[Study, None, Study]
"""Yields the study whenever it changes, and returns the last."""


class TrialRunner:
    """A trial's score is its mean over `problems`. With `shows`, a fit of the first is a picture for the user.

    A short trial goes on from the nearest shared fit, or with `only_warms` from the lowest on the first axis.
    """

    def __init__(
        self, runner: Runner, problems: list[Problem], settings: Settings, shows: bool, only_warms: bool = False
    ) -> None:
        self._runner, self._problems, self._settings, self._shows = runner, problems, settings, shows
        self._only_warms = only_warms
        self._shared: dict[int, dict[int, Result]] = {}

    def share(self, study: Study) -> Studies:
        """Run the trials that others go on from. A search that was interrupted runs them again."""
        return (yield from self.run(study, [trial for trial in study.trials if trial.is_shared]))

    def run(self, study: Study, trials: list[Trial], picture: Fit | None = None) -> Studies:
        """`picture` runs beside them, and becomes the study's result."""
        trials = [self._placed(study, trial) for trial in trials]
        fits: dict[tuple[int, int] | None, Fit] = {None: picture} if picture else {}
        for place, trial in enumerate(trials):
            fits |= {(place, index): self._fit(trial, index) for index in range(len(self._problems))}
        curves: list[dict[int, Progress]] = [{} for _ in trials]
        results: list[dict[int, Result | None]] = [{} for _ in trials]
        for key, event in run_all(self._runner, fits):
            if key is None:
                study = replace(study, result=event) if isinstance(event, Result) else study
            else:
                place, index = key
                if event is not None:
                    curves[place][index] = event.progress if isinstance(event, Result) else event
                if not isinstance(event, Progress):
                    results[place][index] = event
                trial = replace(trials[place], progress=_mean_curve(list(curves[place].values())))
                is_done = len(results[place]) == len(self._problems)
                study = self._told(study, trial, results[place]) if is_done else study.with_trial(trial)
            yield study
        return study

    def _placed(self, study: Study, trial: Trial) -> Trial:
        """A short one with the shared trial that it goes on from, or as a full one if they all diverged."""
        if not trial.is_short:
            return trial
        here = study.position(trial.values)

        def cost(number: int) -> float:
            there = study.position(study.trials[number].values)
            return there[0] if self._only_warms else math.dist(here, there)

        parent = min(self._shared, key=cost, default=None)
        return replace(trial, is_short=parent is not None, parent=parent)

    def _fit(self, trial: Trial, index: int) -> Fit:
        problem = self._problems[index]
        if trial.parent is None:
            settings = Settings.of(vars(self._settings) | trial.values)
            return Fit(problem, other_seed(settings, trial.number + 1) if trial.role == "repeat" else settings)
        shared = self._shared[trial.parent][index]
        return Fit(problem, continued(shared, trial.values), origin=Posterior.of(shared))

    def _told(self, study: Study, trial: Trial, results: dict[int, Result | None]) -> Study:
        finished = {index: result for index, result in results.items() if result}
        if len(finished) < len(results):
            return study.with_trial(trial.scored(math.nan))
        scores = ((self._problems[index].cropped.score, result.score) for index, result in finished.items())
        warnings = tuple(warning for score, value in scores for warning in score.warnings(value))
        trial = replace(trial, warnings=warnings).scored(fmean(result.score for result in finished.values()))
        study = study.with_trial(trial)
        if trial.is_shared:
            self._shared[trial.number] = finished
        is_shown = self._shows and not trial.is_short and study.finished and trial is study.best_in_full
        return replace(study, result=finished[0]) if is_shown else study


def _mean_curve(curves: list[Progress]) -> Progress | None:
    """The images' mean curve, over the steps that all have reported so far."""
    if len(curves) < 2:
        return curves[0] if curves else None
    points = [dict(zip(curve.steps, curve.scores, strict=True)) for curve in curves]
    steps = tuple(step for step in points[0] if all(step in other for other in points))
    scores = tuple(fmean(each[step] for each in points) for step in steps)
    return Progress(curves[0].iterations, steps, scores, sum(curve.seconds for curve in curves))
