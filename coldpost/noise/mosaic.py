"""A fixed pattern that repeats every few pixels, as colour filters and interleaved amplifiers give. It is no noise."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from coldpost.images.image import Array

_PERIODS = (2, 3, 4, 6, 8)
_CELL, _MOST_CELLS = 24, 8  # pixels, a multiple of every period; cells a side
_LEAST_GAIN = 0.05


class Mosaic(NamedTuple):
    """A pixel holds gain · value + offset. Both are (period, period), and tile the image from its first pixel."""

    gains: Array
    offsets: Array

    def removed(self, pixels: Array) -> Array:
        return (pixels - _tiled(self.offsets, pixels)) / self.gain_map(pixels)

    def applied(self, values: Array) -> Array:
        return values * self.gain_map(values) + _tiled(self.offsets, values)

    def gain_map(self, like: Array) -> Array:
        return _tiled(self.gains, like)


def find_mosaic(pixels: Array, valid: Array) -> Mosaic | None:
    """Each phase's line against the mean over one period around it. None unless most of the image has the pattern."""
    if (period := _period(pixels, valid)) is None:
        return None
    around, known = ndimage.uniform_filter(pixels, period), ndimage.minimum_filter(valid, period, mode="constant")
    gains, offsets = np.empty((2, period, period), np.float32)
    for row, column in np.ndindex(period, period):
        phase = np.s_[row::period, column::period]
        means, own = (each[phase][known[phase]].astype(float) for each in (around, pixels))
        gain = np.mean((means - means.mean()) * own) / means.var() if np.ptp(means) else 1
        gains[row, column] = max(gain, _LEAST_GAIN)
        offsets[row, column] = own.mean() - gains[row, column] * means.mean()
    return Mosaic(gains, offsets)


def _period(pixels: Array, valid: Array) -> int | None:
    """The shortest whose pattern is about the strongest, of those on which cells all over the image agree."""
    if min(pixels.shape) < _CELL:
        return None
    spaced = tuple(slice(None, None, _CELL * -(-side // _CELL // _MOST_CELLS)) for side in pixels.shape)
    cells, known = (sliding_window_view(each, (_CELL, _CELL))[spaced] for each in (pixels, valid))
    cells, strengths = cells[known.mean((2, 3)) > 0.9], {}
    for period in _PERIODS if len(cells) > 3 else ():
        detail = cells - ndimage.uniform_filter(cells, (1, period, period), mode="mirror")
        patterns = detail.reshape(len(cells), -1, period, _CELL // period, period).mean((1, 3))
        patterns -= patterns.mean((1, 2), keepdims=True)
        common = np.median(patterns, 0)
        scatter = np.median(np.square(patterns - common).mean((1, 2)))
        if np.mean(common**2) > (1 + 30 / len(cells)) * scatter:
            strengths[period] = np.mean(common**2)
    return next((period for period, each in strengths.items() if each > 0.9 * max(strengths.values())), None)


def _tiled(pattern: Array, like: Array) -> Array:
    rows, columns = like.shape
    return np.tile(pattern, (rows // len(pattern) + 1, columns // len(pattern) + 1))[:rows, :columns]
