"""How good an estimate and its uncertainty are. Arrays are of one shape, in one unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
import skimage
from numpy.typing import NDArray
from scipy import ndimage, special

Array = NDArray[Any]


def ssim(estimate: Array, clean: Array, data_range: float, valid: Array | None = None) -> float:
    """Structural similarity with an 11x11 Gaussian window (Wang et al. 2004), over wholly `valid` windows."""
    valid = np.ones(clean.shape, bool) if valid is None else valid
    pair = (np.where(valid, image, 0).astype(np.float64) for image in (estimate, clean))
    _, local = skimage.metrics.structural_similarity(
        *pair, data_range=data_range, gaussian_weights=True, use_sample_covariance=False, full=True
    )
    whole = ndimage.minimum_filter(valid, 11, mode="constant")
    return float(local[whole if whole.any() else valid].mean())


@dataclass(frozen=True)
class CalibrationDiagram:
    """The bins of a calibration diagram that hold any pixels."""

    variance: tuple[float, ...]
    squared_error: tuple[float, ...]
    share: tuple[float, ...]

    @property
    def uce(self) -> float:
        """Uncertainty calibration error: Σ share · |mean squared error − mean variance|."""
        return float(np.abs(np.subtract(self.squared_error, self.variance)) @ np.array(self.share))


def calibration(variance: Array, error: Array, bins: int = 15) -> CalibrationDiagram:
    """Predicted variance against squared error, in bins of equal width in variance."""
    variance, squared = variance.astype(np.float64).ravel(), error.astype(np.float64).ravel() ** 2
    membership = np.minimum((variance - variance.min()) / (np.ptp(variance) or 1) * bins, bins - 1).astype(int)
    counts = np.bincount(membership)
    used = counts > 0
    means = (tuple((np.bincount(membership, values)[used] / counts[used]).tolist()) for values in (variance, squared))
    return CalibrationDiagram(next(means), next(means), tuple((counts[used] / variance.size).tolist()))


def coverage(std: Array, error: Array) -> float:
    """The share of errors inside the central Gaussian interval of 90%."""
    return float(np.mean(np.abs(error) <= special.ndtri(0.95) * std))


def error_ranking(std: Array, error: Array) -> float:
    """Spearman's correlation of `std` with the absolute error. A constant map scores 0."""
    if np.ptp(std) == 0 or np.ptp(np.abs(error)) == 0:
        return 0.0
    return float(scipy.stats.spearmanr(std.ravel(), np.abs(error).ravel()).statistic)
