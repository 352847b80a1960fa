"""What a result's pictures hold, and the scales that they are shown on."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from bokeh import palettes

from coldpost.figures.scales import Greys, bulk, map_limit, thinned
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.images.image import Array, Image, Region

Scale = tuple[list[str], float, float]
"""A palette, and the values at its ends in the image's units."""


class Map(NamedTuple):
    meaning: str
    stored: Callable[[Any, Problem], Array]
    signed: bool = False
    """A difference, which is of the bare estimate, so that another method's has it too."""

    def values(self, result: Result | Array, problem: Problem) -> Array:
        """The map in the image's units, and NaN outside the picture."""
        image, subject = problem.canvas, result.mean if self.signed and isinstance(result, Result) else result
        values = (image.slope if self.signed else abs(image.slope)) * self.stored(subject, problem)
        return values if image.padding is None else np.where(image.padding, np.nan, values)


def _true_error(estimate: Array, problem: Problem) -> Array:
    assert problem.reference is not None
    return np.subtract(estimate, problem.reference.pixels)


MAPS = {
    "Expected error": Map("the likely distance from the clean image", lambda result, _: result.std),
    "Epistemic": Map("the posterior's spread", lambda result, _: result.epistemic),
    "Aleatoric": Map("the noise", lambda result, _: result.aleatoric),
    "Total": Map("the likely distance from a noisy image", lambda result, _: result.total),
    "Residual": Map("input − denoised", lambda estimate, problem: problem.image.pixels - estimate, True),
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
    """The problem of the whole input, with the reference to score against."""
    region: Region | None
    strength: float
    map_name: str
    sample: int = 0
    """The number of a plausible image to show in place of the mean, from 1."""
    title: str = "Denoised"
    first: Result | None = None
    """The fit that this one has gone on from under the sliders, whose map set the colours."""


class Drawn(NamedTuple):
    picture: Array
    title: str
    map: Array
    map_title: str
    scale: Scale
    score: float
    """The score of the result as weakened to its strength."""


def draw(wanted: Wanted) -> Drawn:
    """Too slow for the event loop on a large image."""
    problem = replace(wanted.problem, region=wanted.region).cropped
    result = wanted.result.blended(wanted.strength, problem.score if problem.reference else None)
    title = wanted.title if wanted.strength == 1 else f"At strength {wanted.strength:g}"
    if problem.reference is not None:
        title += f": {problem.score(result.mean):.2f} dB"
    name, values = wanted.map_name, MAPS[wanted.map_name].values(result, problem)
    scale = _scale_of(values, name, problem)
    if wanted.first:
        first = MAPS[name].values(wanted.first.blended(wanted.strength), problem)
        scale = _steadied(scale, _scale_of(first, name, problem))
    if (known := thinned(values)).size and np.ptp(known) <= 1e-3 * abs(known[0]):
        name += f": {float(f'{known[0]:.3g}'):g} everywhere"
    picture = result.samples(1, seed=wanted.sample)[0] if wanted.sample else result.mean
    return Drawn(
        picture, f"Plausible image {wanted.sample}" if wanted.sample else title, values, name, scale, result.score
    )


def _scale_of(values: Array, name: str, problem: Problem) -> Scale:
    fitted = values if problem.restores else values[problem.measurement.valid]  # saturation would dwarf the rest
    return map_scale([fitted], MAPS[name].signed)


def _steadied(scale: Scale, first: Scale) -> Scale:
    """A fit that goes on keeps its map's colours, or a wider posterior would look the same.

    They give way only as far as they must for the map to stay readable, so a much larger error is still bright.
    """
    (palette, low, high), factor = scale, min(max(first[2] / scale[2], 0.7), 3)
    return palette, factor * low, factor * high


def grey_scale(image: Image) -> Scale:
    brightness, low, high = Greys.suiting(image, _picture(image), image.limits)
    return [palettes.Greys256[round(255 * each)] for each in brightness], low, high


def window_limits(image: Image) -> tuple[float, float]:
    """The ends of a slider for the window: the image's range, short of pixels that lie far from all others."""
    low, _, high = bulk(image, _picture(image), image.limits)
    least, most = sorted(image.slope * limit + image.intercept for limit in image.limits)
    ends = [low, high, max(least, low - 3 * (high - low)), min(most, high + 3 * (high - low)), *(image.window or ())]
    if image.window is None:
        return min(ends), max(ends)
    reach = 10 * (image.window[1] - image.window[0])  # or a narrow window's handles would lie on one another
    return max(min(ends), image.window[0] - reach), min(max(ends), image.window[1] + reach)


def map_scale(maps: list[Array], signed: bool = False) -> Scale:
    """One colour scale for all of `maps`."""
    high = map_limit(maps, signed)
    return (list(palettes.Greys256), -high, high) if signed else (list(palettes.Inferno256), 0, high)


def _picture(image: Image) -> Array:
    return image.pixels if image.padding is None else image.pixels[~image.padding]
