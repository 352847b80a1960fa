"""An image to denoise, its noise, and how an estimate of it is scored."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from coldpost.errors import ImageError
from coldpost.images.image import Array, Image, Region
from coldpost.physics.estimation import estimate_noise
from coldpost.physics.hints import Hints
from coldpost.physics.noise import Noise, add_noise, measured

PSNR = "PSNR (dB)"
HELD_OUT = "Held-out noise removed (%)"
RESIDUAL = "Removed ÷ noise level"

_SPLIT = 0.5  # α: the training copy's noise is √(1 + α²), or 12%, stronger than the image's


@dataclass(frozen=True, eq=False)
class Problem:
    """Training sees `image` and `noise` alone. `reference` and `held_out` only ever score."""

    image: Image
    noise: Noise
    reference: Image | None = None
    region: Region | None = None
    """The part to work on. The noise is that of the whole."""
    held_out: Array | None = None
    hints: Hints = field(default_factory=Hints)
    """What the user said of the noise. `noise` follows from it and `image`."""

    @classmethod
    def of(cls, image: Image, reference: Image | None = None, hints: Hints | None = None) -> "Problem":
        if reference is not None:
            _check_reference(image, reference)
        hints = hints or Hints()
        return cls(image, estimate_noise(image).overridden(hints.level, hints.correlation), reference, hints=hints)

    @classmethod
    def simulated(cls, clean: Image, deviation: float, hints: Hints | None = None) -> "Problem":
        return cls.of(add_noise(clean, deviation), clean, hints)

    def with_noise(self, level: float | None, correlation: float | None) -> "Problem":
        """With a level or a correlation in place of the estimated one."""
        if level is None and correlation is None:
            return self
        hints = replace(self.hints, level=level, correlation=correlation)
        return replace(self, noise=self.noise.overridden(level, correlation), hints=hints)

    @cached_property
    def cropped(self) -> "Problem":
        """Its region alone."""
        if self.region is None:
            return self
        return Problem(
            self.image.cropped(self.region), self.noise, self.reference and self.reference.cropped(self.region)
        )

    def split(self, seed: int) -> "Problem":
        """Stand in for a missing reference: y + αn to train on, and y − n/α to score against.

        n is drawn like the image's noise, correlation included. The two copies' noises are then
        uncorrelated, so fitting the first one's noise earns nothing on the second.
        """
        image, noise = self.cropped.image, self.noise
        extra = noise.draw(image.pixels, np.random.default_rng([seed, 0x5EED])) * measured(image)
        kept = np.isin(image.pixels, [end for end in (noise.floor, noise.ceiling) if end is not None])
        extra[kept] = 0  # clipped pixels stay recognisable, and go unscored
        dtype = np.result_type(image.pixels, np.float32)
        return Problem(
            replace(image, pixels=(image.pixels + _SPLIT * extra).astype(dtype)),
            replace(noise, deviations=tuple(float(sd * np.hypot(1, _SPLIT)) for sd in noise.deviations)),
            held_out=(image.pixels - extra / _SPLIT).astype(dtype),
        )

    @property
    def score_name(self) -> str:
        return PSNR if self.reference is not None else RESIDUAL if self.held_out is None else HELD_OUT

    def score(self, estimate: Array) -> float:
        """What `score_name` says. `RESIDUAL` is a check, near 1 when all is well, not a goal."""
        if (reference := self.reference) is not None:
            where = ... if reference.padding is None else ~reference.padding
            return psnr(estimate[where].clip(*reference.limits), reference.pixels[where], reference.span)
        where, pixels, variance = self._scored
        if self.held_out is None:
            return float(np.sqrt(np.mean(np.square(estimate[where] - pixels)) / variance))
        target = self.held_out[where]
        return float(100 * np.mean(np.square(pixels - target) - np.square(estimate[where] - target)) / variance)

    @cached_property
    def _scored(self) -> tuple[Array, Array, float]:
        where = measured(self.image)
        if self.held_out is not None:
            where &= self.held_out != self.image.pixels
        return where, self.image.pixels[where].astype(np.float64), self.noise.typical(self.image) ** 2


def psnr(estimate: Array, clean: Array, data_range: float) -> float:
    """10 log₁₀(range² / mean squared error), in dB, and at most 200."""
    error = np.mean(np.square(np.subtract(estimate, clean, dtype=np.float64) / data_range))
    return float(-10 * np.log10(max(float(error), 1e-20)))


def _check_reference(image: Image, reference: Image) -> None:
    if reference.pixels.shape != image.pixels.shape:
        sizes = ("x".join(map(str, each.pixels.shape)) for each in (reference, image))
        raise ImageError("The reference has {} pixels, but the image has {}.".format(*sizes))
    gap = abs(float(image.pixels.mean(dtype=np.float64) - reference.pixels.mean(dtype=np.float64)))
    if gap > min(image.span, reference.span) / 2 or reference.inverted != image.inverted:
        raise ImageError("The reference is not in the image's units: their brightness or polarity is far apart.")
