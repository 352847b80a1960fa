"""Whether what was removed from an image looks like the noise that was assumed."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from coldpost.images.image import Array
from coldpost.noise.measurement import Measurement
from coldpost.noise.spectrum import FREQUENCY
from coldpost.notices import Notice

_MOST_PIXELS = 400_000  # of a larger image, evenly spaced bands of rows are enough
_BAND = 128


class Finding(NamedTuple):
    code: str
    sentence: str
    error: float = 0.0
    """A further error that the error bars must allow for, in working units."""

    @property
    def warning(self) -> Notice:
        return Notice(self.code, self.sentence)


def check(measurement: Measurement, mean: Array, std: Array) -> list[Finding]:
    """What speaks against the estimate `mean` with the expected error `std`, both in working units."""
    rows = np.arange(len(mean)) // _BAND % -(-mean.size // _MOST_PIXELS) == 0
    deviation = measurement.deviation(mean)[rows]
    where = measurement.valid[rows] & (measurement.clipped[rows] == 0)
    if where.sum() < 200:
        return []
    residual = np.where(measurement.valid, measurement.completed(mean) - mean, 0)[rows] / deviation
    expected = 1 - np.minimum(std[rows] / deviation, 1) ** 2  # what is removed and what is left are uncorrelated
    findings = [
        _size(residual[where], float(expected[where].mean())),
        _pattern(residual) or _anatomy(residual, where, measurement.noise.power),
    ]
    return [finding for finding in findings if finding]


def _size(residual: Array, expected_variance: float) -> Finding | None:
    removed = float(np.sqrt(np.mean(np.minimum(residual**2, 36))))
    if removed > 1.15:
        return Finding(
            "removed-too-much",
            f"What was removed is {removed:.1f} times as large as the assumed noise, so detail was removed with it.",
            np.sqrt(removed**2 - 1),
        )
    if removed < 0.75 * np.sqrt(expected_variance):
        return Finding(
            "removed-too-little",
            f"What was removed is only {removed:.2f} of the assumed noise: either the noise level is too high and "
            "detail was lost, or noise was kept.",
            (1 - removed) / 2,
        )
    return None


def _pattern(residual: Array) -> Finding | None:
    """Noise spreads over the spectrum. A grid or a bar pattern stands out of its neighbourhood there."""
    power = abs(fft.rfft2(residual * np.outer(*map(np.hanning, residual.shape)))) ** 2
    around = np.exp(ndimage.uniform_filter(np.log(power + 1e-6 * power.mean() + 1e-30), 15))
    share = power[power > 50 * around].sum() / (power.sum() + 1e-30)
    if share < 0.15:
        return None
    return Finding(
        "removed-pattern",
        f"{share:.0%} of what was removed is a regular pattern, which may belong to the object. Look at the residual.",
        float(np.sqrt(share * np.mean(residual**2))),
    )


def _anatomy(residual: Array, where: Array, spectrum: Array) -> Finding | None:
    """Blurred, a residual of noise stays Gaussian and no larger than the noise would be. Edges and spots do not."""
    for width in (1.5, 4):
        limit = 5 * np.sqrt(np.mean(np.maximum(spectrum, 0.3) * np.exp(-((2 * np.pi * width * FREQUENCY) ** 2))))
        share = np.mean(abs(ndimage.gaussian_filter(residual, width, mode="constant")[where]) > limit)
        if share > max(0.002, 12 / where.sum()):
            return Finding(
                "removed-structure",
                f"What was removed shows structure in {share:.1%} of the image, so anatomy may have been weakened. "
                "Look at the residual.",
            )
    return None
