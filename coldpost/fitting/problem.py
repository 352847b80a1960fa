"""An image to denoise or data to restore, their noise, and how an estimate of it is scored."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from coldpost.errors import ImageError, SettingsError
from coldpost.images.image import Array, Image, Region
from coldpost.images.reference import converted
from coldpost.physics.estimation import estimate_noise
from coldpost.physics.grids import as_data, in_own_units, simulate
from coldpost.physics.hints import Hints
from coldpost.physics.inversion import Inversion
from coldpost.physics.measurement import Measurement
from coldpost.physics.noise import Noise, add_noise
from coldpost.physics.noise_floor import noise_of_data
from coldpost.physics.operators import Operator
from coldpost.physics.screening import with_smear

PSNR = "PSNR (dB)"
HELD_OUT = "Held-out noise removed (%)"
HELD_OUT_DATA = "Held-out data, PSNR (dB)"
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
    operator: Operator | None = None
    """What made `image` from the picture that is sought. `reference` then lies on the result's grid."""

    def __post_init__(self) -> None:
        if self.operator is not None and self.region is not None:
            raise SettingsError("A region goes with denoising alone. To restore a part, crop the image first.")

    @classmethod
    def of(
        cls,
        image: Image,
        reference: Image | None = None,
        hints: Hints | None = None,
        operator: Operator | None = None,
        noise: Noise | None = None,
    ) -> "Problem":
        """Its `noise` is estimated, unless that has been done."""
        hints = hints or Hints()
        if hints.repeat is not None:
            hints = replace(hints, repeat=converted(hints.repeat, image, role="repeat exposure"))
        if hints.flat is not None:
            image.cropped(hints.flat)  # refuses a region that is too small or lies outside
        if operator is None:
            image = with_smear(image)
            return cls(
                image, noise or estimate_noise(image, hints), reference and converted(reference, image), hints=hints
            )
        image = as_data(image, operator)
        problem = cls(image, noise or noise_of_data(image, operator, hints), hints=hints, operator=operator)
        return replace(problem, reference=reference and problem.inversion.on_grid(reference))

    @classmethod
    def simulated(
        cls, clean: Image, deviation: float, hints: Hints | None = None, operator: Operator | None = None
    ) -> "Problem":
        clean = replace(clean, unshrunk=None)  # all that it holds is picture
        image, clean = (
            (add_noise(clean, deviation), clean) if operator is None else simulate(clean, operator, deviation)
        )
        return cls.of(image, clean, hints, operator)

    def reestimated(self) -> "Problem":
        """With today's estimate of its noise."""
        return replace(self, noise=_noise_of(self.image, self.hints, self.operator))

    @property
    def restores(self) -> bool:
        return self.operator is not None

    @property
    def cropped(self) -> "Problem":
        """Its region alone. Caching itself would keep it in memory until the garbage collector ran."""
        return self if self.region is None else self._part

    @cached_property
    def _part(self) -> "Problem":
        assert self.region is not None
        image, noise = self.image.cropped(self.region), self.noise.cropped(self.region, self.image.pixels.shape)
        return Problem(image, noise, self.reference and self.reference.cropped(self.region))

    @cached_property
    def measurement(self) -> Measurement:
        """All that a fit sees."""
        return Measurement.of(self.image, self.noise) if self.operator is None else self.inversion.data

    @cached_property
    def inversion(self) -> Inversion:
        """The same with the operator. Of `held_out`, it learns only which data are not its own."""
        assert self.operator is not None
        withheld = None if self.held_out is None else np.isfinite(self.held_out)
        return Inversion.of(self.image, self.noise, self.operator, withheld)

    def describe_noise(self) -> str:
        return self.noise.describe(in_own_units(self.image, self.operator))

    @property
    def canvas(self) -> Image:
        """An image on the result's grid: the classical answer, or for denoising the input itself."""
        return self.image if self.operator is None else self.inversion.canvas

    @property
    def shape(self) -> tuple[int, ...]:
        """The result's."""
        shape = self.cropped.image.pixels.shape
        return shape if self.operator is None else self.operator.image_shape(shape)

    def split(self, seed: int) -> "Problem":
        """Stand in for a missing reference: y + αn to train on, and y − n/α to score against.

        n is drawn like the image's noise, correlation included. The two copies' noises are then
        uncorrelated, so fitting the first one's noise earns nothing on the second.
        With an operator, some of the data are held out instead, and the rest of `held_out` is NaN.
        """
        if self.operator is not None:
            held = self.operator.held_out(self.measurement.counted, np.random.default_rng([seed, 0x5EED]))
            return replace(self, reference=None, held_out=np.where(held, self.image.pixels, np.nan))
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
        return RESIDUAL if self.reference is None and self.held_out is None else self.goal_name

    @property
    def goal_name(self) -> str:
        """The score that a search raises."""
        return PSNR if self.reference is not None else HELD_OUT if self.operator is None else HELD_OUT_DATA

    def score(self, estimate: Array) -> float:
        """What `score_name` says. `RESIDUAL` is a check, near 1 when all is well, not a goal."""
        if (reference := self.reference) is not None:
            where = self.compared
            return psnr(estimate[where].clip(*reference.limits), reference.pixels[where], reference.span)
        if self.operator is not None:
            return self._data_score(estimate)
        where, variance = self._scored

        def mean_square(one: Array, other: Array) -> float:
            return float(np.mean(np.square(one[where] - other[where]), dtype=float) / variance)

        if self.held_out is None:
            return mean_square(estimate, self.image.pixels) ** 0.5
        return 100 * (mean_square(self.image.pixels, self.held_out) - mean_square(estimate, self.held_out))

    def _data_score(self, estimate: Array) -> float:
        inversion = self.inversion
        if self.held_out is None:
            return inversion.misfit(inversion.working(estimate))
        held, predicted = np.isfinite(self.held_out), inversion.predicted(inversion.working(estimate))
        return psnr(inversion.data.stored(predicted[held]), self.held_out[held], self.image.span)

    def warnings(self, score: float) -> tuple[str, ...]:
        """What speaks against `score` itself."""
        if self.reference is not None:
            return tuple(notice for notice in self.reference.notices if "and the image differ" in notice)
        if self.held_out is None or self.operator is not None:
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
        where = np.isfinite(self.canvas.pixels)
        if self.operator is None:
            where &= ~(self.measurement.defects | self.measurement.smeared)
        return where if self.reference.padding is None else where & ~self.reference.padding

    @cached_property
    def _scored(self) -> tuple[Array, float]:
        """The pixels to score without a reference, and their noise's variance."""
        measurement = self.measurement
        where = measurement.counted & ~measurement.smeared
        if self.held_out is not None:
            where = where & (self.held_out != self.image.pixels)
        if not where.any():
            raise ImageError(f"{self.image.name} has no measured pixels here: all are padding or NaN.")
        deviations = self.noise.total_map(measurement.stored(measurement.blurred()))
        variance = np.mean(np.square(deviations[where], dtype=float))
        return where, float(variance)


def _noise_of(image: Image, hints: Hints, operator: Operator | None) -> Noise:
    return estimate_noise(image, hints) if operator is None else noise_of_data(image, operator, hints)


def psnr(estimate: Array, clean: Array, data_range: float) -> float:
    """10 log₁₀(range² / mean squared error), in dB, and at most 200."""
    error = np.mean(np.square(np.subtract(estimate, clean, dtype=np.float64) / data_range))
    return float(-10 * np.log10(max(float(error), 1e-20)))
