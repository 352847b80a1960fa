"""Which values get which shades and ticks, so that a figure and the dashboard show a picture alike."""

import math
from typing import NamedTuple

import numpy as np

from coldpost.images.display import Display
from coldpost.images.image import Array, Image

_TAIL = 0.02  # the share of pixels at each end that sets no window: zingers, dead pixels and bare detector
_MOST_TICKS = 4


class Greys(NamedTuple):
    """256 brightnesses from 0 to 1, at even steps from `low` to `high` in the image's units."""

    brightness: Array
    low: float
    high: float

    @classmethod
    def linear(cls, low: float, high: float, inverted: bool) -> "Greys":
        levels = np.linspace(0, 1, 256)
        return cls(1 - levels if inverted else levels, low, high)

    @classmethod
    def suiting(cls, look: Image | Display, values: Array, limits: tuple[float, float]) -> "Greys":
        """The scale of the file's tone curve or window, unless that is a bare window wider than `values`."""
        low, median, high = bulk(look, values, limits)
        levels, gamma = np.linspace(0, 1, 256), 1.0
        if look.window and (look.tone or not look.window[0] <= low <= high <= look.window[1]):
            (low, high), tone = look.window, look.tone or (0, 1)
            levels = np.interp(levels, np.linspace(0, 1, len(tone)), tone)
        else:  # a picture that is mostly bright would look washed out
            typical = (high - median if look.inverted else median - low) / (high - low)
            gamma = min(np.log(0.6) / np.log(np.clip(typical, 0.6, 0.9)), 2)
        return cls((1 - levels if look.inverted else levels) ** gamma, low, high)


def bulk(look: Image | Display, values: Array, limits: tuple[float, float]) -> list[float]:
    """The lowest, the median and the highest of all but the extreme stored `values`, in the image's units.

    Where those are all alike, `limits` are the ends.
    """
    known = thinned(values)
    found = np.quantile(known if known.size else limits[0], [_TAIL, 0.5, 1 - _TAIL]).astype(float)
    if found[0] == found[2]:
        found[::2] = limits
    return sorted((look.slope * found + look.intercept).tolist())


def map_limit(maps: list[Array], signed: bool = False) -> float:
    """The top of one scale for all `maps`, which a few extreme pixels do not set; an even map lies midway."""
    sizes = [abs(known) for values in maps if (known := thinned(values)).size]
    high = float(max((max(np.quantile(each, 1 - _TAIL), 2 * np.median(each)) for each in sizes), default=0)) or 1.0
    return 1.3 * high if signed else high


def thinned(values: Array) -> Array:
    """A sample of some thousands of the finite values."""
    sample = np.asarray(values.flat[:: values.size // 20_000 * 2 + 1], np.float64)
    return sample[np.isfinite(sample)]


def surface_shades(values: Array) -> tuple[Array, float, float]:
    """512 places in a palette, from 0 to 1, at even steps between the lowest and the highest of `values`.

    Half of the palette goes to their better half, so that one collapse hides no hill.
    """
    known = values[np.isfinite(values)]
    low, median, high = np.quantile(known, [0, 0.5, 1]).tolist() if known.size else (0.5, 0.5, 0.5)
    steps = np.linspace(0, 1, 512)
    if not low < high:
        return steps, low - 0.5, low + 0.5
    return np.interp(steps, [0, np.clip((median - low) / (high - low), 0.5, 0.97), 1], [0, 0.5, 1]), low, high


def log_ticks(low: float, high: float) -> list[float]:
    """At most four round values, for a logarithmic axis of any width."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for digits in ((1,), (1, 3), range(1, 10)):
        values = [float(f"{digit}e{power}") for power in powers for digit in digits]
        if len(inside := [value for value in values if low <= value <= high]) > 1:
            break
    return inside[:: math.ceil(len(inside) / _MOST_TICKS)]
