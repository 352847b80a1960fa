"""An image sorted into pixels that count and pixels that do not."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coldpost.images.image import Array, Image
from coldpost.physics.defects import find_dead_areas, find_defects, find_gaps
from coldpost.physics.filters import filled
from coldpost.physics.usable import measured


class Screened(NamedTuple):
    values: Array
    """float32, less `origin`. Where they do not count, they are filled in from around."""
    origin: float
    """A middling stored value, so that float32 loses nothing of a small signal on a large offset."""
    counted: Array
    defects: Array
    """With `counted`, all that is picture. The rest is padding, NaN or constant."""


def screen(image: Image) -> Screened:
    pixels = image.pixels
    picture = np.ones(pixels.shape, bool) if image.padding is None else ~image.padding
    gaps = find_gaps(pixels, picture) | find_dead_areas(pixels, picture)
    counted = measured(image) & ~gaps
    if not counted.any():
        counted, gaps = gaps, counted
    origin = float(np.median(pixels[counted][:: max(1, int(counted.sum()) // 100_000)])) if counted.any() else 0.0
    values = np.where(counted, pixels - np.float64(origin), 0).astype(np.float32)
    if image.smear is not None:
        values -= image.smear * counted
    if not counted.any():
        return Screened(values, origin, counted, gaps)
    defects = find_defects(filled(values, counted), counted)
    counted &= ~defects
    return Screened(filled(values, counted), origin, counted, defects | gaps)


def with_smear(image: Image) -> Image:
    """A shrunk image with what its defects add to it. They are looked for at the full size, where they are sheer."""
    whole, image = image.unshrunk, replace(image, unshrunk=None)
    if whole is None or image.extent is None:
        return image
    values, origin, counted, defects = screen(with_smear(whole))
    mended = replace(whole, pixels=np.where(counted | defects, values + np.float64(origin), whole.pixels))
    smear = np.subtract(*(each.resampled(image.pixels.shape, image.extent) for each in (whole, mended)))
    smear[abs(smear) < 1e-5 * image.span] = 0  # rounding
    return replace(image, smear=smear) if smear.any() else image
