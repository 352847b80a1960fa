"""Noise power spectra on one small grid, and noise that has them.

A spectrum is (SIDE, SIDE), with zero frequency in the middle and a mean of 1. SIDE is odd, so a
spectrum flips and turns exactly as its image does.
"""

import numpy as np
import scipy
from scipy import fft, ndimage

from coldpost.images.image import Array

SIDE = 33
RADIUS = SIDE // 2
DOWN, ACROSS = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1] / SIDE
"""Frequencies, in cycles a pixel."""
FREQUENCY = np.hypot(DOWN, ACROSS)


def correlation_of(spectrum: Array) -> float:
    """Between neighbouring pixels, averaged over the two axes."""
    return float(np.mean(spectrum * (np.cos(2 * np.pi * DOWN) + np.cos(2 * np.pi * ACROSS))) / 2)


def floor_of(spectrum: Array) -> float:
    """The largest share of the noise that can be white."""
    return float(spectrum[FREQUENCY > 0.56].mean())


def blurred_spectrum(correlation: float) -> Array:
    """Of white noise under the Gaussian filter that gives it this correlation."""

    def spectrum(width: float) -> Array:
        taps = np.exp(-0.5 * (np.arange(-RADIUS, RADIUS + 1) / width) ** 2)
        power = fft.fftshift(abs(fft.fft(taps)) ** 2) / (taps @ taps)
        return np.outer(power, power)

    if correlation < 1e-6:
        return np.ones((SIDE, SIDE))
    return spectrum(scipy.optimize.brentq(lambda width: correlation_of(spectrum(width)) - correlation, 0.1, 4))


def directional_filters(down: Array, across: Array, count: int) -> Array:
    """(count, *frequencies): the lobes of a steerable pyramid, which add up to 1."""
    lobes = np.cos(np.arctan2(down, across) - np.pi * np.arange(count)[:, None, None] / count) ** (2 * count - 2)
    return lobes / lobes.sum(0)


def at_fft_frequencies(spectrum: Array, shape: tuple[int, ...]) -> Array:
    """On the grid of `fft2` for an image of that shape."""
    rows, columns = (np.rint(fft.fftfreq(side) * SIDE).astype(int).clip(-RADIUS, RADIUS) + RADIUS for side in shape)
    return spectrum[np.ix_(rows, columns)]


def interpolated(spectrum: Array, shape: tuple[int, ...]) -> Array:
    """As `at_fft_frequencies`, but bilinear, to compare with a periodogram."""
    places = np.meshgrid(*(fft.fftfreq(side) * SIDE + RADIUS for side in shape), indexing="ij")
    return np.asarray(ndimage.map_coordinates(spectrum, places, order=1, mode="grid-wrap"))


def kernel_of(gain: Array) -> Array:
    """The filter, (SIDE, SIDE), with this gain at each frequency of the grid."""
    return fft.fftshift(fft.ifft2(fft.ifftshift(gain)).real)


def coloured_noise(spectrum: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Gaussian noise of variance 1."""
    white = rng.standard_normal(np.add(shape, 2 * RADIUS), np.float32)
    size = [fft.next_fast_len(side, real=True) for side in white.shape]
    gains = fft.rfft2(kernel_of(np.sqrt(spectrum)).astype(np.float32), size)
    return fft.irfft2(fft.rfft2(white, size) * gains, size)[2 * RADIUS : len(white), 2 * RADIUS : white.shape[1]]
