"""Noise whose direction changes from place to place, as CT's does along the rays that were weakened most."""

from functools import lru_cache

import numpy as np
from scipy import fft, ndimage

from coldpost.images.image import Array
from coldpost.noise.spectrum import ACROSS, DOWN, directional_filters

_DIRECTIONS = 8
_CELL, _REACH = 8, 1.2  # pixels; cells


def streaked(noise: Array, spectrum: Array, example: Array) -> Array:
    """`noise` of that `spectrum`, with its power shared among directions as in each part of `example`.

    Both are (side, side), for a side that is a multiple of 8. The local variance stays.
    """
    side, lobes = len(noise), _lobes(len(noise))
    bands = fft.irfft2(fft.rfft2(np.stack([noise, example]))[:, None] * lobes, (side, side))
    cells = np.square(bands[1]).reshape(_DIRECTIONS, side // _CELL, _CELL, -1, _CELL).mean((2, 4))
    found = ndimage.gaussian_filter(cells, (0, _REACH, _REACH)) + 1e-4
    expected = (directional_filters(DOWN, ACROSS, _DIRECTIONS) ** 2 * spectrum).mean((1, 2), keepdims=True)
    gains = np.sqrt(found / found.sum(0) / (expected / expected.sum()), dtype=np.float32)
    return (bands[0] * gains.repeat(_CELL, 1).repeat(_CELL, 2)).sum(0)


@lru_cache(4)
def _lobes(side: int) -> Array:
    return directional_filters(fft.fftfreq(side)[:, None], fft.rfftfreq(side), _DIRECTIONS).astype(np.float32)
