"""Operators whose data are a picture of the image: in its units, and on its grid or a coarser one."""

from dataclasses import replace

import numpy as np

from coldpost.caching import cached_property
from coldpost.images.image import Array, Image
from coldpost.images.reference import converted
from coldpost.images.saving.precision import Precision
from coldpost.noise.hints import Hints
from coldpost.noise.measurement import Measurement
from coldpost.noise.model import Noise, add_noise
from coldpost.noise.white_floor import hinted, noise_of_picture
from coldpost.operators.base import Operator, Shape, check_result_size
from coldpost.operators.solver.inversion import Inversion


class PictureInversion(Inversion):
    operator: "PictureOperator"

    def _measured(self, image: Image, known: Array) -> Measurement:
        screened = Measurement.of(image, self.noise)
        unscreened = (image.pixels - np.float64(screened.origin)) / screened.unit
        values = np.where(known & ~screened.valid, unscreened, screened.values).astype(np.float32)
        return replace(screened, values=values, valid=known, defects=screened.defects & known)

    @cached_property
    def padding(self) -> Array:
        return self.operator.padding(self.image)

    def on_grid(self, reference: Image) -> Image:
        self._check_size(reference)
        return converted(reference, self.canvas)

    def on_result(self, values: Array) -> Array:
        return enlarged(values, self.shape)


class PictureOperator(Operator):
    keeps_values = True
    inversion_type = PictureInversion

    def prepared(self, data: Image) -> tuple[Operator, Image]:
        check_result_size(self.image_shape(data.pixels.shape))
        return self, data

    def simulate(self, clean: Image, deviation: float) -> tuple[Image, Image]:
        return add_noise(clean, deviation), clean

    def noise_of(self, data: Image, hints: Hints) -> Noise:
        return hinted(noise_of_picture, data, hints)

    def padding(self, data: Image) -> Array:
        shape = self.image_shape(data.pixels.shape)
        return np.zeros(shape, bool) if data.padding is None else enlarged(data.padding, shape)

    def storage(self, data: Image) -> tuple[str, Precision]:
        return data.format, Precision.of([data])

    def canvas(self, data: Image, pixels: Array) -> Image:
        padding = self.padding(data)
        pixels = np.where(padding, enlarged(data.pixels, pixels.shape), pixels)
        extent = data.extent if pixels.shape == data.pixels.shape else data.covered
        return replace(data, pixels=pixels, padding=padding if padding.any() else None, extent=extent)


def enlarged(values: Array, shape: Shape) -> Array:
    """A picture's pixels, each repeated to fill the grid of its result."""
    return values.repeat(shape[0] // len(values), 0).repeat(shape[1] // values.shape[1], 1)
