"""How finely a result must be written, judged by its input alone so that it is known before the fit."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from coldpost.images import dicom
from coldpost.images.image import Array, Image
from coldpost.images.tiff.imagej import has_curve

_MR_IMAGE_STORAGE = "1.2.840.10008.5.1.4.1.1.4"
_BLOCK = 8  # pixels, over which a mean stands in for the result and a deviation for the noise
_MOST_BLOCKS = 128  # along a side
_FEW_LEVELS = 32
_FEW_COUNTS = 8
# A result may keep a tenth of the noise, and rounding adds 0.29 in squares: 4% at this deviation, 30% at a third.
_LOW_NOISE = 10
_OVERSHOOT = 1.25  # of a restoration beyond its input's values


class _Need(IntEnum):
    """Why whole numbers are too coarse. Each value is the gain that mends it."""

    NONE = 1
    LOW_NOISE = 16
    FEW_COUNTS = 1024


class Precision(NamedTuple):
    """What a file gets beyond its source's whole numbers."""

    is_float: bool = False
    gain: int = 1
    """The steps that a DICOM file has for each of its source's."""

    @classmethod
    def of(cls, images: Iterable[Image]) -> "Precision":
        """The finest precision that any of `images` needs, as they are written together."""
        need, largest, first = _Need.NONE, 1.0, None
        for image in images:
            first = first or image
            if np.dtype(image.depth).kind == "f":
                return cls()
            need, picture = max(need, _need(image)), True if image.padding is None else ~image.padding
            extremes = image.pixels.min(initial=0, where=picture), image.pixels.max(initial=0, where=picture)
            largest = max(largest, *(abs(float(each)) for each in extremes))
        if first is None or need == _Need.NONE:
            return cls()
        if first.format != "dicom":
            return cls(is_float=not has_curve(first))
        allowed = dicom.rescalable(first)
        gain = _gain(allowed, largest, need) if allowed and (allowed.is_expected or need == _Need.FEW_COUNTS) else 1
        # MR counts nothing, and an empty slice is no reason for its series to stop being DICOM.
        is_float = (
            gain == 1 and need == _Need.FEW_COUNTS and dicom.class_of(dicom.header_of(first)) != _MR_IMAGE_STORAGE
        )
        return cls(is_float, gain)

    def format_for(self, format: str) -> str:
        return "tiff" if self.is_float and format in ("png", "jpeg", "dicom") else format


def _need(image: Image) -> _Need:
    """Rounding adds to the noise of a result that has little, and biases one of few counts or levels."""
    blocks = _blocks(image.pixels).astype(float)
    if image.padding is not None:
        blocks = blocks[~_blocks(image.padding).any(axis=1)]
    means, deviations = blocks.mean(axis=1), blocks.std(axis=1)
    if not (is_live := deviations > 0).any() or np.median(deviations[is_live]) >= _LOW_NOISE:
        return _Need.NONE
    levels, counts = np.ptp(np.quantile(means, [0.001, 0.999])), np.quantile(abs(means[is_live]), 0.9)
    if levels < _FEW_LEVELS or counts < _FEW_COUNTS:
        return _Need.FEW_COUNTS
    is_picture = np.dtype(image.depth).itemsize == 1  # made to be looked at, and seldom noisier than this
    return _Need.NONE if is_picture else _Need.LOW_NOISE


def _blocks(values: Array) -> Array:
    """Square blocks that are spread evenly over the image, as (blocks, pixels)."""
    down, across = (_BLOCK * (1 + side // (_BLOCK * _MOST_BLOCKS + 1)) for side in values.shape)
    return np.lib.stride_tricks.sliding_window_view(values, (_BLOCK, _BLOCK))[::down, ::across].reshape(-1, _BLOCK**2)


def _gain(allowed: "dicom.Rescalable", largest: float, most: int) -> int:
    """The largest power of two that leaves room in 16 bits."""
    room = 2 ** (16 - allowed.is_signed) / min(_OVERSHOOT * largest, 2 ** (allowed.bits - allowed.is_signed))
    return int(np.clip(2 ** np.floor(np.log2(room)), 1, most))
