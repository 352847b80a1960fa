"""What an image's noise is like, and noise drawn to order."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage, optimize

from coldpost.images.image import Array, Image
from coldpost.settings import ADDED_NOISE, CORRELATION, NOISE_LEVEL

KERNEL_RADIUS = 3


@dataclass(frozen=True)
class Noise:
    """Gaussian noise whose variance is piecewise linear in the clean value, all in stored values.

    One knot is constant noise, and two are Poisson-Gaussian noise. More follow the tone curve that
    a device has applied. Beyond the outer knots the variance stays as it is there.
    """

    levels: tuple[float, ...]
    deviations: tuple[float, ...]
    """The standard deviation at each of `levels`."""
    correlation: float = 0.0
    """Between neighbouring pixels. The noise is modelled as white noise under a Gaussian filter."""
    floor: float | None = None
    """The value at which the image was clipped from below, if it was."""
    ceiling: float | None = None

    def deviation(self, clean: Array) -> Array:
        return np.sqrt(np.interp(clean, self.levels, np.square(self.deviations)))

    def typical(self, image: Image) -> float:
        """The root-mean-square deviation over the picture, in stored values."""
        sample = slice(None, None, max(1, min(image.pixels.shape) // 256))
        pixels = image.pixels[sample, sample]
        return float(np.sqrt(np.mean(self.deviation(pixels[measured(image)[sample, sample]]) ** 2)))

    def overridden(self, level: float | None, correlation: float | None) -> "Noise":
        """With a constant `level`, or a `correlation`, in place of its own."""
        noise = self
        if level is not None:
            noise = replace(noise, levels=(0.0,), deviations=(NOISE_LEVEL.check("noise_level", level),))
        if correlation is not None:
            noise = replace(noise, correlation=CORRELATION.check("noise_correlation", correlation))
        return noise

    @cached_property
    def kernel(self) -> Array:
        """The filter along each axis, (7,), with unit energy."""
        return correlation_kernel(self.correlation)

    def draw(self, clean: Array, rng: np.random.Generator) -> Array:
        """One realisation for the image `clean`, before any clipping."""
        field = rng.standard_normal(clean.shape)
        for axis in (0, 1):
            field = ndimage.convolve1d(field, self.kernel, axis, mode="wrap")
        return field * self.deviation(clean)


def correlation_kernel(correlation: float) -> Array:
    """The Gaussian filter of unit energy that gives white noise this correlation at lag 1."""

    def kernel(width: float) -> Array:
        taps = np.exp(-0.5 * (np.arange(-KERNEL_RADIUS, KERNEL_RADIUS + 1) / width) ** 2)
        return taps / np.linalg.norm(taps)

    if correlation < 1e-6:
        return np.eye(2 * KERNEL_RADIUS + 1)[KERNEL_RADIUS]
    return kernel(optimize.brentq(lambda width: kernel(width)[1:] @ kernel(width)[:-1] - correlation, 0.1, 9))


def measured(image: Image) -> Array:
    """True where a pixel carries noise: not padding, nor part of a constant 5x5 square."""
    pixels = image.pixels
    picture = np.ones(pixels.shape, bool) if image.padding is None else ~image.padding
    corner = pixels[:-1, :-1]
    constant = (corner == pixels[1:, :-1]) & (corner == pixels[:-1, 1:]) & (corner == pixels[1:, 1:])
    for _ in range(3):
        constant = constant[:-1, :-1] & constant[1:, :-1] & constant[:-1, 1:] & constant[1:, 1:]
    for _ in range(4):
        grown = np.pad(constant, 1)
        constant = grown[:-1, :-1] | grown[1:, :-1] | grown[:-1, 1:] | grown[1:, 1:]
    noisy = picture & ~constant
    return noisy if noisy.any() else np.ones(pixels.shape, bool)


def add_noise(clean: Image, deviation: float, seed: int = 1) -> Image:
    """The paper's noise: Gaussian, with `deviation` as a share of the range, then clipped."""
    deviation = ADDED_NOISE.check("add_noise", deviation) * clean.span
    noise = np.random.default_rng(seed).normal(0, deviation, clean.pixels.shape)
    pixels = (clean.pixels + noise).clip(*clean.limits)
    if clean.padding is not None:
        pixels[clean.padding] = clean.pixels[clean.padding]
    return replace(clean, pixels=pixels.astype(np.result_type(clean.pixels, np.float32)))
