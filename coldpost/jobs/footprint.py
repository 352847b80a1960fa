"""How much room a run will take, in bytes."""

from collections.abc import Sized
from typing import Any

from coldpost.fitting.presets import prior_of
from coldpost.jobs.run import Run

_MAPS = 4  # of a result


def expected_size(run: Run[Any]) -> int:
    """Roughly what a run will take: its images, its setup, and one result."""
    problems = run.work.problems
    images = [image.pixels for each in problems for image in (each.image, each.reference, each.hints.repeat) if image]
    arrays = {id(array): array for array in (*images, *(run.setup.arrays.values() if run.setup else ()))}
    return sum(array.nbytes for array in arrays.values()) + results_size(run)


def results_size(run: Run[Any]) -> int:
    maps = (_MAPS + 1) * len(run.work) if isinstance(run.work, Sized) else _MAPS  # a series keeps its input too
    problem, settings = run.work.fits[0]
    weights = 2 * prior_of(problem, settings).network.layout.size  # a posterior's means and spreads
    return 4 * (maps * run.work.problems[0].cropped.image.pixels.size + weights)  # in float32
