"""What a result's pictures hold, and the scales that they are shown on."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from bokeh import palettes

from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.images.image import Array, Image, Region

Scale = tuple[list[str], float, float]
"""A palette, and the values at its ends in the image's units."""

_TAIL = 0.02  # the share of pixels at each end that sets no window: zingers, dead pixels and bare detector


class Map(NamedTuple):
    meaning: str
    stored: Callable[[Result, Problem], Array]
    signed: bool = False

    def values(self, result: Result, problem: Problem) -> Array:
        """In the image's units, and NaN outside the picture."""
        image = problem.canvas
        values = (image.slope if self.signed else abs(image.slope)) * self.stored(result, problem)
        return values if image.padding is None else np.where(image.padding, np.nan, values)


def _true_error(result: Result, problem: Problem) -> Array:
    assert problem.reference is not None
    return np.subtract(result.mean, problem.reference.pixels)


MAPS = {
    "Expected error": Map("the likely distance from the clean image", lambda result, _: result.std),
    "Epistemic": Map("the posterior's spread", lambda result, _: result.epistemic),
    "Aleatoric": Map("the noise", lambda result, _: result.aleatoric),
    "Total": Map("the likely distance from a noisy image", lambda result, _: result.total),
    "Residual": Map("input − denoised", lambda result, problem: problem.image.pixels - result.mean, True),
    "True error": Map("result − clean", _true_error, True),
}
_OF_THE_NOISE = ("Aleatoric", "Total", "Residual")


def maps_of(problem: Problem) -> list[str]:
    """A restoration's noise lies on other pixels than its result, or on fewer."""
    return [
        name
        for name in MAPS
        if (problem.reference or name != "True error") and not (problem.restores and name in _OF_THE_NOISE)
    ]


class Wanted(NamedTuple):
    result: Result
    problem: Problem
    """Of the whole input, with the reference to score against."""
    region: Region | None
    strength: float
    map_name: str
    sample: int = 0
    """The number of a plausible image to show in place of the mean, from 1."""
    title: str = "Denoised"


class Drawn(NamedTuple):
    picture: Array
    title: str
    map: Array
    map_title: str
    scale: Scale


def draw(wanted: Wanted) -> Drawn:
    """Too slow for the event loop on a large image."""
    result, problem = wanted.result.blended(wanted.strength), replace(wanted.problem, region=wanted.region).cropped
    title = wanted.title if wanted.strength == 1 else f"At strength {wanted.strength:g}"
    if problem.reference is not None:
        title += f": {problem.score(result.mean):.2f} dB"
    name, values = wanted.map_name, MAPS[wanted.map_name].values(result, problem)
    fitted = values if problem.restores else values[problem.measurement.valid]  # saturation would dwarf the rest
    scale = map_scale([fitted], MAPS[name].signed)
    if (known := _thinned(values)).size and np.ptp(known) <= 1e-3 * abs(known[0]):
        name += f": {float(f'{known[0]:.3g}'):g} everywhere"
    if wanted.sample:
        return Drawn(result.samples(1, seed=wanted.sample)[0], f"Plausible image {wanted.sample}", values, name, scale)
    return Drawn(result.mean, title, values, name, scale)


def grey_scale(image: Image) -> Scale:
    """With the file's own tone curve or window, unless that is a bare window wider than the picture at both ends."""
    low, median, high = _bulk(image)
    levels, gamma = np.linspace(0, 1, 256), 1.0
    if image.window and (image.tone or not image.window[0] <= low <= high <= image.window[1]):
        (low, high), tone = image.window, image.tone or (0, 1)
        levels = np.interp(levels, np.linspace(0, 1, len(tone)), tone)
    else:  # a picture that is mostly bright would look washed out
        typical = (high - median if image.inverted else median - low) / (high - low)
        gamma = min(np.log(0.6) / np.log(np.clip(typical, 0.6, 0.9)), 2)
    brightness = (1 - levels if image.inverted else levels) ** gamma
    return [palettes.Greys256[round(255 * each)] for each in brightness], low, high


def window_limits(image: Image) -> tuple[float, float]:
    """The ends of a slider for the window: the image's range, short of pixels that lie far from all others."""
    low, _, high = _bulk(image)
    least, most = sorted(image.slope * limit + image.intercept for limit in image.limits)
    ends = [low, high, max(least, low - 3 * (high - low)), min(most, high + 3 * (high - low)), *(image.window or ())]
    if image.window is None:
        return min(ends), max(ends)
    reach = 10 * (image.window[1] - image.window[0])  # or a narrow window's handles would lie on one another
    return max(min(ends), image.window[0] - reach), min(max(ends), image.window[1] + reach)


def map_scale(maps: list[Array], signed: bool = False) -> Scale:
    """One scale for all of `maps`, which a few extreme pixels do not set, and on which an even map lies midway."""
    sizes = [abs(known) for values in maps if (known := _thinned(values)).size]
    high = float(max((max(np.quantile(each, 1 - _TAIL), 2 * np.median(each)) for each in sizes), default=0)) or 1.0
    return (list(palettes.Greys256), -1.3 * high, 1.3 * high) if signed else (list(palettes.Inferno256), 0, high)


def _bulk(image: Image) -> list[float]:
    """The lowest, the median and the highest of all but the extreme pixels, in the image's units."""
    values = np.quantile(_thinned(image.pixels, image.padding), [_TAIL, 0.5, 1 - _TAIL])
    if values[0] == values[2]:
        values[::2] = image.limits
    return sorted((image.slope * values + image.intercept).tolist())


def _thinned(values: Array, padding: Array | None = None) -> Array:
    """Some thousands of the finite values."""
    values = values if padding is None else values[~padding]
    sample = np.asarray(values.flat[:: values.size // 20_000 * 2 + 1], np.float64)
    return sample[np.isfinite(sample)]
