"""Images on either side of an operator: the data as it reads them, and the grid of the result."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.transform import radon

from coldpost.errors import ImageError
from coldpost.images.image import Array, Image, Region, as_image, check_size, from_samples, not_blank
from coldpost.images.spacing import spacing_of
from coldpost.physics.noise import add_noise
from coldpost.physics.operators import Downsample, Inpaint, Operator, Radon
from coldpost.physics.sinograms import check_orientation
from coldpost.physics.user_operator import Linear
from coldpost.settings import ADDED_NOISE

MOST_PIXELS = 4096**2
_MOST_SCANNED = 10**9  # views times pixels: some 20 s, which cannot be stopped
_AIR = -1000  # HU


def data_image(data: Image | ArrayLike, operator: Operator | None) -> Image:
    """As `as_image`, but the user's own operator may have data of any shape."""
    if not isinstance(operator, Linear):
        return as_image(data)
    table = as_image(operator.table_of(data.pixels if isinstance(data, Image) else data), "measurement")
    return replace(table, name=data.name) if isinstance(data, Image) else table


def as_data(image: Image, operator: Operator) -> Image:
    """`image`, checked against `operator`, and with NaN for a mask's missing pixels. Twice is the same as once."""
    rows, columns = operator.image_shape(image.pixels.shape)
    if rows * columns > MOST_PIXELS:
        raise ImageError(
            f"The result would have {rows}x{columns} pixels, over the limit of {MOST_PIXELS / 1e6:.1f} megapixels. "
            "Use a part of the image, or a smaller one."
        )
    if not operator.keeps_values and image.intercept and image.added_noise is None:
        raise ImageError(f"{image.name} has a rescale intercept. Save its rescaled values as TIFF or .npy first.")
    if isinstance(operator, Radon):
        check_orientation(image.pixels)
    if not isinstance(operator, Inpaint):
        return image
    pixels = np.where(operator.missing, np.nan, image.pixels.astype(np.result_type(image.pixels, np.float32)))
    padding = operator.missing if image.padding is None else operator.missing | image.padding
    known = from_samples(pixels, image.name, image.format, padding=padding)
    limits = image.limits if image.depth == "uint8" or image.added_noise else known.limits
    return not_blank(replace(image, pixels=known.pixels, padding=padding, limits=limits))


def in_own_units(image: Image, operator: Operator | None) -> Image:
    """To show: a sinogram's tags hold the units of its slice, of which its values are sums."""
    if not isinstance(operator, Radon):
        return image
    return replace(image, intercept=0.0, units=image.units and f"{image.units} × px", inverted=False)


def enlarged(values: Array, shape: tuple[int, ...]) -> Array:
    """A picture's pixels, each repeated to fill the grid of its result."""
    return values.repeat(shape[0] // len(values), 0).repeat(shape[1] // values.shape[1], 1)


def padding_of(image: Image, operator: Operator) -> Array:
    """On the result's grid. A pixel that is missing is to be filled, whatever it holds."""
    shape = operator.image_shape(image.pixels.shape)
    if image.padding is None or not operator.keeps_values:
        return np.zeros(shape, bool)
    return image.padding & ~operator.missing if isinstance(operator, Inpaint) else enlarged(image.padding, shape)


def format_of(image: Image, operator: Operator) -> str:
    """The result's. One from data that are no picture needs floating point, and can inherit no header."""
    return image.format if operator.keeps_values or image.format == "npy" else "tiff"


def canvas_of(image: Image, operator: Operator, pixels: Array) -> Image:
    """`pixels`, on the result's grid, with the units, spacing and format that follow from the data `image`."""
    if operator.keeps_values:
        padding = padding_of(image, operator)
        pixels = np.where(padding, enlarged(image.pixels, pixels.shape), pixels)
        extent = image.extent if pixels.shape == image.pixels.shape else _extent(image)
        return replace(image, pixels=pixels, padding=padding if padding.any() else None, extent=extent)
    spacing = spacing_of(image)
    bins = spacing._replace(down=spacing.across).resolution
    blank = from_samples(pixels.astype(np.float32), image.name, format_of(image, operator))
    inherited = {name: getattr(image, name) for name in ("slope", "intercept", "units", "inverted", "added_noise")}
    if (image.slope, image.intercept) != (1, 0):
        inherited["imagej"] = {"cf": "0", "c0": str(image.intercept), "c1": str(image.slope), "vunit": image.units}
    return replace(blank, resolution=bins if isinstance(operator, Radon) else None, **inherited)


def simulate(clean: Image, operator: Operator, deviation: float) -> tuple[Image, Image]:
    """Noisy data of `clean`, and the clean image on the result's grid. `deviation` is a share of the data's range."""
    if isinstance(operator, Radon):
        return _scanned(clean, operator, ADDED_NOISE.check("add_noise", deviation))
    if not isinstance(operator, Downsample):
        return add_noise(clean, deviation), clean
    rows, columns = (side // operator.factor for side in clean.pixels.shape)
    check_size((rows, columns), f"{clean.name}, shrunk {operator.factor} times,")
    if (shape := operator.image_shape((rows, columns))) != clean.pixels.shape:
        clean = replace(clean.cropped(Region(0, 0, *shape)), region=clean.region)
    pixels, padding = operator(torch.tensor(clean.pixels.astype(np.float32))).numpy(), None
    if clean.padding is not None:
        padding = operator(torch.tensor(clean.padding)).numpy() > 0
        pixels[padding] = clean.pixels[clean.padding][:1]
    return add_noise(replace(clean, pixels=pixels, padding=padding, extent=_extent(clean)), deviation), clean


def _extent(image: Image) -> tuple[float, float, float, float]:
    rows, columns = image.pixels.shape
    return image.extent or (0.0, 0.0, float(rows), float(columns))


def _scanned(clean: Image, operator: Radon, deviation: float) -> tuple[Image, Image]:
    """The slice is centred in a square, with air at zero and outside the circle.

    scikit-image projects it, as data from the very projector that reconstructs would flatter the result.
    """
    air = (_AIR - clean.intercept) / clean.slope if clean.units == "HU" else clean.limits[0]
    values = np.maximum(clean.pixels.astype(np.float32) - np.float32(air), 0)
    if clean.padding is not None:
        values[clean.padding] = 0
    side = max(values.shape)
    if len(operator.angles) * side**2 > _MOST_SCANNED:
        raise ImageError(
            f"At {side} px, a simulated scan has at most {_MOST_SCANNED // side**2} views. "
            "Choose fewer angles, or a smaller working size."
        )
    values = np.pad(values, [((side - each) // 2, (side - each + 1) // 2) for each in values.shape])
    values *= operator.support(values.shape)
    sinogram = radon(values, operator.angles, preserve_range=True).T
    sinogram = ndimage.shift(sinogram, (0, operator.axis(side) - side // 2))
    sinogram += np.random.default_rng(1).normal(0, deviation * sinogram.max(), sinogram.shape)
    shared: dict[str, Any] = {
        "slope": clean.slope,
        "intercept": clean.intercept + clean.slope * air,
        "units": clean.units,
        "inverted": clean.inverted,
        "resolution": spacing_of(clean).resolution,
    }
    data = from_samples(sinogram.astype(np.float32), clean.name, "tiff", added_noise=deviation, **shared)
    return not_blank(data), from_samples(values, clean.name, "tiff", window=clean.window, **shared)
