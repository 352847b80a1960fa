"""How data come from an image: data = operator(image) + noise. All are linear, and plain torch."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import PIL.Image
import torch
from numpy.typing import ArrayLike
from scipy import signal
from torch import Tensor
from torch.nn import functional

from coldpost.errors import ImageError, SettingsError
from coldpost.images.image import Array, Image, as_array, digest
from coldpost.physics.filters import filled
from coldpost.physics.linear import Map, adjoint_of
from coldpost.physics.projection import field_of_view, filtered_back_projection, projector
from coldpost.settings import AXIS, BLUR, FACTOR

Shape = tuple[int, ...]

_HELD_OUT = 8  # one measurement in so many
_MOST_RAYS = 2048**2  # the projector keeps some 200 bytes for each


class Operator(ABC):
    """Call one on an image, a tensor of (rows, columns), to get its noise-free data."""

    task: ClassVar[str]
    classical_name: ClassVar[str]
    keeps_values: ClassVar[bool] = False
    """Whether the data are a picture of the image, in its units, so that a constant stays that constant."""

    def __call__(self, image: Tensor) -> Tensor:
        return self.on(tuple(image.shape), image.device)(image.float())

    def adjoint(self, data: Tensor) -> Tensor:
        """The exact transpose."""
        shape = self.image_shape(tuple(data.shape))
        return adjoint_of(self.on(shape, data.device), shape, data.device)(data.float())

    @abstractmethod
    def image_shape(self, data: Shape) -> Shape:
        """The result's, for data of this shape. Raises `ImageError` if they cannot be this operator's."""

    @abstractmethod
    def on(self, shape: Shape, device: torch.device) -> Map:
        """The map itself, prepared for float32 images of `shape`."""

    @abstractmethod
    def classical(self, data: Array, known: Array) -> Array:
        """The textbook answer, float32, from the data that are `known`."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """For a JSON file."""

    @property
    @abstractmethod
    def caution(self) -> str:
        """What in the result was never measured, as one ASCII sentence for its files."""

    @property
    def doubts(self) -> tuple[str, ...]:
        """Warnings that hold whatever the data."""
        return ()

    def support(self, shape: Shape) -> Array:
        """The pixels of the result that it has a say on. The others are zero."""
        return np.ones(shape, bool)

    def held_out(self, known: Array, rng: np.random.Generator) -> Array:
        """Some of the `known` data, to test an estimate from the rest on."""
        return known & (rng.integers(_HELD_OUT, size=known.shape) == 0)


@dataclass(frozen=True, eq=False)
class Inpaint(Operator):
    """`missing` is True, or not zero, where a pixel is unknown. What the image holds there is never read."""

    missing: Array = field(repr=False)

    task: ClassVar[str] = "Inpainting"
    classical_name: ClassVar[str] = "Smooth filling"
    keeps_values: ClassVar[bool] = True

    def __init__(self, missing: Image | ArrayLike) -> None:
        values = missing.pixels if isinstance(missing, Image) else as_array(missing, "mask")
        if values.ndim != 2 or values.dtype.kind not in "buif":
            raise ImageError(
                f"The mask must be a 2-D array that is True where a pixel is missing, not {_kind(values)}."
            )
        marked = values != 0
        if marked.all():
            raise ImageError(
                "The mask marks every pixel as missing. It must be zero, or False, where a pixel is known."
            )
        if not marked.any():
            raise ImageError("The mask marks no pixel as missing. It must be white, or True, where one is.")
        marked.flags.writeable = False
        object.__setattr__(self, "missing", marked)

    def image_shape(self, data: Shape) -> Shape:
        if data != self.missing.shape:
            raise ImageError(f"The mask has {_sides(self.missing.shape)} pixels, but the image has {_sides(data)}.")
        return data

    def on(self, shape: Shape, device: torch.device) -> Map:
        self.image_shape(shape)
        return torch.tensor(~self.missing, dtype=torch.float32, device=device).mul

    def classical(self, data: Array, known: Array) -> Array:
        return _filled(data, known & ~self.missing)

    def held_out(self, known: Array, rng: np.random.Generator) -> Array:
        """In squares, as filling a hole is harder than filling a pixel."""
        rows, columns = known.shape
        squares = rng.integers(_HELD_OUT, size=(rows // 4 + 1, columns // 4 + 1)) == 0
        return known & squares.repeat(4, 0).repeat(4, 1)[:rows, :columns]

    def summary(self) -> dict[str, Any]:
        return {"missing": int(self.missing.sum()), "mask_sha256": digest(self.missing)}

    @property
    def caution(self) -> str:
        return f"{self.missing.sum():,} pixels ({self.missing.mean():.1%}) were not measured, and were filled in."

    @property
    def doubts(self) -> tuple[str, ...]:
        if (share := self.missing.mean()) <= 0.6:
            return ()
        return (f"The mask marks {share:.0%} of the pixels as missing. If it marks the known ones, invert it.",)


@dataclass(frozen=True)
class Downsample(Operator):
    """Each measured pixel is the mean of `factor` × `factor` of the result's.

    `blur` is the standard deviation, in the result's pixels, of a Gaussian blur that comes before.
    """

    factor: int
    blur: float = 0.0

    task: ClassVar[str] = "Super-resolution"
    classical_name: ClassVar[str] = "Bicubic"
    keeps_values: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "factor", FACTOR.check("factor", self.factor))
        object.__setattr__(self, "blur", BLUR.check("blur", self.blur))

    def image_shape(self, data: Shape) -> Shape:
        return tuple(side * self.factor for side in data)

    def on(self, shape: Shape, device: torch.device) -> Map:
        if not self.blur:
            return lambda image: functional.avg_pool2d(image[None], self.factor)[0]
        radius = int(4 * self.blur + 0.5)
        taps = np.convolve(signal.windows.gaussian(2 * radius + 1, self.blur), np.ones(self.factor))
        kernel = torch.tensor(taps / taps.sum(), dtype=torch.float32, device=device).view(1, 1, 1, -1)

        def shrink(image: Tensor) -> Tensor:
            padded = functional.pad(image[None], [radius] * 4, "replicate")
            narrow = functional.conv2d(padded, kernel, stride=(1, self.factor))
            return functional.conv2d(narrow, kernel.mT, stride=(self.factor, 1))[0]

        return shrink

    def classical(self, data: Array, known: Array) -> Array:
        rows, columns = self.image_shape(data.shape)
        return np.array(PIL.Image.fromarray(_filled(data, known)).resize((columns, rows), PIL.Image.Resampling.BICUBIC))

    def summary(self) -> dict[str, Any]:
        return {"factor": self.factor, "blur": self.blur}

    @property
    def caution(self) -> str:
        return f"It was enlarged {self.factor} times: detail within a measured pixel was filled in."


@dataclass(frozen=True)
class Radon(Operator):
    """Parallel-beam line integrals, (views, bins), as `skimage.transform.radon(image, angles).T`.

    `angles` are in degrees, in any order and over any range. `centre` is the bin that the axis falls
    on, by default bins // 2. The result has bins × bins pixels about the axis, and is zero outside their circle.
    """

    angles: tuple[float, ...] = field(repr=False)
    centre: float | None = None

    task: ClassVar[str] = "CT reconstruction"
    classical_name: ClassVar[str] = "FBP"

    def __init__(self, angles: ArrayLike, centre: ArrayLike | None = None) -> None:
        degrees = as_array(angles, "list of angles")
        if degrees.ndim != 1 or degrees.dtype.kind not in "uif" or not np.isfinite(degrees).all():
            raise SettingsError(f"The angles must be a list of finite numbers, in degrees, not {_kind(degrees)}.")
        if np.unique(degrees % 180).size < 2:
            raise SettingsError("The angles must hold at least two different directions.")
        if np.ptp(degrees) <= 2 * np.pi + 1e-6:
            raise SettingsError(f"The angles span only {np.ptp(degrees):.3g}. Give them in degrees, not radians.")
        axis = None if centre is None else AXIS.check("centre", as_array(centre, "centre").squeeze()[()])
        object.__setattr__(self, "angles", tuple(degrees.astype(float).tolist()))
        object.__setattr__(self, "centre", axis)

    def axis(self, bins: int) -> float:
        if self.centre is not None and self.centre > bins - 1:
            raise ImageError(f"The centre, {self.centre:g}, lies outside the sinogram's {bins} bins.")
        return bins // 2 if self.centre is None else self.centre

    def image_shape(self, data: Shape) -> Shape:
        (views, bins), angles = data, len(self.angles)
        if views != angles == bins:
            raise ImageError(
                f"The sinogram is transposed: it has {views} rows and {bins} columns, and there are {angles} angles. "
                "Each row must be one view."
            )
        if views != angles:
            raise ImageError(f"The sinogram has {views} views (rows), which does not match its {angles} angles.")
        if views * bins > _MOST_RAYS:
            raise ImageError(
                f"The sinogram has {views}x{bins} values, over the limit of {_MOST_RAYS / 1e6:.1f} million. "
                "Use fewer views, or average neighbouring bins."
            )
        self.axis(bins)
        return bins, bins

    def on(self, shape: Shape, device: torch.device) -> Map:
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ImageError(f"Radon takes a square image, not one of {_sides(shape)} pixels.")
        return projector(shape[0], np.array(self.angles), self.axis(shape[0]), device)

    def classical(self, data: Array, known: Array) -> Array:
        views = known.any(1)
        sinogram = _filled(data[views], known[views])
        return filtered_back_projection(sinogram, np.array(self.angles)[views], self.axis(data.shape[1]))

    def support(self, shape: Shape) -> Array:
        return field_of_view(shape[0])

    def held_out(self, known: Array, rng: np.random.Generator) -> Array:
        """Whole views, evenly spread, as a view's neighbouring bins would give each other away."""
        views = np.array([view for view in np.argsort(np.mod(self.angles, 180)) if known[view].any()])
        chosen = views[rng.integers(min(_HELD_OUT, len(views))) :: _HELD_OUT]
        return known & np.isin(np.arange(len(known)), chosen)[:, None]

    def summary(self) -> dict[str, Any]:
        return {"angles": self.angles, "centre": self.centre}

    @property
    def caution(self) -> str:
        return f"It was reconstructed from {len(self.angles)} views: what they did not measure was filled in."


def _filled(data: Array, known: Array) -> Array:
    return filled(data, known).astype(np.float32)


def _sides(shape: Shape) -> str:
    return "x".join(map(str, shape))


def _kind(values: Array) -> str:
    return f"{values.dtype} of shape {values.shape}"
