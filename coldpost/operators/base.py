"""What every operator does. The defaults suit data that are no picture, such as a sinogram or k-space."""

from abc import ABC, abstractmethod
from dataclasses import fields, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from coldpost.errors import ImageError
from coldpost.images.image import Array, Image, as_image, from_samples
from coldpost.noise.estimation import estimate_noise, overridden
from coldpost.noise.hints import Hints
from coldpost.noise.measurement import Measurement
from coldpost.noise.model import Noise, add_noise
from coldpost.noise.white_floor import noise_of_table
from coldpost.notices import Notice
from coldpost.operators.solver.least_squares import Map, adjoint_of, conjugate_gradients

Shape = tuple[int, ...]

CPU = torch.device("cpu")
HELD_OUT = 8  # one measurement in so many
_MOST_PIXELS = 4096**2
_LEAST_NOISE = 2e-4  # of the range: no operator describes a device better than this
_STEPS = 20  # stopping early is the only regulariser of the classical answer


class Split(NamedTuple):
    """Data to train on with their noise, and others to score against, which are NaN where there are none."""

    image: Image
    noise: Noise
    held_out: Array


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

    kinds: ClassVar[dict[str, type["Operator"]]] = {}
    """Every subclass, by its name in stored runs."""
    task: ClassVar[str] = "Restoration"
    label: ClassVar[str] = "Restored"
    """What its result is called."""
    classical_name: ClassVar[str] = "Least squares"
    restores: ClassVar[bool] = True
    """Whether the result holds anything that was not measured. It does under all but the identity."""
    keeps_values: ClassVar[bool] = False
    """Whether the data are a picture of the image, in its units, so that a constant stays that constant."""

    def __init_subclass__(cls) -> None:
        cls.kinds[cls.__name__] = cls

    # The map

    @abstractmethod
    def image_shape(self, data: Shape) -> Shape:
        """The result's, for data of this shape. Raises `ImageError` if they cannot be this operator's."""

    @abstractmethod
    def on(self, shape: Shape, device: torch.device) -> Map:
        """The map itself, prepared for float32 images of `shape`."""

    @property
    def is_capturable(self) -> bool:
        """Whether a CUDA graph may replay the map. A user's may work on the CPU, which a replay would leave out."""
        return type(self).__module__.startswith(f"{__package__}.")

    def __call__(self, image: Tensor) -> Tensor:
        return self.on(tuple(image.shape), image.device)(image.float())

    def adjoint(self, data: Tensor) -> Tensor:
        """Apply the map's exact transpose to `data`."""
        shape = self.image_shape(tuple(data.shape))
        return adjoint_of(self.on(shape, data.device), shape, data.device)(data.float())

    def classical(self, data: Array, known: Array) -> Array:
        """The textbook answer, float32, from the data that are `known`."""
        shape, mask = self.image_shape(data.shape), torch.tensor(known)
        forward = self.on(shape, CPU)
        back = adjoint_of(forward, shape, CPU)
        with torch.no_grad():
            target = back(torch.tensor(np.where(known, data, 0), dtype=torch.float32))
            return conjugate_gradients(lambda image: back(mask * forward(image)), target, _STEPS).numpy()

    # The data

    def listed(self, data: Any) -> list[Any]:
        """One measurement or a list of them, as a list. An image that is written as a list of rows is one."""
        is_list = isinstance(data, list | tuple) and all(isinstance(each, Image) or np.ndim(each) == 2 for each in data)
        return list(data) if is_list else [data]

    def as_data(self, data: Image | ArrayLike) -> Image:
        return as_image(data)

    def checked(self, data: Image) -> Image:
        """`data` as a fit takes them, or an `ImageError`. Twice is the same as once."""
        rows, columns = self.image_shape(data.pixels.shape)
        if rows * columns > _MOST_PIXELS:
            raise ImageError(
                f"The result would have {rows}x{columns} pixels, over the limit of {_MOST_PIXELS / 1e6:.1f} "
                "megapixels. Use a part of the image, or a smaller one."
            )
        if not self.keeps_values and data.intercept and data.added_noise is None:
            raise ImageError(f"{data.name} has a rescale intercept. Save its rescaled values as TIFF or .npy first.")
        return data

    def calibrated(self, data: Image) -> tuple["Operator", Image]:
        """The operator and its measured `data`, once its geometry is found and they are mended. Notices say how."""
        return self, data

    def simulate(self, clean: Image, deviation: float) -> tuple[Image, Image]:
        """Noisy data of `clean`, and the clean image on the result's grid. `deviation` is a share of their range."""
        pixels = self(torch.tensor(clean.pixels.astype(np.float32))).numpy()
        return add_noise(from_samples(pixels, clean.name, "tiff"), deviation), clean

    def noise_of(self, data: Image, hints: Hints) -> Noise:
        """Estimate the data's noise. Its doubts include the warnings of `diagnose`."""
        if hints.flat is not None or hints.repeat is not None:
            noise = estimate_noise(data, hints)
        else:
            noise, least = self.unaided_noise(data), _LEAST_NOISE * data.span
            noise = replace(noise, deviations=tuple(max(deviation, least) for deviation in noise.deviations))
            noise = overridden(noise, data, hints, least)
        return replace(noise, doubts=(*noise.doubts, *map(Notice.of, self.diagnose(data))))

    def unaided_noise(self, data: Image) -> Noise:
        return noise_of_table(data)

    def diagnose(self, data: Image) -> tuple[Notice, ...]:
        """Warnings that these data did not come about as it says."""
        return ()

    def measurement(self, data: Image, noise: Noise, held_out: Array | None) -> Measurement:
        """What a fit sees. Constant areas are valid, as they say what lies between them, and so are defects."""
        data, known = without(data, held_out)
        unit = noise.typical(data)
        values = np.where(known, data.pixels / np.float64(unit), 0).astype(np.float32)
        return Measurement(data, noise, 0.0, unit, values, known, np.zeros_like(known), 0.0)

    def held_out(self, known: Array, rng: np.random.Generator) -> Array:
        """Choose some of the `known` data, on which to test an estimate from the rest."""
        return known & (rng.integers(HELD_OUT, size=known.shape) == 0)

    def split(self, measurement: Measurement, rng: np.random.Generator) -> Split:
        """Split the data into a part to fit and a part to score, for a search without a reference."""
        data, held = measurement.image, self.held_out(measurement.valid, rng)
        return Split(data, measurement.noise, np.where(held, data.pixels, np.nan))

    # The result's grid

    def support(self, shape: Shape) -> Array:
        """The pixels of the result that it has a say on. The others are zero."""
        return np.ones(shape, bool)

    def padding(self, data: Image) -> Array:
        """The result's pixels that lie on a picture's padding."""
        return np.zeros(self.image_shape(data.pixels.shape), bool)

    def most_error(self, known: Array, deviation: Array) -> Array | float:
        """A bound on each pixel's error, from the noise's `deviation` in the `known` data."""
        return np.inf

    def floor(self, data: Array) -> float:
        """The least value that a guess may have, given these noisy `data`."""
        return -np.inf

    def unseen(self, estimate: Array) -> tuple[Array, Array] | None:
        """If whole directions go unmeasured: the variance of what could lie there, and of what `estimate` has."""
        return None

    def format_of(self, data: Image) -> str:
        """The result's file format. It needs floating point, and can inherit no header."""
        return "npy" if data.format == "npy" else "tiff"

    def canvas(self, data: Image, pixels: Array) -> Image:
        """`pixels`, on the result's grid, with the units, spacing and format that follow from `data`."""
        blank = from_samples(pixels.astype(np.float32), data.name, self.format_of(data))
        inherited = {name: getattr(data, name) for name in ("slope", "intercept", "units", "inverted", "added_noise")}
        return replace(blank, **inherited)

    # Its stored form, and its words

    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments that make it again. They are stored with a run."""
        return {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]

    def summary(self) -> dict[str, Any]:
        """Its arguments as JSON data, which also tell it from others of its kind."""
        return {name: np.asarray(value).tolist() for name, value in self.arguments().items()}

    @property
    def facts(self) -> str:
        """A few words on it, for a report."""
        return type(self).__name__

    @property
    def caution(self) -> str:
        """What in the result was never measured, as one ASCII sentence for its files."""
        return "What the operator did not measure was filled in."

    def in_own_units(self, data: Image) -> Image:
        """The data with the units and polarity to display them in, where those differ from the result's."""
        return data


def without(data: Image, held_out: Array | None) -> tuple[Image, Array]:
    """`data` with what is `held_out` as padding, and where they are still known."""
    if held_out is not None:
        withheld = np.isfinite(held_out)
        data = replace(data, padding=withheld if data.padding is None else withheld | data.padding)
    return data, np.ones(data.pixels.shape, bool) if data.padding is None else ~data.padding


def sides(shape: Shape) -> str:
    return "x".join(map(str, shape))


def kind_of(values: Array) -> str:
    return f"{values.dtype} of shape {values.shape}"
