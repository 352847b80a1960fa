"""Denoising: the data are the image itself, and noise."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch

from coldpost.errors import ImageError, SettingsError
from coldpost.images.image import Array, Image
from coldpost.noise.estimation import estimate_noise
from coldpost.noise.hints import Hints
from coldpost.noise.measurement import Measurement
from coldpost.noise.model import Noise
from coldpost.noise.screening import with_smear
from coldpost.operators.base import Operator, Shape, Split
from coldpost.operators.picture import PictureOperator
from coldpost.operators.solver.least_squares import Map

_ALPHA = 0.5  # the training copy's noise is √(1 + α²), or 12%, stronger than the image's


@dataclass(frozen=True)
class Identity(PictureOperator):
    """The operator of `denoise`. It takes an image of any size, and leaves defects and constant areas out of a fit."""

    task: ClassVar[str] = ""
    label: ClassVar[str] = "Denoised"
    classical_name: ClassVar[str] = "Noisy input"
    restores: ClassVar[bool] = False

    def image_shape(self, data: Shape) -> Shape:
        return data

    def on(self, shape: Shape, device: torch.device) -> Map:
        return torch.clone

    def checked(self, data: Image) -> Image:
        return with_smear(data)

    def noise_of(self, data: Image, hints: Hints) -> Noise:
        return estimate_noise(data, hints)

    def measurement(self, data: Image, noise: Noise, held_out: Array | None) -> Measurement:
        return Measurement.of(data, noise)

    def split(self, measurement: Measurement, rng: np.random.Generator) -> Split:
        """y + αn to train on, and y − n/α to score against.

        n is drawn like the image's noise, correlation included. The two copies' noises are then
        uncorrelated, so fitting the first one's noise earns nothing on the second.
        """
        image, noise = measurement.image, measurement.noise
        if measurement.bounds[0] == measurement.bounds[1]:
            raise ImageError(f"{image.name} is constant here, so there is nothing to tune on.")
        extra = noise.draw(measurement.stored(measurement.blurred()), rng)
        extra *= measurement.valid & (measurement.clipped == 0)  # the others stay recognisable, and go unscored
        dtype = np.result_type(image.pixels, np.float32)
        return Split(
            replace(image, pixels=(image.pixels + _ALPHA * extra).astype(dtype)),
            noise.scaled(float(np.hypot(1, _ALPHA))),
            (image.pixels - extra / _ALPHA).astype(dtype),
        )

    def canvas(self, data: Image, pixels: Array) -> Image:
        return data

    @property
    def caution(self) -> str:
        return ""


def as_operator(operator: object) -> Operator:
    """What a user gave as one. None is the identity."""
    if not isinstance(operator, Operator | None):
        raise SettingsError(
            f"The operator must be one of coldpost.operators, not a {type(operator).__name__}. "
            "A function of your own goes into operators.Linear(forward, shape)."
        )
    return operator or Identity()
