"""An image to denoise, its noise, and how an estimate of it is scored."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from coldpost.errors import ImageError
from coldpost.images.image import Array, Image, Region
from coldpost.images.reference import converted
from coldpost.physics.estimation import estimate_noise
from coldpost.physics.hints import Hints
from coldpost.physics.measurement import Measurement
from coldpost.physics.noise import Noise, add_noise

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
    lends: bool = False
    """Whether the finished result is to carry `draws`, for the other slices of a series."""
    draws: Array | None = None
    """Another slice's `Result.draws`, which are applied in place of a fit."""

    @classmethod
    def of(cls, image: Image, reference: Image | None = None, hints: Hints | None = None) -> "Problem":
        hints = hints or Hints()
        if hints.repeat is not None:
            hints = replace(hints, repeat=converted(hints.repeat, image, role="repeat exposure"))
        if hints.flat is not None:
            image.cropped(hints.flat)  # refuses a region that is too small or lies outside
        return cls(image, estimate_noise(image, hints), reference and converted(reference, image), hints=hints)

    @classmethod
    def simulated(cls, clean: Image, deviation: float, hints: Hints | None = None) -> "Problem":
        return cls.of(add_noise(clean, deviation), clean, hints)

    @cached_property
    def cropped(self) -> "Problem":
        """Its region alone."""
        if self.region is None:
            return self
        image, noise = self.image.cropped(self.region), self.noise.cropped(self.region, self.image.pixels.shape)
        return Problem(image, noise, self.reference and self.reference.cropped(self.region))

    @cached_property
    def measurement(self) -> Measurement:
        """All that a fit sees."""
        return Measurement.of(self.image, self.noise)

    def split(self, seed: int) -> "Problem":
        """Stand in for a missing reference: y + αn to train on, and y − n/α to score against.

        n is drawn like the image's noise, correlation included. The two copies' noises are then
        uncorrelated, so fitting the first one's noise earns nothing on the second.
        """
        measurement = self.cropped.measurement
        image, noise = measurement.image, measurement.noise
        if measurement.bounds[0] == measurement.bounds[1]:
            raise ImageError(f"{image.name} is constant here, so there is nothing to tune on.")
        extra = noise.draw(measurement.stored(measurement.blurred()), np.random.default_rng([seed, 0x5EED]))
        extra *= measurement.counted & (measurement.clipped == 0)  # the others stay recognisable, and go unscored
        dtype = np.result_type(image.pixels, np.float32)
        return Problem(
            replace(image, pixels=(image.pixels + _SPLIT * extra).astype(dtype)),
            noise.scaled(float(np.hypot(1, _SPLIT))),
            held_out=(image.pixels - extra / _SPLIT).astype(dtype),
        )

    @property
    def score_name(self) -> str:
        return PSNR if self.reference is not None else RESIDUAL if self.held_out is None else HELD_OUT

    def score(self, estimate: Array) -> float:
        """What `score_name` says. `RESIDUAL` is a check, near 1 when all is well, not a goal."""
        if (reference := self.reference) is not None:
            where = self.compared
            return psnr(estimate[where].clip(*reference.limits), reference.pixels[where], reference.span)
        where, variance = self._scored

        def mean_square(one: Array, other: Array) -> float:
            return float(np.mean(np.square(one[where] - other[where]), dtype=float) / variance)

        if self.held_out is None:
            return mean_square(estimate, self.image.pixels) ** 0.5
        return 100 * (mean_square(self.image.pixels, self.held_out) - mean_square(estimate, self.held_out))

    def warnings(self, score: float) -> tuple[str, ...]:
        """What speaks against `score` itself."""
        if self.reference is not None:
            return tuple(notice for notice in self.reference.notices if "and the image differ" in notice)
        if self.held_out is None:
            return ()
        # Chance moves the score by about 500/√n points, for n independent pixels.
        independent = self._scored[0].sum() / np.mean(self.noise.power**2)
        if score <= 105 + 1500 / np.sqrt(independent):
            return ()
        return (
            f"The held-out score of {score:.0f}% is above the 100% that the clean image would get, so the noise is "
            "not as assumed, and these scores cannot rank settings.",
        )

    @cached_property
    def compared(self) -> Array:
        """Where both the image and the reference are picture, and no defect."""
        assert self.reference is not None
        where = np.isfinite(self.image.pixels) & ~self.measurement.defects
        return where if self.reference.padding is None else where & ~self.reference.padding

    @cached_property
    def _scored(self) -> tuple[Array, float]:
        """The pixels to score without a reference, and their noise's variance."""
        measurement = self.measurement
        where = measurement.counted
        if self.held_out is not None:
            where = where & (self.held_out != self.image.pixels)
        if not where.any():
            raise ImageError(f"{self.image.name} has no measured pixels here: all are padding or NaN.")
        deviations = self.noise.total_map(measurement.stored(measurement.blurred()))
        variance = np.mean(np.square(deviations[where], dtype=float))
        return where, float(variance)


def psnr(estimate: Array, clean: Array, data_range: float) -> float:
    """10 log₁₀(range² / mean squared error), in dB, and at most 200."""
    error = np.mean(np.square(np.subtract(estimate, clean, dtype=np.float64) / data_range))
    return float(-10 * np.log10(max(float(error), 1e-20)))
