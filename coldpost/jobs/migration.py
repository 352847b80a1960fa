"""What runs of earlier formats left unsaid, filled in as they are opened."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from coldpost.evaluation.comparison import Entry, Table
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.images.display import Display
from coldpost.jobs.run import Run
from coldpost.networks.priors import PriorId
from coldpost.noise.hints import Hints
from coldpost.notices import Notice
from coldpost.tuning.study import Study

Outcome = TypeVar("Outcome")

_PHANTOMS = PriorId("phantoms", "6d96bb9c5e51a22a")
PRIORS = {
    "fast": _PHANTOMS,
    "best": _PHANTOMS,
    "paper": PriorId("hourglass", "b7773a46d82566ed"),
    "mini": PriorId("small-hourglass", "ccfb5de10d317538"),
}

_ESTIMATED_CORRELATIONS = {step / 100 for step in range(75)}
_UNCHECKED = Notice("unchecked", "An earlier version of coldpost made this result, and never checked it.")


def from_format_1(run: Run[Outcome]) -> Run[Outcome]:
    """Fill in its priors, and what the user said of the noise."""
    priors = [PRIORS[settings.preset] for _, settings in run.work.fits]
    # Under every preset, error bars came from the pre-trained network and held-out noise from its noise model.
    if run.record.kind != "tune" or run.work.problems[0].reference is None:
        priors.append(_PHANTOMS)
    work = run.work.on(tuple(replace(problem, hints=_typed_hints(problem)) for problem in run.work.problems))

    def filled(result: Result) -> Result:
        noisy = work.problems[0].cropped.image.pixels
        return replace(result, prior=PRIORS[result.settings.preset], noisy=noisy, warnings=(_UNCHECKED,))

    return replace(run, work=work, outcome=_each_result(run.outcome, filled), priors=tuple(dict.fromkeys(priors)))


def with_displays(run: Run[Outcome]) -> Run[Outcome]:
    """Fill in each result's `display`, which formats 1 and 2 lack."""

    def filled(result: Result) -> Result:
        canvas = result.operator.canvas(run.work.problems[0].cropped.image, result.mean)
        return replace(result, display=Display.of(canvas))

    return replace(run, outcome=_each_result(run.outcome, filled))


def _each_result(outcome: Any, change: Callable[[Result], Result]) -> Any:
    match outcome:
        case Result():
            return change(outcome)
        case Study() | Entry():
            return replace(outcome, result=_each_result(outcome.result, change))
        case Table():
            return replace(outcome, entries=tuple(_each_result(entry, change) for entry in outcome.entries))
    return outcome


def _typed_hints(problem: Problem) -> Hints:
    """A level of few digits was typed, as an estimate has sixteen. So was a correlation that no estimate gave."""
    noise, image = problem.noise, problem.image
    level = noise.deviations[0]
    is_short = any(float(f"{value:.7g}") == float(f"{value:.13g}") for value in (level, level * image.slope))
    is_typed = noise.levels == (0,) and is_short and level != 1e-4 * image.span  # the least that was ever estimated
    return Hints(
        level if is_typed else None, None if noise.correlation in _ESTIMATED_CORRELATIONS else noise.correlation
    )
