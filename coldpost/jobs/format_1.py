"""What runs of format 1 left unsaid: their prior, the defaults of their day, and what the user said of the noise."""

from dataclasses import replace
from typing import Any, TypeVar

from coldpost.evaluation.comparison import Table
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.jobs.identity import describe
from coldpost.jobs.run import Run
from coldpost.jobs.work import Work
from coldpost.networks.priors import PriorId
from coldpost.physics.hints import Hints
from coldpost.settings import Settings

Outcome = TypeVar("Outcome")

_PHANTOMS = PriorId("phantoms", "6d96bb9c5e51a22a")
PRIORS = {
    "fast": _PHANTOMS,
    "best": _PHANTOMS,
    "paper": PriorId("hourglass", "b7773a46d82566ed"),
    "mini": PriorId("small-hourglass", "ccfb5de10d317538"),
}

_ITERATIONS = {"fast": 150, "best": 600, "paper": 50_000, "mini": 2_000}
_PAPER: dict[str, dict[str, Any]] = {
    "mfvi": {"objective": "published", "temperature": 6e-7, "prior_scale": 1.5e-2},
    "sgld": {"step_noise": 2.0, "weight_decay": 1e-8},
    "mc-dropout": {"dropout": 0.2, "weight_decay": 1e-4},
    "dip": {},
}
_ADAPTATION = _PAPER | {
    "mfvi": {"objective": "full", "temperature": 1e-8, "prior_scale": 0.3},
    "sgld": {"step_noise": 0.3, "weight_decay": 10.0},
    "mc-dropout": {"dropout": 0.002, "weight_decay": 10.0},
}
_MINI = _PAPER | {"mfvi": {"objective": "full", "temperature": 2.5e-5, "prior_scale": 1.0}}
_DEFAULTS: dict[str, Any] = {"fast": _ADAPTATION, "best": _ADAPTATION, "paper": _PAPER, "mini": _MINI}
_ESTIMATED_CORRELATIONS = {step / 100 for step in range(75)}


def resolved(settings: Settings) -> Settings:
    """`settings` as format 1 would have stored them: with the defaults of its day."""
    if settings.preset not in _DEFAULTS:
        return settings
    defaults = _DEFAULTS[settings.preset][settings.method] | {"iterations": _ITERATIONS[settings.preset]}
    unread: dict[str, Any] = dict.fromkeys(name for method in _PAPER.values() for name in method)
    return replace(settings, **unread | {name: getattr(settings, name) or value for name, value in defaults.items()})


_UNCHECKED = "An earlier version of coldpost made this result, and never checked it."


def completed(run: Run[Outcome]) -> Run[Outcome]:
    """With the fields that format 2 added."""
    priors = [PRIORS[settings.preset] for _, settings in run.work.fits]
    # Under every preset, error bars came from the pre-trained network and held-out noise from its noise model.
    if run.record.kind != "tune" or run.work.problems[0].reference is None:
        priors.append(_PHANTOMS)
    work = run.work.on(tuple(replace(problem, hints=typed_hints(problem)) for problem in run.work.problems))

    def filled(outcome: Any) -> Any:
        match outcome:
            case Result():
                noisy = work.problems[0].cropped.image.pixels
                return replace(outcome, prior=PRIORS[outcome.settings.preset], noisy=noisy, warnings=(_UNCHECKED,))
            case Table():
                entries = (replace(entry, result=filled(entry.result)) for entry in outcome.entries)
                return replace(outcome, entries=tuple(entries))
        return outcome

    return replace(run, work=work, outcome=filled(run.outcome), priors=tuple(dict.fromkeys(priors)))


def answers(stored: Work[Any], asked: Work[Any]) -> bool:
    """Whether the command behind `asked` would have left `stored`."""
    return (
        (stored.kind, len(stored.problems)) == (asked.kind, len(asked.problems))
        and _described(stored.request) == _described(asked.request)
        and all(map(_is_same_problem, stored.problems, asked.problems))
    )


def _described(request: tuple[object, ...]) -> Any:
    return describe([resolved(part) if isinstance(part, Settings) else part for part in request])


def _is_same_problem(stored: Problem, asked: Problem) -> bool:
    hints, noise = asked.hints, stored.noise
    level = noise.deviations[0] if hints.level is not None and noise.levels == (0,) else stored.hints.level
    correlation = stored.hints.correlation if hints.correlation is None else noise.correlation
    return bool(describe(replace(stored, hints=Hints(level, correlation))) == describe(asked))


def typed_hints(problem: Problem) -> Hints:
    """A level of few digits was typed, as an estimate has sixteen. So was a correlation that no estimate gave."""
    noise, image = problem.noise, problem.image
    level = noise.deviations[0]
    is_short = any(float(f"{value:.7g}") == float(f"{value:.13g}") for value in (level, level * image.slope))
    is_typed = noise.levels == (0,) and is_short and level != 1e-4 * image.span  # the least that was ever estimated
    return Hints(
        level if is_typed else None, None if noise.correlation in _ESTIMATED_CORRELATIONS else noise.correlation
    )
