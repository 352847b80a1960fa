"""An image sorted into pixels that count and pixels that do not."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from coldpost.images.image import Array, Image
from coldpost.noise.defects import are_plain, find_dead_areas, find_defects, find_gaps
from coldpost.noise.filters import filled, robust_deviation
from coldpost.noise.usable import measured


class Screened(NamedTuple):
    values: Array
    """float32, less `origin`. Where they do not count, they are filled in from around."""
    origin: float
    """A middling stored value, so that float32 loses nothing of a small signal on a large offset."""
    valid: Array
    defects: Array
    """With `valid`, all that is picture. The rest is padding, NaN or constant."""


_SCREENED: WeakKeyDictionary[Image, Screened] = WeakKeyDictionary()  # the noise estimate and the fit both ask


def screen(image: Image) -> Screened:
    if image not in _SCREENED:
        _SCREENED[image] = _screened(image)
    return _SCREENED[image]


def _screened(image: Image) -> Screened:
    pixels = image.pixels
    picture = np.ones(pixels.shape, bool) if image.padding is None else ~image.padding
    is_sharp = image.size is None  # once shrunk, fine anatomy is as sheer as a defect, and true ones are in `smear`
    gaps = find_gaps(pixels, picture) | find_dead_areas(pixels, picture) if is_sharp else np.zeros_like(picture)
    valid = measured(image) & ~gaps
    if not valid.any():
        valid, gaps = gaps, valid
    origin = float(np.median(pixels[valid][:: max(1, int(valid.sum()) // 100_000)])) if valid.any() else 0.0
    values = np.where(valid, pixels - np.float64(origin), 0).astype(np.float32)
    if image.smear is not None:
        values -= image.smear * valid
    if not valid.any():
        return Screened(values, origin, valid, gaps)
    defects = find_defects(filled(values, valid), valid) if is_sharp else np.zeros_like(valid)
    valid &= ~defects
    return Screened(filled(values, valid), origin, valid, defects | gaps)


def with_smear(image: Image) -> Image:
    """A shrunk image with what its defects add to it. They are looked for at the full size, where they are sheer."""
    whole, image = image.unshrunk, replace(image, unshrunk=None)
    if whole is None or image.extent is None:
        return image
    values, origin, valid, defects = screen(whole := with_smear(whole))
    noise = max(robust_deviation(np.diff(values[::4])[valid[::4, 1:]]) / 2**0.5, 1e-5 * whole.span)
    if whole.smear is None and not are_plain(whole, abs(whole.pixels[defects] - origin - values[defects]) / noise):
        return image  # a few mild ones are as likely detail, and shrink to nothing
    mended = replace(whole, pixels=np.where(valid | defects, values + np.float64(origin), whole.pixels))
    smear = np.subtract(*(each.resampled(image.pixels.shape, image.extent) for each in (whole, mended)))
    smear[abs(smear) < 1e-5 * image.span] = 0  # rounding
    return replace(image, smear=smear) if smear.any() else image
