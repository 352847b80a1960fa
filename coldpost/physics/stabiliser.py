"""A change of values under which the noise has variance 1 everywhere."""

import numpy as np

from coldpost.images.image import Array
from coldpost.physics.noise import Noise


class Stabiliser:
    """u = f(y) = ∫ dy / sd(y), which for Poisson noise is Anscombe's transform.

    A denoiser estimates E[f(y)], not f(x), so `invert` undoes x ↦ E[f(x + sd(x)·Z)].
    """

    def __init__(self, noise: Noise, low: float, high: float) -> None:
        margin = 16 * max(noise.deviations)
        knots = np.linspace(noise.levels[0], noise.levels[-1], 1024).clip(low, high)
        self._values = np.unique(np.concatenate([np.linspace(low - margin, high + margin, 256), knots]))
        deviations = noise.deviation(self._values)
        self._stable = np.append(0, np.cumsum(2 * np.diff(self._values) / (deviations[1:] + deviations[:-1])))
        self._stable -= self._stable[-1] / 2
        nodes, weights = np.polynomial.hermite_e.hermegauss(15)
        expected = np.interp(self._values[:, None] + deviations[:, None] * nodes, self._values, self._stable)
        inside = (self._values > low - margin / 2) & (self._values < high + margin / 2)
        self._expected = np.maximum.accumulate(np.where(inside, expected @ weights / weights.sum(), self._stable))

    def apply(self, values: Array | float) -> Array:
        return np.asarray(np.interp(values, self._values, self._stable), np.float32)

    def invert(self, stable: Array) -> Array:
        return np.asarray(np.interp(stable, self._expected, self._values))
