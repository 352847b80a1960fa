"""How far a mean or a profile may be from the clean image's. All is in stored values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from coldpost.fitting.result import Result
from coldpost.images.image import Array, Region
from coldpost.noise.model import Noise
from coldpost.noise.spectrum import kernel_of

NINETY_FIVE = 1.96  # standard deviations
_BATCH = 8
_SAMPLES = 24, 200  # the fewest and the most; a deviation from n is good to 1/√(2n)
_SAMPLED_PIXELS = 1_500_000


def input_error(noise: Noise, picture: Array, weights: Array) -> float:
    """The standard deviation of Σ weights · input, for `noise` at the brightness of `picture`."""
    used = weights != 0
    box = np.ix_(*(np.arange(indices.min(), indices.max() + 1) for indices in np.nonzero(used)))
    scaled = np.where(used, weights * noise.deviation_map(picture), 0)[box]
    variance = np.sum(scaled * scipy.signal.fftconvolve(scaled, kernel_of(noise.power), "same"))
    for axis, deviation in zip((1, 0), noise.stripes, strict=True):
        variance += deviation**2 * np.sum(weights.sum(axis) ** 2)
    return float(np.sqrt(max(variance, 0)))


def result_error(result: Result, box: Region, statistic: Callable[[Array], Array]) -> Array:
    """The standard deviation of a statistic over `Result.samples`. It is given each sample's part `box`."""
    maps = {name: getattr(result, name)[box.slices] for name in ("mean", "std", "epistemic", "aleatoric")}
    part = replace(result, noise=result.noise.cropped(box, result.mean.shape), **maps)
    count = int(np.clip(_SAMPLED_PIXELS // part.mean.size, *_SAMPLES))
    values = [statistic(sample) for seed in range(count // _BATCH) for sample in part.samples(_BATCH, seed)]
    return np.asarray(np.std(values, axis=0, ddof=1, dtype=float))
