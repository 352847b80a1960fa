"""Which pixels carry a measurement at all, and at which values the rest were clipped."""

import math

import numpy as np
from scipy import ndimage

from coldpost.images.image import Array, Image

_MOST_SURROUNDS = 6
_CHANCE = 1e-7  # that noise alone makes a given square constant


def measured(image: Image) -> Array:
    """True where a pixel carries noise: not padding, nor part of a constant square.

    The square has 5 pixels a side, or more where neighbours are often equal anyway, as with few counts.
    """
    pixels = image.pixels
    picture = np.ones(pixels.shape, bool) if image.padding is None else ~image.padding
    noisy = picture & ~in_constant_square(pixels, 5)
    if not noisy.any():
        return picture
    equal = np.mean((pixels[:, 1:] == pixels[:, :-1])[noisy[:, 1:]]) if noisy[:, 1:].any() else 0
    if equal > 0.25 and _has_grain(pixels):  # the darkest parts have more than the average
        side = math.ceil(math.sqrt(math.log(_CHANCE) / math.log(min(equal, 0.97) ** 0.25))) | 1
        noisy = picture & ~in_constant_square(pixels, side)
    # A surround has one value. Compression leaves constant blocks at many, and those are picture.
    values, areas = np.unique(pixels[picture & ~noisy], return_counts=True)
    if len(values) > _MOST_SURROUNDS:
        noisy |= picture & np.isin(pixels, values[1:-1][areas[1:-1] < areas.sum() / 4])
    return noisy


def usual_cover(valid: Array) -> float:
    """The share of pixels that count where they lie densest. It is under 1 only if missing ones are strewn all over."""
    rows, columns = (side // 16 for side in valid.shape)
    shares = valid[: 16 * rows, : 16 * columns].reshape(rows, 16, columns, 16).mean((1, 3))
    return float(np.quantile(shares[shares > 0.5], 0.75)) if (shares > 0.5).sum() >= 4 else 1.0


def is_drawing(pixels: Array) -> bool:
    """Whether it consists of constant areas and their edges, as a digital phantom does."""
    return not _has_grain(pixels) and bool(in_constant_square(pixels, 5).mean() > 0.5)


def _has_grain(pixels: Array) -> bool:
    """Whether single pixels stand above all four neighbours. At edges they do not."""
    middle, around = pixels[1:-1, 1:-1], (pixels[2:, 1:-1], pixels[:-2, 1:-1], pixels[1:-1, 2:], pixels[1:-1, :-2])
    return bool(np.all([middle > each for each in around], 0).mean() > 5e-4)


def in_constant_square(pixels: Array, side: int) -> Array:
    corner = pixels[:-1, :-1]
    constant = (corner == pixels[1:, :-1]) & (corner == pixels[:-1, 1:]) & (corner == pixels[1:, 1:])
    for _ in range(side - 2):
        constant = constant[:-1, :-1] & constant[1:, :-1] & constant[:-1, 1:] & constant[1:, 1:]
    if not constant.any():
        return np.zeros(pixels.shape, bool)
    return ndimage.maximum_filter(np.pad(constant, side // 2), side, mode="constant")


def clipping(pixels: Array, valid: Array) -> tuple[float | None, float | None]:
    """The lowest and the highest value, each only if so many pixels have it that they must have been clipped.

    Counts pile up at zero too, but there the step to the next value is as large as the noise.
    """
    values = pixels[valid]

    def pile_up(end: float) -> float | None:
        distances = abs(values[values != end] - end)
        if not distances.size:
            return None
        step = distances.min()
        if values.size - distances.size <= 4 + 2 * np.count_nonzero(distances == step):
            return None
        beside = pixels[:, 1:][(pixels[:, :-1] == end) & valid[:, :-1] & valid[:, 1:] & (pixels[:, 1:] != end)]
        return float(end) if beside.size and step < 0.3 * np.median(abs(beside - end)) else None

    return pile_up(values.min()), pile_up(values.max())
