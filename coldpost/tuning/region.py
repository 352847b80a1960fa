"""The part of a large image that a search works on."""

import numpy as np
import scipy
import skimage

from coldpost.fitting.problem import Problem
from coldpost.images.image import Region
from coldpost.noise.filters import local_mean

_LARGEST_WHOLE = 512**2  # pixels
_SIDE, _CELL = 256, 16


def telling_region(problem: Problem) -> Region | None:
    """The square that is fullest of detail above the noise; None for a small image, or one that has its region.

    Settings differ little on a flat part. Each cell counts by the logarithm of its detail, so that anatomy
    throughout outweighs a few hard edges such as a collimator's or a label's.
    """
    if problem.restores or problem.region or problem.image.pixels.size <= _LARGEST_WHOLE:
        return None
    measurement = problem.measurement
    blurred, usable = measurement.blurred(), measurement.valid & (measurement.clipped == 0)
    detail = np.square((blurred - local_mean(blurred, usable, 6)) / measurement.deviation(blurred))
    reduced = skimage.measure.block_reduce
    cells = np.log1p(np.minimum(reduced(detail, _CELL, np.median), 1)) * reduced(usable, _CELL, np.mean)
    size = np.minimum(usable.shape, _SIDE)
    totals = scipy.signal.convolve(cells, np.ones(size // _CELL), "valid")
    corner = np.minimum(np.multiply(np.unravel_index(totals.argmax(), totals.shape), _CELL), usable.shape - size)
    return Region.of([*corner, *size])
