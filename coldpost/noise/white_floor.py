"""The noise of data that are to be restored.

Such data are often small or nearly clean, and then fine anatomy passes for correlated noise. Their
white floor does not: it is read from the highest frequencies of those blocks that are quietest at
the other frequencies (Ponomarenko et al. 2007). Choosing by one band leaves the other unbiased.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from coldpost.images.image import Array, Image
from coldpost.noise.estimation import estimate_noise, overridden
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise
from coldpost.noise.spectrum import coloured_noise
from coldpost.noise.usable import measured
from coldpost.notices import Notice

_SQUARE, _RUN = (8, 8), (1, 16)
_MOST_BLOCKS = 60_000
_QUIET = 0.15  # the share of the blocks
_LEAST_NOISE = 2e-4  # of the range: no operator describes a device better than this


def hinted(estimator: Callable[[Image], Noise], image: Image, hints: Hints) -> Noise:
    """The noise by one of the estimators below, as far as the `hints` leave it open."""
    if hints.flat is not None or hints.repeat is not None:
        return estimate_noise(image, hints)
    noise, least = estimator(image), _LEAST_NOISE * image.span
    noise = replace(noise, deviations=tuple(max(deviation, least) for deviation in noise.deviations))
    return overridden(noise, image, hints, least)


def noise_of_picture(image: Image) -> Noise:
    """The white floor where there is a plain one, as that is more exact on a small picture, or the usual estimate."""
    noise, where = estimate_noise(image), measured(image)
    blocks = _spectra(image.pixels, where, _SQUARE)
    if len(blocks) < 100 and where.mean() < 0.9:  # a dense mask leaves no neighbours, so close its gaps
        runs = _spectra(image.pixels[where][None], where[where][None], _RUN)
        if len(runs) >= 20:
            return replace(_floor(runs), floor=noise.floor, ceiling=noise.ceiling)
    if noise.correlation < 0.05 or len(blocks) < 100:
        return noise
    floor = _floor(blocks)
    has_floor = floor.typical(image) > 0.3 * noise.typical(image)  # noise under a soft kernel has none
    if has_floor and not _has_plateau(image, where, noise):
        return replace(floor, floor=noise.floor, ceiling=noise.ceiling, stripes=noise.stripes)
    return estimate_noise(image)


def noise_of_table(image: Image) -> Noise:
    """Along the rows alone, as neighbouring samples may have nothing in common."""
    noise, signal = _along_rows(image), image.pixels[_nonzero(image)]
    if not noise.doubts and noise.typical(image) > 0.3 * signal.std():
        doubt = Notice(
            "noise-like-signal",
            "The noise cannot be told from the signal in these data, so detail may be lost. Give the noise level.",
        )
        return replace(noise, doubts=(doubt,))
    return noise


def noise_of_sinogram(image: Image) -> Noise:
    """Along the views, and across them where the detector's blur hides it."""
    return _with_blur(_along_rows(image), _spectra(image.pixels.T, _nonzero(image).T, _RUN))


def _nonzero(image: Image) -> Array:
    """An operator may give exact zeros for what it does not measure."""
    return measured(image) & (image.pixels != 0)


def _along_rows(image: Image) -> Noise:
    values = image.pixels[_nonzero(image)][None]
    if len(blocks := _spectra(values, np.ones(values.shape, bool), _RUN)) < 20:
        return Noise(
            (0.0,),
            (0.0,),
            doubts=(Notice("noise-unmeasured", "The noise could not be measured, so give the noise level."),),
        )
    return _floor(blocks)


def _spectra(pixels: Array, where: Array, block: tuple[int, int]) -> Array:
    """(blocks, *block): the DCTs of evenly spread blocks that hold measured pixels alone."""
    if any(np.less(pixels.shape, block)):
        return np.empty((0, *block))
    step = int((pixels.size / _MOST_BLOCKS) ** (1 if len(pixels) == 1 else 0.5)) + 1
    values, known = (sliding_window_view(each, block)[::step, ::step] for each in (pixels, where))
    return fft.dctn(values[known.all((2, 3))].astype(float), axes=(1, 2), norm="ortho")


def _power(blocks: Array, low: float, high: float) -> Array:
    """Each block's, between two shares of the highest frequency."""
    orders = np.add(*np.indices(blocks.shape[1:]))
    band = (orders >= low * orders.max()) & (orders < high * orders.max())
    return np.mean(blocks[:, band] ** 2, 1)


def _quiet(blocks: Array, share: float = _QUIET) -> Array:
    activity = _power(blocks, 0.14, 0.64)
    return blocks[activity <= np.quantile(activity, share)]


def _deviation(blocks: Array) -> float:
    return float(np.sqrt(_power(blocks, 0.64, 2).mean()))


def _floor(blocks: Array) -> Noise:
    """White noise, which follows the brightness only if that plainly matters."""
    brightness = blocks[:, 0, 0] / np.sqrt(blocks[0].size)
    darkest, brightest = np.quantile(brightness, [0.01, 0.99])
    edges = np.linspace(darkest, brightest, 5)[1:-1]
    groups = [group for part in range(4) if (group := np.digitize(brightness, edges) == part).sum() >= 400]
    deviations = [_deviation(_quiet(blocks[group])) for group in groups]
    steps = np.diff(deviations)
    if len(groups) > 1 and max(deviations) > 1.5 * min(deviations) and (min(steps) > 0 or max(steps) < 0):
        return Noise(tuple(float(brightness[group].mean()) for group in groups), tuple(deviations))
    return Noise((0.0,), (_deviation(_quiet(blocks)),))


def _has_plateau(image: Image, where: Array, noise: Noise) -> bool:
    """Whether the quietest third of the picture is evenly grainy, as under noise. Anatomy is not."""

    def rise(power: Array) -> float:
        quietest, quiet = np.quantile(power, [0.1, 0.3])
        return float(np.sqrt(quiet / quietest))

    deviations = noise.deviation_map(np.where(where, image.pixels, noise.levels[0]))
    variances = _spectra(deviations, where, _SQUARE)[:, 0, 0] ** 2
    drawn = coloured_noise(noise.power, (200, 200), np.random.default_rng(0))
    pure = _power(_spectra(drawn, np.isfinite(drawn), _SQUARE), 0.2, 0.55)
    return rise(_power(_spectra(image.pixels, where, _SQUARE), 0.2, 0.55) / variances) < 1.1 * rise(pure)


def _with_blur(noise: Noise, across_views: Array) -> Noise:
    """A detector's blur hides noise along a view, but not from view to view. There it shows wherever rays pass air."""
    if len(across_views) < 100:
        return noise
    air = _quiet(across_views, 0.02)
    level = _deviation(air)
    is_white = _power(air, 0.05, 0.64).mean() < level**2
    return noise.scaled(max(level / min(noise.deviations), 1)) if is_white and min(noise.deviations) > 0 else noise
