"""How an estimate is scored. Estimates are (rows, columns), in stored values, on the result's grid."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from coldpost.caching import cached_property
from coldpost.errors import ImageError
from coldpost.images.image import Array, Image
from coldpost.images.reference import DISAGREEMENTS
from coldpost.images.saving.encoding import Encoding
from coldpost.notices import Notice
from coldpost.operators.solver.inversion import Inversion

PSNR = "PSNR (dB)"
HELD_OUT = "Held-out noise removed (%)"
HELD_OUT_DATA = "Held-out data, PSNR (dB)"
RESIDUAL = "Removed ÷ noise level"


def psnr(estimate: Array, clean: Array, data_range: float) -> float:
    """10 log₁₀(range² / mean squared error), in dB, and at most 200."""
    error = np.mean(np.square(np.subtract(estimate, clean, dtype=np.float64) / data_range))
    return float(-10 * np.log10(max(float(error), 1e-20)))


@dataclass(frozen=True, eq=False)
class Score(ABC):
    inversion: Inversion

    name: ClassVar[str]

    @abstractmethod
    def __call__(self, estimate: Array) -> float: ...

    def warnings(self, score: float) -> tuple[Notice, ...]:
        """What speaks against `score` itself."""
        return ()


@dataclass(frozen=True, eq=False)
class Psnr(Score):
    """The PSNR of the estimate as its file holds it."""

    reference: Image

    name: ClassVar[str] = PSNR

    def __call__(self, estimate: Array) -> float:
        reference, where = self.reference, self.where
        saved = self._encoding.read_back(estimate, self.inversion.canvas)
        return psnr(saved[where], reference.pixels[where], reference.span)

    @cached_property
    def _encoding(self) -> Encoding:
        return Encoding.of(self.inversion.canvas, self.inversion.operator.storage(self.inversion.image)[1])

    def warnings(self, score: float) -> tuple[Notice, ...]:
        return tuple(notice for notice in self.reference.notices if notice.code in DISAGREEMENTS)

    @cached_property
    def where(self) -> Array:
        """Both the image and the reference are picture, and no defect."""
        where = np.isfinite(self.inversion.canvas.pixels)
        if not self.inversion.operator.restores:
            where &= ~(self.inversion.data.defects | self.inversion.data.smeared)
        return where if self.reference.padding is None else where & ~self.reference.padding


class Residual(Score):
    """The root mean square of what was removed, over the noise's. It is a check, near 1 when all is well, no goal."""

    name: ClassVar[str] = RESIDUAL

    def __call__(self, estimate: Array) -> float:
        return self._mean_square(estimate, self.inversion.image.pixels) ** 0.5

    def _mean_square(self, one: Array, other: Array) -> float:
        return float(np.mean(np.square(one[self._where] - other[self._where]), dtype=float) / self._variance)

    @cached_property
    def _where(self) -> Array:
        data, image, held_out = self.inversion.data, self.inversion.image, self.inversion.held_out
        where = data.valid & ~data.smeared
        if held_out is not None:
            where &= held_out != image.pixels
        if not where.any():
            raise ImageError(f"{image.name} has no measured pixels here: all are padding or NaN.")
        return where

    @cached_property
    def _variance(self) -> float:
        data = self.inversion.data
        return float(np.mean(np.square(data.noise.total_map(data.stored(data.blurred()))[self._where], dtype=float)))


class HeldOutNoise(Residual):
    """The fall in squared error against the held-out copy, in percent of the noise's variance."""

    name: ClassVar[str] = HELD_OUT

    def __call__(self, estimate: Array) -> float:
        noisy, held_out = self.inversion.image.pixels, self.inversion.held_out
        assert held_out is not None
        return 100 * (self._mean_square(noisy, held_out) - self._mean_square(estimate, held_out))

    def warnings(self, score: float) -> tuple[Notice, ...]:
        # Chance moves the score by about 500/√n points, for n independent pixels.
        independent = self._where.sum() / np.mean(self.inversion.noise.power**2)
        if score <= 105 + 1500 / np.sqrt(independent):
            return ()
        return (
            Notice(
                "score-too-high",
                f"The held-out score of {score:.0f}% is above the 100% that the clean image would get, so the noise is "
                "not as assumed, and these scores cannot rank settings.",
            ),
        )


class Misfit(Score):
    """As `Residual`, for the data that a restoration would give."""

    name: ClassVar[str] = RESIDUAL

    def __call__(self, estimate: Array) -> float:
        return self.inversion.misfit(self.inversion.working(estimate))


class HeldOutData(Score):
    name: ClassVar[str] = HELD_OUT_DATA

    def __call__(self, estimate: Array) -> float:
        inversion = self.inversion
        assert inversion.held_out is not None
        held, predicted = np.isfinite(inversion.held_out), inversion.predicted(inversion.working(estimate))
        return psnr(inversion.data.stored(predicted[held]), inversion.held_out[held], inversion.image.span)


def score_of(inversion: Inversion, reference: Image | None) -> Score:
    """The PSNR if there is a reference, else the held-out score, else the size of the residual."""
    if reference is not None:
        return Psnr(inversion, reference)
    if inversion.held_out is not None:
        return goal_of(inversion, None)
    return Misfit(inversion) if inversion.operator.restores else Residual(inversion)


def goal_of(inversion: Inversion, reference: Image | None) -> Score:
    """The score that a search raises."""
    if reference is not None:
        return Psnr(inversion, reference)
    return HeldOutData(inversion) if inversion.operator.restores else HeldOutNoise(inversion)
