"""Operators whose data are a picture of the image: in its units, and on its grid or a coarser one."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from coldpost.images.image import Array, Image
from coldpost.noise.measurement import Measurement
from coldpost.noise.model import Noise, add_noise
from coldpost.noise.white_floor import noise_of_picture
from coldpost.operators.base import Operator, Shape, without


class PictureOperator(Operator):
    keeps_values: ClassVar[bool] = True

    def simulate(self, clean: Image, deviation: float) -> tuple[Image, Image]:
        return add_noise(clean, deviation), clean

    def unaided_noise(self, data: Image) -> Noise:
        return noise_of_picture(data)

    def measurement(self, data: Image, noise: Noise, held_out: Array | None) -> Measurement:
        data, known = without(data, held_out)
        screened = Measurement.of(data, noise)
        unscreened = (data.pixels - np.float64(screened.origin)) / screened.unit
        values = np.where(known & ~screened.valid, unscreened, screened.values).astype(np.float32)
        return replace(screened, values=values, valid=known, defects=screened.defects & known)

    def padding(self, data: Image) -> Array:
        shape = self.image_shape(data.pixels.shape)
        return np.zeros(shape, bool) if data.padding is None else enlarged(data.padding, shape)

    def format_of(self, data: Image) -> str:
        return data.format

    def canvas(self, data: Image, pixels: Array) -> Image:
        padding = self.padding(data)
        pixels = np.where(padding, enlarged(data.pixels, pixels.shape), pixels)
        extent = data.extent if pixels.shape == data.pixels.shape else data.covered
        return replace(data, pixels=pixels, padding=padding if padding.any() else None, extent=extent)


def enlarged(values: Array, shape: Shape) -> Array:
    """A picture's pixels, each repeated to fill the grid of its result."""
    return values.repeat(shape[0] // len(values), 0).repeat(shape[1] // values.shape[1], 1)
