"""The one stage that makes `std`, the expected error against the clean image, from any recipe's prediction."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from coldpost.fitting.recipes.base import Prediction
from coldpost.images.image import Array
from coldpost.networks.priors import Network, Prior
from coldpost.operators.solver.gaps import gap_error
from coldpost.operators.solver.inversion import Inversion

_NARROW_TO_WIDE = 10, 30  # pixels: a gap's greatest depth


class Calibration(NamedTuple):
    """Factors for 90% coverage, as `python -m benchmarks.calibration` fits them."""

    shrinkage: float = 1.11
    """On the variance's root under the prior of that name."""
    gap_narrow: float = 1.32
    """The least error in a gap, over `gap_error`."""
    gap_wide: float = 2.68
    """The same in a wide gap, into which whole structures fit."""
    wedge_open: float = 1.0
    """On the roots of `Inversion.unseen`, like the next."""
    wedge_drawn: float = 0.73


FITTED = Calibration()


def expected_error(
    prediction: Prediction, inversion: Inversion, prior: Prior[Network], factors: Calibration = FITTED
) -> Array:
    """(rows, columns), in working units: std² = the variance over the weights + the variance given the weights.

    That is the law of total variance. A missing wedge adds the variance in the operator's null space.
    The data then set two floors, as a network can be sure of what they leave open:
    a residual that is not of the noise's size, unless the prior has learnt its own error, and the detail around a gap.
    """
    scale = factors.shrinkage**2 if prior.name == "shrinkage" else 1
    conditional, data, operator = scale * prediction.conditional, inversion.data, inversion.operator
    if not (prior.learnt or operator.restores):
        conditional = np.maximum(conditional, data.least_error(prediction.mean) ** 2)
    if unseen := inversion.unseen(prediction.mean):
        conditional = conditional + np.tensordot(np.square([factors.wedge_open, factors.wedge_drawn]), unseen, 1)
    std = np.sqrt(conditional + scale * prediction.epistemic, dtype=np.float32)
    if not operator.restores:
        return std
    std, depth = np.minimum(std, inversion.most_error), inversion.gap_depth
    if not depth.any():
        return std
    widest = ndimage.maximum_filter(depth, 2 * _NARROW_TO_WIDE[1] + 1)
    factor = np.interp(widest, _NARROW_TO_WIDE, (factors.gap_narrow, factors.gap_wide))
    return np.maximum(std, factor * gap_error(prediction.mean, depth), dtype=np.float32)
