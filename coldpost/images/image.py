"""One grey image, with what is needed to show it and to write it back as it came."""

import hashlib
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from coldpost.errors import ImageError
from coldpost.images.places import Place
from coldpost.notices import Notice
from coldpost.settings import SIZE

Array = NDArray[Any]

MAX_BYTES = 512 * 2**20
MAX_STACK_BYTES = 64 * 2**30
MAX_UNPACKED_BYTES = 2 * 2**30  # of an upload or an archive, which a small file must not be able to pass
MAX_PIXELS = 64_000_000
MAX_FRAMES = 100_000
MIN_SIDE = 16
AXIS_ORDER = "The axis order is (slices, rows, columns); if the slices come last, use numpy.moveaxis(array, -1, 0)."
_TABLE_REACH = 4


class Region(NamedTuple):
    """A rectangle of pixels."""

    top: int
    left: int
    height: int
    width: int

    @classmethod
    def of(cls, numbers: Any) -> "Region":
        try:
            return cls(*map(operator.index, numbers))
        except TypeError as error:
            raise ImageError("A region is four whole numbers: top, left, height and width.") from error

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


@dataclass(frozen=True)
class Resolution:
    """Pixels per `unit`, which is "inch", "centimeter" or "none"."""

    down: float
    across: float
    unit: str

    @classmethod
    def of(cls, down: float, across: float, unit: str, orientation: int) -> "Resolution | None":
        """Build it from a file's values, which precede its EXIF `orientation`. None if they are placeholders."""
        if not (down > 0 and across > 0) or (down, across, unit) == (1, 1, "none"):
            return None
        return cls(across, down, unit) if orientation in (5, 6, 7, 8) else cls(down, across, unit)


@dataclass(frozen=True, eq=False)
class Image:
    """`pixels` are the stored values, (rows, columns); `slope · pixels + intercept` is in `units`."""

    pixels: Array = field(repr=False)
    limits: tuple[float, float]
    """The values of black and white: the range of PSNR and of simulated noise."""
    depth: str
    """The dtype of the file's pixels."""
    name: str = "image"
    format: str = "npy"
    inverted: bool = False
    """Whether low values are shown white, as in MONOCHROME1."""
    slope: float = 1.0
    intercept: float = 0.0
    units: str = ""
    window: tuple[float, float] | None = None
    """The display range that the file suggests, in `units`."""
    padding: Array | None = field(default=None, repr=False)
    """True where a pixel is not part of the picture: DICOM's padding, and every NaN or infinite value."""
    frame: int = 0
    frames: int = 1
    notices: tuple[Notice, ...] = ()
    extent: tuple[float, float, float, float] | None = None
    """After cropping or shrinking: the top, left, height and width covered, in the file's pixels."""
    header: bytes | None = field(default=None, repr=False)
    """A DICOM or NIfTI file without its pixels, or a TIFF stack's axes as OME-XML or JSON. It is never printed."""
    tone: tuple[float, ...] | None = field(default=None, repr=False)
    """A DICOM file's VOI LUT: its output from 0 to 1, at even steps across `window`."""
    resolution: Resolution | None = None
    """The pixel density that a PNG, JPEG or TIFF file states, before any cropping or shrinking."""
    imagej: dict[str, str] | None = None
    """The calibration in an ImageJ description, to be written back."""
    size: int | None = None
    """The working size that it was shrunk to."""
    region: Region | None = None
    """The part that it was cropped to."""
    added_noise: float | None = None
    """The standard deviation of simulated noise, as a share of the range."""
    unshrunk: "Image | None" = field(default=None, repr=False)
    """The image before shrinking, in which defects can still be told from detail. It is not stored."""
    smear: Array | None = field(default=None, repr=False)
    """What those defects add to each of `pixels`, once they have been looked for."""
    table: Array | None = field(default=None, repr=False)
    """(2, entries): stored values and what they mean, where that is no straight line. It takes the place of `slope`."""
    nonlinearity: str = ""
    """What its values are, in words, if its file says that they are not proportional to X-ray intensity."""

    def in_units(self, stored: Array) -> Array:
        """Stored values, such as `pixels` or a result's `mean`, in `units`, as float64."""
        if self.table is not None:
            return np.asarray(np.interp(stored, *self.table))
        return self.slope * np.asarray(stored, float) + self.intercept

    def slope_at(self, stored: Array) -> Array:
        """The derivative of `in_units`. A table's is taken over a few entries, as they are whole numbers."""
        if self.table is None:
            return np.broadcast_to(self.slope, np.shape(stored))
        stored = np.nan_to_num(np.asarray(stored, float))
        return (self.in_units(stored + _TABLE_REACH) - self.in_units(stored - _TABLE_REACH)) / (2 * _TABLE_REACH)

    @property
    def span(self) -> float:
        return self.limits[1] - self.limits[0]

    @property
    def covered(self) -> tuple[float, float, float, float]:
        """The top, left, height and width that it covers, in the file's pixels."""
        return self.extent or (0.0, 0.0, float(self.pixels.shape[0]), float(self.pixels.shape[1]))

    @property
    def scaled_resolution(self) -> Resolution | None:
        """The pixel density after cropping and shrinking."""
        if self.resolution is None or self.extent is None:
            return self.resolution
        down, across = np.divide(self.pixels.shape, self.extent[2:]).tolist()
        return Resolution(self.resolution.down * down, self.resolution.across * across, self.resolution.unit)

    def cropped(self, region: Region) -> "Image":
        rows, columns = self.pixels.shape
        if min(region) < 0 or region.top + region.height > rows or region.left + region.width > columns:
            raise ImageError(f"The region does not lie inside the image of {rows}x{columns} pixels.")
        check_size((region.height, region.width), "The region")
        top, left, height, width = self.covered
        down, across = height / rows, width / columns
        return replace(
            self,
            pixels=self.pixels[region.slices],
            padding=None if self.padding is None else self.padding[region.slices],
            smear=None if self.smear is None else self.smear[region.slices],
            extent=(top + region.top * down, left + region.left * across, region.height * down, region.width * across),
            region=Region.of(np.add(region, (*self.region[:2], 0, 0))) if self.region else Region.of(region),
        )

    def shrunk(self, size: int) -> "Image":
        """A copy that is resized by Lanczos's filter, so that its longer side is at most `size`."""
        rows, columns = self.pixels.shape
        factor = SIZE.check("size", size) / max(rows, columns)
        if factor >= 1:
            return self
        shape = round(rows * factor), round(columns * factor)
        check_size(shape, f"{self.name} at a working size of {size}")
        extent = self.covered
        pixels, padding = self.resampled(shape, extent), None
        if self.padding is not None:
            padding = np.asarray(PIL.Image.fromarray(self.padding).resize(shape[::-1], PIL.Image.Resampling.NEAREST))
            pixels[padding] = self.pixels[self.padding][0]
        return replace(self, pixels=pixels, padding=padding, extent=extent, size=max(shape), unshrunk=self, smear=None)

    def resampled(self, shape: tuple[int, ...], extent: tuple[float, float, float, float]) -> Array:
        """Its pixels by Lanczos's filter, on a grid of `shape` that covers this `extent` of the file."""
        own, sides = np.array(self.covered), self.pixels.shape
        corners = (np.cumsum(np.reshape(extent, (2, 2)), 0) - own[:2]) / own[2:] * sides
        box = tuple(corners.clip(0, sides)[:, ::-1].ravel())
        picture = PIL.Image.fromarray(_filled(self.pixels).astype(np.float32))
        return np.asarray(picture.resize((shape[1], shape[0]), PIL.Image.Resampling.LANCZOS, box)).clip(*self.limits)


class Frames(NamedTuple):
    """An open file. `read` decodes one frame and touches no other."""

    total: int
    read: Callable[[int], Image]
    places: Callable[[], list[Place]] | None = None
    """Gives each frame's position, if the format states one."""


def _filled(pixels: Array) -> Array:
    """Replace each value that is not finite by the nearest one that is, so that a filter cannot spread it."""
    missing = ~np.isfinite(pixels)
    if not missing.any():
        return pixels
    return pixels[tuple(ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True))]


def digest(array: Array) -> str:
    """SHA-256 of an array's type, shape and values."""
    hasher = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    hasher.update(np.ascontiguousarray(array).data)
    return hasher.hexdigest()


def check_size(shape: tuple[int, ...], name: str) -> None:
    """Refuse an image by its (rows, columns), which readers take from the header."""
    rows, columns = shape
    if rows * columns > MAX_PIXELS:
        raise ImageError(f"{name} has {rows}x{columns} pixels, over the limit of {MAX_PIXELS // 10**6} megapixels.")
    if min(shape) < MIN_SIDE:
        raise ImageError(f"{name} is too small: it has {rows}x{columns} pixels, and each side needs {MIN_SIDE}.")


def check_stack(shape: tuple[int, ...], name: str) -> None:
    """Refuse a stack by its (frames, rows, columns), and name a likely wrong axis order."""
    frames, rows, columns = shape
    if columns < MIN_SIDE <= min(frames, rows):
        raise ImageError(f"{name} has the shape {shape}, so its slices of {rows}x{columns} are too small. {AXIS_ORDER}")
    check_size((rows, columns), name)


def check_frame(frame: int, frames: int, name: str) -> None:
    if not isinstance(frame, int) or not 0 <= frame < frames:
        raise ImageError(f"{name} has no frame {frame}: its frames are numbered 0 to {frames - 1}.")


def from_samples(samples: Array, name: str, format: str, notices: Sequence[Notice] = (), **details: Any) -> Image:
    """An image from decoded samples, (rows, columns) or (rows, columns, channels). It may be blank."""
    if samples.dtype.kind not in "buif":
        raise ImageError(f"{name} holds values of type {samples.dtype}, not real numbers.")
    check_size(samples.shape[:2], name)
    pixels = samples.astype(np.uint8 if samples.dtype == bool else samples.dtype.newbyteorder("="), order="C")
    notices = list(notices)
    if pixels.ndim == 3:
        colours = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1]
        if np.array_equal(colours.min(axis=2), colours.max(axis=2), equal_nan=True):
            pixels = colours[..., 0].copy()
        else:
            luma = colours @ np.array([0.299, 0.587, 0.114])
            pixels = (luma if pixels.dtype.kind == "f" else luma.round()).astype(pixels.dtype)
            notices.append(Notice("colour", "It is in colour, and was converted to grey."))
    if (frames := details.get("frames", 1)) > 1:
        said = f"It has {frames} frames, numbered from 0; this is frame {details['frame']}."
        notices.append(Notice("one-frame", said))
    padding = details.pop("padding", None)
    if (missing := ~np.isfinite(pixels)).any():
        padding = missing if padding is None else padding | missing
        said = f"{np.count_nonzero(missing):,} of its pixels are NaN or infinite, and are left out."
        notices.append(Notice("not-finite", said))
    picture = pixels if padding is None else pixels[~padding]
    limits = _limits(picture) if picture.size else (0.0, 1.0)
    if not 1e-15 < limits[1] - limits[0] < 1e15:
        raise ImageError(
            f"The values of {name} span {limits[1] - limits[0]:.3g}; rescale them to between 1e-15 and 1e15."
        )
    pixels.flags.writeable = False
    return Image(pixels, limits, pixels.dtype.name, name, format, padding=padding, notices=tuple(notices), **details)


def blankness(image: Image) -> str | None:
    """Why there is nothing to denoise in `image`, if so."""
    picture = image.pixels if image.padding is None else image.pixels[~image.padding]
    if picture.size == 0:
        return f"{image.name} has nothing to denoise: every pixel is NaN, infinite, masked or padding."
    return f"{image.name} is constant, so there is nothing to denoise." if picture.min() == picture.max() else None


def not_blank(image: Image) -> Image:
    if reason := blankness(image):
        raise ImageError(reason)
    return image


def _limits(values: Array) -> tuple[float, float]:
    """The conventional range of 8-bit and unit-scaled images; else the range that is used."""
    low, high = float(values.min()), float(values.max())
    if values.dtype == np.uint8:
        return 0.0, 255.0
    if values.dtype.kind == "f" and low >= 0 and high <= 1 and high - low > 0.1:
        return 0.0, 1.0
    return low, high if high > low else low + max(1, abs(low))


def as_array(source: Any, name: str) -> Array:
    if hasattr(source, "detach"):  # a torch tensor, which NumPy refuses if it requires grad or is on a GPU
        source = source.detach().cpu()
    try:
        return np.asarray(source)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ImageError(f"The {name} is not an array of numbers.") from error


def as_image(source: Image | ArrayLike, name: str = "image") -> Image:
    """`source` itself, or a 2-D array or tensor as an image. A masked array's masked pixels become NaN."""
    if isinstance(source, Image):
        return source
    array = as_array(source, name)
    if array.ndim != 2:
        found = f"an array of shape {array.shape}" if array.ndim else f"a {type(source).__name__}"
        raise ImageError(f"The {name} must be a 2-D array or come from read_image, but it is {found}.")
    if not (isinstance(source, np.ma.MaskedArray) and np.ma.is_masked(source)):
        return not_blank(from_samples(array, name, "npy"))
    mask = np.ma.getmaskarray(source)
    image = not_blank(from_samples(array, name, "npy", padding=mask))
    pixels = np.where(mask, np.nan, image.pixels.astype(np.result_type(array, np.float32)))
    pixels.flags.writeable = False
    return replace(image, pixels=pixels, depth=pixels.dtype.name)
