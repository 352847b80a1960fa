"""Denoising: the data are the image itself, and noise."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from coldpost.caching import cached_property
from coldpost.deferred import torch
from coldpost.errors import ImageError, SettingsError
from coldpost.images.image import Array, Image
from coldpost.images.reference import converted
from coldpost.noise.estimation import estimate_noise
from coldpost.noise.hints import Hints
from coldpost.noise.measurement import Measurement
from coldpost.noise.model import Noise
from coldpost.noise.screening import with_smear
from coldpost.operators.base import Operator, Shape, Words
from coldpost.operators.picture import PictureInversion, PictureOperator
from coldpost.operators.solver.inversion import Inversion
from coldpost.operators.solver.least_squares import Map

_ALPHA = 0.5  # the training copy's noise is √(1 + α²), or 12%, stronger than the image's


class DirectInversion(PictureInversion):
    """Defects and constant areas are always left out, and the result lies on the input itself."""

    @cached_property
    def data(self) -> Measurement:
        return Measurement.of(self.image, self.noise)

    @cached_property
    def canvas(self) -> Image:
        return self.image

    def without_defects(self) -> Inversion:
        return self

    def on_grid(self, reference: Image) -> Image:
        return converted(reference, self.image)

    def split(self, rng: np.random.Generator) -> tuple[Image, Noise, Array]:
        """y + αn to train on, and y − n/α to score against.

        n is drawn like the image's noise, correlation included. The two copies' noises are then
        uncorrelated, so fitting the first one's noise earns nothing on the second.
        """
        measurement, image, noise = self.data, self.data.image, self.data.noise
        if measurement.bounds[0] == measurement.bounds[1]:
            raise ImageError(f"{image.name} is constant here, so there is nothing to tune on.")
        extra = noise.draw(measurement.stored(measurement.blurred()), rng)
        extra *= measurement.valid & (measurement.clipped == 0)  # the others stay recognisable, and go unscored
        dtype = np.result_type(image.pixels, np.float32)
        training = replace(image, pixels=(image.pixels + _ALPHA * extra).astype(dtype))
        return training, noise.scaled(float(np.hypot(1, _ALPHA))), (image.pixels - extra / _ALPHA).astype(dtype)


@dataclass(frozen=True)
class Identity(PictureOperator):
    """The operator of `denoise`. It takes an image of any size."""

    restores = False
    inversion_type = DirectInversion

    def image_shape(self, data: Shape) -> Shape:
        return data

    def on(self, shape: Shape, device: torch.device) -> Map:
        return torch.clone

    def prepared(self, data: Image) -> tuple[Operator, Image]:
        return self, with_smear(data)

    def noise_of(self, data: Image, hints: Hints) -> Noise:
        return estimate_noise(data, hints)

    def canvas(self, data: Image, pixels: Array) -> Image:
        return data

    @property
    def words(self) -> Words:
        return Words("", "Noisy input", "", "", "Denoised")


def as_operator(operator: object) -> Operator:
    """What a user gave as one. None is the identity."""
    if not isinstance(operator, Operator | None):
        raise SettingsError(
            f"The operator must be one of coldpost.operators, not a {type(operator).__name__}. "
            "A function of your own goes into operators.Linear(forward, shape)."
        )
    return operator or Identity()
