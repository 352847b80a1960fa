"""A forward map, its adjoint and its grid. The defaults suit data that are no picture, such as k-space."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import fields, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coldpost.deferred import Tensor, torch
from coldpost.errors import ImageError
from coldpost.images.image import Array, Image, as_image, from_samples
from coldpost.images.saving.precision import Precision
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise, add_noise
from coldpost.noise.white_floor import hinted, noise_of_table
from coldpost.notices import Notice
from coldpost.operators.solver.inversion import Inversion
from coldpost.operators.solver.least_squares import Map, adjoint_of, conjugate_gradients

Shape = tuple[int, ...]

HELD_OUT = 8  # one measurement in so many
_MOST_PIXELS = 4096**2
_STEPS = 20  # stopping early is the only regulariser of the classical answer


class Words(NamedTuple):
    """What reports and files say of an operator."""

    task: str
    classical: str
    """The name of its textbook answer."""
    facts: str
    caution: str
    """What in the result was never measured, as one ASCII sentence."""
    label: str = "Restored"
    """The name of its result."""


class Operator(ABC):
    """A linear map from an image to its noise-free data, both (rows, columns). Call it on a tensor to apply it.

    A subclass is a frozen dataclass of numbers, tuples and arrays that gives `image_shape` and `on`. It can then
    restore, be tuned, and be stored under its class's name.

    Example:
        >>> @dataclass(frozen=True)
        ... class EveryOtherRow(Operator):
        ...     def image_shape(self, data):
        ...         return 2 * data[0], data[1]
        ...     def on(self, shape, device):
        ...         return lambda image: image[::2]
    """

    kinds: ClassVar[dict[str, type[Operator]]] = {}
    """Every subclass, by its name in stored runs."""
    restores: ClassVar[bool] = True
    """Whether the result holds anything that was not measured. It does under all but the identity."""
    keeps_values: ClassVar[bool] = False
    """Whether the data are a picture of the image, in its units, so that a constant stays that constant."""
    inversion_type: ClassVar[type[Inversion]] = Inversion
    """How a fit sees its data."""

    def __init_subclass__(cls) -> None:
        cls.kinds[cls.__name__] = cls

    # The map

    @abstractmethod
    def on(self, shape: Shape, device: torch.device) -> Map:
        """The map itself, prepared for float32 images of `shape`."""

    def __call__(self, image: Tensor) -> Tensor:
        return self.on(tuple(image.shape), image.device)(image.float())

    def adjoint(self, data: Tensor) -> Tensor:
        """Apply the map's exact transpose to `data`."""
        shape = self.image_shape(tuple(data.shape))
        return adjoint_of(self.on(shape, data.device), shape, data.device)(data.float())

    # The result's grid

    @abstractmethod
    def image_shape(self, data: Shape) -> Shape:
        """The result's, for data of this shape. Raises `ImageError` if they cannot be this operator's."""

    def support(self, shape: Shape) -> Array:
        """The pixels of the result that it has a say on. The others are zero."""
        return np.ones(shape, bool)

    def canvas(self, data: Image, pixels: Array) -> Image:
        """`pixels`, on the result's grid, with the units, spacing and format that follow from `data`."""
        blank = from_samples(pixels.astype(np.float32), data.name, self.storage(data)[0])
        inherited = {name: getattr(data, name) for name in ("slope", "intercept", "units", "inverted", "added_noise")}
        return replace(blank, **inherited)

    def storage(self, data: Image) -> tuple[str, Precision]:
        """The format and precision of the result's file. It needs floating point, and can inherit no header."""
        return "npy" if data.format == "npy" else "tiff", Precision()

    # Optional parts

    def classical(self, data: Array, known: Array) -> Array:
        """The textbook answer, float32, from the data that are `known`."""
        shape, mask = self.image_shape(data.shape), torch.tensor(known)
        forward = self.on(shape, torch.device("cpu"))
        back = adjoint_of(forward, shape, torch.device("cpu"))
        with torch.no_grad():
            target = back(torch.tensor(np.where(known, data, 0), dtype=torch.float32))
            return conjugate_gradients(lambda image: back(mask * forward(image)), target, _STEPS).numpy()

    def as_data(self, data: Image | ArrayLike) -> Image:
        return as_image(data)

    def prepared(self, data: Image) -> tuple[Operator, Image]:
        """Itself and `data` as a fit takes them: checked, mended, and with any geometry found. Twice is as once."""
        check_result_size(self.image_shape(data.pixels.shape))
        if data.intercept and data.added_noise is None:
            raise ImageError(f"{data.name} has a rescale intercept. Save its rescaled values as TIFF or .npy first.")
        return self, data

    def simulate(self, clean: Image, deviation: float) -> tuple[Image, Image]:
        """Noisy data of `clean`, and the clean image on the result's grid. `deviation` is a share of their range."""
        pixels = self(torch.tensor(clean.pixels.astype(np.float32))).numpy()
        return add_noise(from_samples(pixels, clean.name, "tiff"), deviation), clean

    def noise_of(self, data: Image, hints: Hints) -> Noise:
        return hinted(noise_of_table, data, hints)

    def diagnose(self, data: Image) -> tuple[Notice, ...]:
        """Warnings that these data did not come about as it says."""
        return ()

    def held_out(self, known: Array, rng: np.random.Generator) -> Array:
        """Choose some of the `known` data, on which to test an estimate from the rest."""
        return known & (rng.integers(HELD_OUT, size=known.shape) == 0)

    def summary(self) -> dict[str, Any]:
        """Its arguments as JSON data, which also tell it from others of its kind."""
        return {name: np.asarray(value).tolist() for name, value in arguments_of(self).items()}

    @property
    def words(self) -> Words:
        caution = "What the operator did not measure was filled in."
        return Words("Restoration", "Least squares", type(self).__name__, caution)


def arguments_of(operator: Any) -> dict[str, Any]:
    """Its constructor's arguments, as a run stores them. A `sparse` field is left out while it is empty."""
    given = ((each, getattr(operator, each.name)) for each in fields(operator))
    return {each.name: value for each, value in given if not each.metadata.get("sparse") or value}


def check_result_size(shape: Shape) -> None:
    if shape[0] * shape[1] > _MOST_PIXELS:
        raise ImageError(
            f"The result would have {sides(shape)} pixels, over the limit of {_MOST_PIXELS / 1e6:.1f} "
            "megapixels. Use a part of the image, or a smaller one."
        )


def sides(shape: Shape) -> str:
    return "x".join(map(str, shape))


def kind_of(values: Array) -> str:
    return f"{values.dtype} of shape {values.shape}"
