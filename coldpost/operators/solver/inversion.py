"""A measurement with the operator that it came through."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from scipy import ndimage

from coldpost.caching import cached_property
from coldpost.errors import ImageError
from coldpost.images.image import Array, Image
from coldpost.images.reference import converted
from coldpost.noise.filters import local_mean
from coldpost.noise.measurement import Measurement
from coldpost.noise.model import Noise
from coldpost.operators.base import CPU, Operator
from coldpost.operators.picture import enlarged
from coldpost.operators.solver.least_squares import adjoint_of
from coldpost.operators.solver.system import System


@dataclass(frozen=True, eq=False)
class Inversion:
    """All that a fit sees. `data` lies on the grid of `image`, and the result on one of `shape`, in working units."""

    image: Image
    noise: Noise
    operator: Operator
    held_out: Array | None = None
    """Of this, a fit learns only which data are not its own."""
    fills_defects: bool = False
    neighbours: dict[int, "Inversion"] = field(default_factory=dict, repr=False)

    @cached_property
    def data(self) -> Measurement:
        data = self.operator.measurement(self.image, self.noise, self.held_out)
        if not self.fills_defects:
            return data
        valid = data.valid & ~data.defects
        return replace(data, values=np.where(data.defects, local_mean(data.values, valid, 1), data.values), valid=valid)

    def without_defects(self) -> "Inversion":
        """A restoration would take them as measured. Denoising always leaves them out."""
        return replace(self, fills_defects=True) if self.operator.restores else self

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.operator.image_shape(self.image.pixels.shape)

    @cached_property
    def padding(self) -> Array:
        return self.operator.padding(self.image)

    @cached_property
    def support(self) -> Array:
        return self.operator.support(self.shape)

    @cached_property
    def classical(self) -> Array:
        return self.operator.classical(self.data.values, self.data.valid)

    @cached_property
    def canvas(self) -> Image:
        """An image on the result's grid: the classical answer, or for denoising the input itself."""
        if not self.operator.restores:
            return self.image
        canvas = self.operator.canvas(self.image, self.data.stored(self.classical))
        canvas.pixels.flags.writeable = False
        return canvas

    def on_grid(self, reference: Image) -> Image:
        """`reference` in the result's values. Data that are no picture can only be compared with its own data."""
        if self.operator.restores and reference.pixels.shape != self.shape:
            sizes = ("x".join(map(str, each)) for each in (reference.pixels.shape, self.shape))
            raise ImageError("The reference has {} pixels, but the result will have {}.".format(*sizes))
        if self.operator.keeps_values:
            return converted(reference, self.canvas)
        size = np.sqrt(np.mean((self.data.values / self.deviation)[self.data.valid] ** 2))
        if self.misfit(self.working(reference.pixels)) > 2 + size / 8:
            raise ImageError("The reference does not give these data: it has other units, or is turned or mirrored.")
        return reference

    def on_result(self, values: Array) -> Array:
        """A map on a picture's pixels, on the result's. Other data have nothing there, and give zeros."""
        return enlarged(values, self.shape) if self.operator.keeps_values else np.zeros(self.shape, np.float32)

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
        probe = np.random.default_rng(0).uniform(1, 2, self.data.values.shape) * self.data.valid
        back = adjoint_of(self.operator.on(self.shape, CPU), self.shape, CPU)
        touched = back(torch.tensor(probe, dtype=torch.float32)).numpy() != 0
        return (ndimage.distance_transform_edt(~touched) * (self.support & ~self.padding)).astype(np.float32)

    def system(self, device: torch.device, where: Array | None = None, slack: float = 1) -> System:
        """Of all the data that count, or of those `where`, as if their noise were `slack` times as large."""
        data = self.data
        parts = data.completed(data.blurred()), (data.valid if where is None else where) / (slack * self.deviation)
        values, weights = (torch.tensor(part, dtype=torch.float32, device=device) for part in parts)
        return System(self.operator.on(self.shape, device), self.shape, values, weights, data.noise.power)

    def predicted(self, estimate: Array) -> Array:
        """The noise-free data of `estimate`."""
        with torch.no_grad():
            return self.operator.on(self.shape, CPU)(torch.tensor(estimate, dtype=torch.float32)).numpy()

    def misfit(self, estimate: Array) -> float:
        """The root mean square of what `estimate` leaves unexplained, in deviations of the noise."""
        where = self.data.valid & (self.data.clipped == 0)
        residual = (self.data.values - self.predicted(estimate)) / self.deviation
        return float(np.sqrt(np.mean(np.square(residual[where]), dtype=float))) if where.any() else 0.0
