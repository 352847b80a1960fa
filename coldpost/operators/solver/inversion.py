"""A measurement with the operator that it came through."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import ndimage

from coldpost.caching import cached_property
from coldpost.deferred import torch
from coldpost.errors import ImageError
from coldpost.images.image import Array, Image
from coldpost.noise.filters import local_mean
from coldpost.noise.measurement import Measurement
from coldpost.noise.model import Noise
from coldpost.notices import Notice
from coldpost.operators.solver.least_squares import adjoint_of
from coldpost.operators.solver.system import System

if TYPE_CHECKING:
    from coldpost.operators.base import Operator


class Bias(NamedTuple):
    """An error that a result has although it fits its data."""

    error: Array
    """On the result's grid, in working units."""
    notice: Notice


@dataclass(frozen=True, eq=False)
class Inversion:
    """All that a fit sees. `data` lies on the grid of `image`, and the result on one of `shape`, in working units.

    This one suits any operator. Those of pictures and of scans know more, and stand beside their operators.
    """

    image: Image
    noise: Noise
    operator: Operator
    held_out: Array | None = None
    """Of this, a fit learns only which data are not its own."""
    fills_defects: bool = False
    neighbours: dict[int, Inversion] = field(default_factory=dict, repr=False)

    @cached_property
    def data(self) -> Measurement:
        image = self.image
        if self.held_out is not None:
            withheld = np.isfinite(self.held_out)
            image = replace(image, padding=withheld if image.padding is None else withheld | image.padding)
        data = self._measured(image, np.ones(image.pixels.shape, bool) if image.padding is None else ~image.padding)
        if not self.fills_defects:
            return data
        valid = data.valid & ~data.defects
        return replace(data, values=np.where(data.defects, local_mean(data.values, valid, 1), data.values), valid=valid)

    def _measured(self, image: Image, known: Array) -> Measurement:
        """Constant areas are valid, as they say what lies between them, and so are defects."""
        unit = self.noise.typical(image)
        values = np.where(known, image.pixels / np.float64(unit), 0).astype(np.float32)
        return Measurement(image, self.noise, 0.0, unit, values, known, np.zeros_like(known), 0.0)

    def without_defects(self) -> Inversion:
        return replace(self, fills_defects=True)

    def split(self, rng: np.random.Generator) -> tuple[Image, Noise, Array]:
        """For a search without a reference: data to fit, their noise, and data to score, NaN where there are none."""
        image, held = self.data.image, self.operator.held_out(self.data.valid, rng)
        return image, self.data.noise, np.where(held, image.pixels, np.nan)

    @property
    def shown(self) -> Image:
        """The data, with the units and polarity to display them in."""
        return self.image

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.operator.image_shape(self.image.pixels.shape)

    @cached_property
    def padding(self) -> Array:
        """The result's pixels that lie on a picture's padding."""
        return np.zeros(self.shape, bool)

    @cached_property
    def support(self) -> Array:
        return self.operator.support(self.shape)

    @cached_property
    def classical(self) -> Array:
        return self.operator.classical(self.data.values, self.data.valid)

    @cached_property
    def canvas(self) -> Image:
        """An image on the result's grid, which holds the classical answer."""
        canvas = self.operator.canvas(self.image, self.data.stored(self.classical))
        canvas.pixels.flags.writeable = False
        return canvas

    def on_grid(self, reference: Image) -> Image:
        """`reference` in the result's values. Data that are no picture can only be compared with its own data."""
        self._check_size(reference)
        size = np.sqrt(np.mean((self.data.values / self.deviation)[self.data.valid] ** 2))
        if self.misfit(self.working(reference.pixels)) > 2 + size / 8:
            raise ImageError("The reference does not give these data: it has other units, or is turned or mirrored.")
        return reference

    def _check_size(self, reference: Image) -> None:
        if reference.pixels.shape != self.shape:
            sizes = ("x".join(map(str, each)) for each in (reference.pixels.shape, self.shape))
            raise ImageError("The reference has {} pixels, but the result will have {}.".format(*sizes))

    def on_result(self, values: Array) -> Array:
        """A map on a picture's pixels, on the result's. Other data have nothing there, and give zeros."""
        return np.zeros(self.shape, np.float32)

    def working(self, stored: Array) -> Array:
        """An image on the result's grid, in working units. What is not picture takes the classical answer."""
        values = (stored - np.float64(self.data.origin)) / self.data.unit
        return np.where(np.isfinite(values) & ~self.padding, values, self.classical).astype(np.float32)

    @cached_property
    def deviation(self) -> Array:
        """Of the data's noise."""
        return self.data.deviation(self.data.blurred())

    @cached_property
    def completed(self) -> Array:
        """The data, with what was clipped or does not count replaced by its expectation given their blur."""
        return self.data.completed(self.data.blurred())

    @cached_property
    def gap_depth(self) -> Array:
        """Each pixel's distance from the nearest that the data touch. Padding is no gap."""
        probe = np.random.default_rng(0).uniform(1, 2, self.data.values.shape) * self.data.valid
        back = adjoint_of(self.operator.on(self.shape, torch.device("cpu")), self.shape, torch.device("cpu"))
        touched = back(torch.tensor(probe, dtype=torch.float32)).numpy() != 0
        return (ndimage.distance_transform_edt(~touched) * (self.support & ~self.padding)).astype(np.float32)

    @property
    def floor(self) -> float:
        """The least value that a guess may have."""
        return -np.inf

    @property
    def most_error(self) -> Array | float:
        """A bound on each pixel's error."""
        return np.inf

    def bias(self, estimate: Array) -> Bias | None:
        """That of `estimate`, if the data show that they are not linear in the image."""
        return None

    def unseen(self, estimate: Array) -> tuple[Array, Array] | None:
        """If whole directions go unmeasured: the variance of what could lie there, and of what `estimate` has."""
        return None

    def system(self, device: torch.device, where: Array | None = None, slack: float = 1) -> System:
        """Of all the data that count, or of those `where`, as if their noise were `slack` times as large."""
        data = self.data
        parts = self.completed, (data.valid if where is None else where) / (slack * self.deviation)
        values, weights = (torch.tensor(part, dtype=torch.float32, device=device) for part in parts)
        return System(self.operator.on(self.shape, device), self.shape, values, weights, data.noise.power)

    def predicted(self, estimate: Array) -> Array:
        """The noise-free data of `estimate`."""
        image = torch.tensor(estimate, dtype=torch.float32)
        with torch.no_grad():
            return self.operator.on(self.shape, image.device)(image).numpy()

    def misfit(self, estimate: Array) -> float:
        """The root mean square of what `estimate` leaves unexplained, in deviations of the noise."""
        where = self.data.valid & (self.data.clipped == 0)
        residual = (self.data.values - self.predicted(estimate)) / self.deviation
        return float(np.sqrt(np.mean(np.square(residual[where]), dtype=float))) if where.any() else 0.0
