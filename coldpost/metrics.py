"""How good an estimate and its uncertainty are. Arrays are of one shape, in one unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special, stats

Array = NDArray[Any]


def psnr(estimate: Array, clean: Array, data_range: float) -> float:
    """10 log₁₀(range² / mean squared error), in dB, and at most 200."""
    error = np.mean(np.square(np.subtract(estimate, clean, dtype=np.float64) / data_range))
    return float(-10 * np.log10(max(float(error), 1e-20)))


def ssim(estimate: Array, clean: Array, data_range: float) -> float:
    """Structural similarity with an 11x11 Gaussian window of 1.5 pixels (Wang et al. 2004)."""
    x, y = estimate.astype(np.float64) / data_range, clean.astype(np.float64) / data_range

    def local(values: Array) -> Array:
        return np.asarray(ndimage.gaussian_filter(values, 1.5, radius=5))[5:-5, 5:-5]

    products, squares = local(x) * local(y), local(x) ** 2 + local(y) ** 2
    luminance = (2 * products + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (local(x * y) - products) + 0.03**2) / (local(x * x + y * y) - squares + 0.03**2)
    return float(np.mean(luminance * structure))


@dataclass(frozen=True)
class Calibration:
    """The bins of a calibration diagram that hold any pixels."""

    variance: tuple[float, ...]
    squared_error: tuple[float, ...]
    share: tuple[float, ...]

    @property
    def uce(self) -> float:
        """Uncertainty calibration error: Σ share · |mean squared error − mean variance|."""
        return float(np.abs(np.subtract(self.squared_error, self.variance)) @ np.array(self.share))


def calibration(variance: Array, error: Array, bins: int = 15) -> Calibration:
    """Predicted variance against squared error, in bins of equal width in variance."""
    variance, squared = variance.astype(np.float64).ravel(), error.astype(np.float64).ravel() ** 2
    membership = np.minimum((variance - variance.min()) / (np.ptp(variance) or 1) * bins, bins - 1).astype(int)
    counts = np.bincount(membership)
    used = counts > 0
    means = (tuple((np.bincount(membership, values)[used] / counts[used]).tolist()) for values in (variance, squared))
    return Calibration(next(means), next(means), tuple((counts[used] / variance.size).tolist()))


def coverage(std: Array, error: Array, level: float = 0.9) -> float:
    """The share of errors inside the central Gaussian interval of this probability."""
    return float(np.mean(np.abs(error) <= special.ndtri((1 + level) / 2) * std))


def error_ranking(std: Array, error: Array) -> float:
    """Spearman's correlation of `std` with the absolute error. A constant map scores 0."""
    if np.ptp(std) == 0 or np.ptp(np.abs(error)) == 0:
        return 0.0
    return float(stats.spearmanr(std.ravel(), np.abs(error).ravel()).statistic)
