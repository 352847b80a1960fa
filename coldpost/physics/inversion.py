"""A measurement that came through an operator, as a recipe needs it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage

from coldpost.errors import ImageError
from coldpost.images.image import Array, Image
from coldpost.images.reference import converted
from coldpost.physics import sinograms
from coldpost.physics.filters import local_mean
from coldpost.physics.grids import canvas_of, padding_of
from coldpost.physics.linear import adjoint_of
from coldpost.physics.measurement import Measurement
from coldpost.physics.noise import Noise
from coldpost.physics.operators import Operator, Radon
from coldpost.physics.system import System

_CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class Inversion:
    """`data` lies on the measurement's grid and the result on one of `shape`. Both are in its working units."""

    data: Measurement
    operator: Operator
    padding: Array
    """The result's pixels that lie on a picture's padding."""

    @classmethod
    def of(cls, image: Image, noise: Noise, operator: Operator, withheld: Array | None = None) -> "Inversion":
        """Constant areas count here, as they say what lies between them, and so do defects, unless they are filled."""
        padding = padding_of(image, operator)
        if withheld is not None:
            image = replace(image, padding=withheld if image.padding is None else withheld | image.padding)
        known = np.ones(image.pixels.shape, bool) if image.padding is None else ~image.padding
        if operator.keeps_values:
            data = Measurement.of(image, noise)
            values = np.where(known & ~data.counted, (image.pixels - np.float64(data.origin)) / data.unit, data.values)
            return cls(
                replace(data, values=values.astype(np.float32), counted=known, defects=data.defects & known),
                operator,
                padding,
            )
        unit = noise.typical(image)
        values = np.where(known, image.pixels / np.float64(unit), 0).astype(np.float32)
        defects = sinograms.defects(values, known) if isinstance(operator, Radon) else np.zeros_like(known)
        return cls(Measurement(image, noise, 0.0, unit, values, known, defects, 0.0), operator, padding)

    def without_defects(self) -> "Inversion":
        data = self.data
        counted = data.counted & ~data.defects
        values = np.where(data.defects, local_mean(data.values, counted, 1), data.values)
        return replace(self, data=replace(data, values=values, counted=counted))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.operator.image_shape(self.data.values.shape)

    @cached_property
    def support(self) -> Array:
        return self.operator.support(self.shape)

    @cached_property
    def classical(self) -> Array:
        return self.operator.classical(self.data.values, self.data.counted)

    @cached_property
    def canvas(self) -> Image:
        """The classical answer as an image."""
        canvas = canvas_of(self.data.image, self.operator, self.data.stored(self.classical))
        canvas.pixels.flags.writeable = False
        return canvas

    def on_grid(self, reference: Image) -> Image:
        """`reference` in the result's values. Data that are no picture can only be compared with its own data."""
        if reference.pixels.shape != self.shape:
            sizes = ("x".join(map(str, each)) for each in (reference.pixels.shape, self.shape))
            raise ImageError("The reference has {} pixels, but the result will have {}.".format(*sizes))
        if self.operator.keeps_values:
            return converted(reference, self.canvas)
        size = np.sqrt(np.mean((self.data.values / self.deviation)[self.data.counted] ** 2))
        if self.misfit(self.working(reference.pixels)) > 2 + size / 8:
            raise ImageError("The reference does not give these data: it has other units, or is turned or mirrored.")
        return reference

    def working(self, stored: Array) -> Array:
        """An image on the result's grid, in working units. What is not picture takes the classical answer."""
        values = (stored - np.float64(self.data.origin)) / self.data.unit
        return np.where(np.isfinite(values) & ~self.padding, values, self.classical).astype(np.float32)

    @cached_property
    def deviation(self) -> Array:
        """Of the data's noise."""
        return self.data.deviation(self.data.blurred())

    @cached_property
    def gap_depth(self) -> Array:
        """Each pixel's distance from the nearest that the data touch. Padding is no gap."""
        probe = np.random.default_rng(0).uniform(1, 2, self.data.values.shape) * self.data.counted
        back = adjoint_of(self.operator.on(self.shape, _CPU), self.shape, _CPU)
        touched = back(torch.tensor(probe, dtype=torch.float32)).numpy() != 0
        return (ndimage.distance_transform_edt(~touched) * (self.support & ~self.padding)).astype(np.float32)

    def system(self, device: torch.device, where: Array | None = None) -> System:
        """Of all the data that count, or of those `where`."""
        data = self.data
        parts = data.completed(data.blurred()), (data.counted if where is None else where) / self.deviation
        values, weights = (torch.tensor(part, dtype=torch.float32, device=device) for part in parts)
        return System(self.operator.on(self.shape, device), self.shape, values, weights, data.noise.power)

    def predicted(self, estimate: Array) -> Array:
        """The noise-free data of `estimate`."""
        with torch.no_grad():
            return self.operator.on(self.shape, _CPU)(torch.tensor(estimate, dtype=torch.float32)).numpy()

    def misfit(self, estimate: Array) -> float:
        """The root mean square of what `estimate` leaves unexplained, in deviations of the noise."""
        where = self.data.counted & (self.data.clipped == 0)
        residual = (self.data.values - self.predicted(estimate)) / self.deviation
        return float(np.sqrt(np.mean(np.square(residual[where]), dtype=float))) if where.any() else 0.0
