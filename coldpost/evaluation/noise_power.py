"""The noise power spectrum of a flat region, averaged over directions.

NPS(f) = Δx Δy ⟨|DFT(tile)|²⟩ / (pixels of a tile), so its integral over the plane is the variance.
"""

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from coldpost.images.image import Array
from coldpost.images.spacing import Spacing
from coldpost.noise.spectrum import interpolated

LEAST_SIDE = 16
_MOST_SIDE = 64


class Rings:
    """The tiles and the rings of frequency that suit a region of `shape`."""

    def __init__(self, shape: tuple[int, ...], spacing: Spacing) -> None:
        self._side = side = int(np.clip(min(shape) // 4 * 2, LEAST_SIDE, _MOST_SIDE))
        self._area, step = spacing.down * spacing.across, 1 / (side * max(spacing.down, spacing.across))
        radius = np.hypot(fft.fftfreq(side, spacing.down)[:, None], fft.fftfreq(side, spacing.across))
        self._ring = np.rint(radius / step).astype(int)
        self.frequencies = self._averaged(radius)
        """Each ring's frequency up to the Nyquist frequency, in cycles per unit of length."""

    def measured(self, values: Array) -> Array:
        """The noise power spectrum from half-overlapping Hann-windowed tiles, after removing a quadratic trend."""
        side, taper = self._side, scipy.signal.get_window("hann", self._side)
        window, tiles = np.outer(taper, taper), sliding_window_view(_detrended(values), (side, side))
        rows = tiles[:: side // 2, :: side // 2]
        power = np.mean([np.mean(abs(fft.fft2(row * window)) ** 2, axis=0) for row in rows], axis=0)
        return self._averaged(power) * self._area / np.sum(window**2)

    def assumed(self, spectrum: Array, variance: float) -> Array:
        """The noise power spectrum of this variance, with a `spectrum` on the grid of `noise.spectrum`."""
        return self._averaged(interpolated(spectrum, self._ring.shape)) * self._area * variance

    def peak(self, power: Array) -> float:
        return float(self.frequencies[power.argmax()])

    def mean(self, power: Array) -> float:
        """∫ f NPS(f) df / ∫ NPS(f) df, which chance moves less than it does the peak."""
        return float(self.frequencies @ power / power.sum())

    def _averaged(self, values: Array) -> Array:
        return np.asarray(ndimage.mean(values, self._ring, np.arange(1, self._side // 2 + 1)))


def _detrended(values: Array) -> Array:
    down, across = (np.linalg.qr(np.vander(np.linspace(-1, 1, side), 3, increasing=True))[0] for side in values.shape)
    coefficients = np.where(np.add.outer(range(3), range(3)) <= 2, down.T @ values @ across, 0)
    return np.asarray(values - down @ coefficients @ across.T)
