"""How much room a run will take, in bytes."""

from typing import Any

import numpy as np

from coldpost.fitting.presets import prior_of
from coldpost.images.image import Array
from coldpost.jobs import codec
from coldpost.jobs.run import Run
from coldpost.jobs.series_work import SeriesDenoising

_ERROR_MAPS = 3  # of a result, in float32
_MARK = 4096  # a slice's description


def expected_size(run: Run[Any]) -> int:
    """Roughly what a run will take: all that its work and its setup hold, such as an upload, and its result."""
    arrays: dict[str, Array] = {}
    codec.encode((run.work, run.setup), arrays)
    return sum(array.nbytes for array in arrays.values()) + results_size(run)


def results_size(run: Run[Any]) -> int:
    problem, settings = run.work.fits[0]
    weights = 2 * 4 * prior_of(problem, settings).network.layout.size  # a posterior's means and spreads
    pixels = run.work.problems[0].cropped.image.pixels
    mean = pixels.size * np.result_type(pixels, np.float32).itemsize
    maps = mean + _ERROR_MAPS * 4 * pixels.size
    if isinstance(run.work, SeriesDenoising):
        return weights + len(run.work) * (maps + mean + _MARK)  # it keeps its input too
    return weights + maps
