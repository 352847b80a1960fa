"""A fit that goes on from another, under other hyperparameters. Its settings name every stage, for a repeat."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from coldpost.errors import SettingsError
from coldpost.fitting.presets import PRESETS, prior_of, resolve, search_box
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.networks.priors import LEARNT
from coldpost.operators import Operator
from coldpost.settings import Settings, Stage

if TYPE_CHECKING:
    from coldpost.fitting.posterior import Posterior

CONTINUATION = 0.1
"""A continuation's steps, as a share of a full fit's."""
_FEWEST = 3  # steps of a learnt prior's continuation, as it predicts once after each
_MOST_NAMED = 4  # stages; a DICOM description has little room


class Span(NamedTuple):
    settings: Settings
    end: int
    """The step, from the start of the run, after which it ends."""


def last_step(settings: Settings) -> int:
    """The step at which resolved settings end. A fit that was changed early still gets all of its steps."""
    iterations = settings.iterations or 1
    fewest = _FEWEST if PRESETS[settings.preset].prior.learnt and iterations >= 2 * _FEWEST else 1
    return max(iterations, settings.first_step + max(math.ceil(CONTINUATION * iterations), fewest))


def stages_of(settings: Settings) -> list[Span]:
    """Each stage of resolved settings as it was run, and last `settings` themselves."""
    spans = []
    for index, stage in enumerate(settings.earlier):
        then = resolve(Settings.of(vars(settings) | stage.values | {"earlier": settings.earlier[:index]}))
        if then.first_step + stage.steps > last_step(then):
            raise SettingsError(f"A stage of {stage.steps} steps is too long for {then.iterations} iterations.")
        spans.append(Span(then, then.first_step + stage.steps))
    return [*spans, Span(settings, last_step(settings))]


def hyperparameters(settings: Settings) -> dict[str, float]:
    return {name: getattr(settings, name) for name in search_box(settings)}


def history_of(result: Result) -> str:
    """Such as "400 steps with temperature 1e-06 and prior_scale 0.22, then 40 with ...", in ASCII for file headers."""
    parts = [
        f"{min(end, result.progress.step) - stage.first_step} {'' if stage.earlier else 'steps '}with "
        + " and ".join(f"{name} {value:g}" for name, value in hyperparameters(stage).items())
        for stage, end in stages_of(result.settings)
    ]
    if len(parts) > _MOST_NAMED:
        parts[1:-1] = [f"{len(parts) - 2} stages that its JSON file lists"]
    return ", then ".join(parts)


def check_continues(start: Result, problem: Problem, settings: Settings) -> None:
    """Raise a `SettingsError` unless the fit of `start` can go on with `problem` and the resolved `settings`."""
    free, problem = search_box(start.settings), problem.cropped
    for name in Settings.specs():
        if name not in free and (then := getattr(start.settings, name)) != getattr(settings, name):
            raise SettingsError(f"A fit that goes on keeps its {name}, {then}; leave out start for a new fit.")
    if start.noisy is None or not np.array_equal(start.noisy, problem.image.pixels, equal_nan=True):
        raise SettingsError("start is the result of another image; leave it out for a new fit.")
    if _described(start.operator) != _described(problem.operator) or start.noise != problem.noise:
        raise SettingsError("start was fitted with another noise or operator; leave it out for a new fit.")
    if (
        start.prior
        and start.prior != (asked := prior_of(problem, settings).id)
        and LEARNT in (start.prior.name, asked.name)
    ):
        raise SettingsError(
            "start was fitted under another prior; give the same one, or leave out start for a new fit."
        )
    if start.weights is None or start.is_predicted or start.prior != prior_of(problem, settings).id:
        raise SettingsError("start cannot go on: it is a slice of a series, or is from another version of coldpost.")


def _described(operator: Operator) -> object:
    return type(operator), operator.summary()


def continued(result: "Result | Posterior", values: dict[str, float]) -> Settings:
    """The settings of a fit that goes on from `result` with the hyperparameters `values`."""
    settings = result.settings
    steps = result.progress.step - settings.first_step
    earlier = (*settings.earlier, Stage(steps, hyperparameters(settings))) if steps else settings.earlier
    return Settings.of(vars(settings) | values | {"earlier": earlier})
