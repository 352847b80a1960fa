"""The noise of an image, from the image alone or with the user's hints."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from coldpost.errors import ImageError
from coldpost.images.image import Array, Image, Region
from coldpost.noise.filters import robust_deviation
from coldpost.noise.grain import Grain, Tiles
from coldpost.noise.hints import Hints
from coldpost.noise.level_fit import Blocks
from coldpost.noise.model import Noise, as_grid
from coldpost.noise.screening import Screened, screen
from coldpost.noise.spectrum import correlation_of, floor_of, is_nearly_white
from coldpost.noise.spectrum_fit import Patches
from coldpost.noise.stripes import stripe_deviation, without_stripes
from coldpost.noise.usable import clipping, is_drawing

_LEAST_DEVIATION = 1e-5  # as a share of the range
_AGREEMENT = 1.3  # the factor by which a given level may differ from the measured one without a word
_FAINT = 0.15  # noise under this share of the image's usual fine detail is as good as none
_COARSE = 0.92  # a correlation above which noise and anatomy are hard to tell apart
_ADVICE = "give a flat region, a repeat exposure or the noise level."


def estimate_noise(image: Image, hints: Hints | None = None, checks_grain: bool = True) -> Noise:
    """Unless it `checks_grain`, texture may pass for correlated noise, and the caller has to tell them apart."""
    hints = hints or Hints()
    screened = screen(image)
    if not screened.valid.any():
        raise ImageError(f"{image.name} has no measured pixels here: all are padding or NaN.")
    floor, ceiling = clipping(image.pixels, screened.valid)
    clipped = np.isin(image.pixels, [end for end in (floor, ceiling) if end is not None])
    if is_drawing(image.pixels):
        found = None
    elif hints.repeat is None:
        found = _measure(screened, screened.values, clipped, hints.flat, has_anatomy=hints.flat is None)
    else:
        repeat = screen(hints.repeat)
        both = screened.valid & repeat.valid
        difference = (screened.values - repeat.values) / np.float32(np.sqrt(2))
        found = _measure(screened._replace(valid=both), difference, clipped, None, has_anatomy=False)
    least = _LEAST_DEVIATION * (float(np.ptp(np.quantile(screened.values[::3, ::3], [0.02, 0.98]))) or image.span)
    if found is None or max(found.deviations) < least:
        if hints.flat or hints.repeat:
            source = "The flat region" if hints.flat else "The difference from the repeat exposure"
            raise ImageError(f"{source} holds no noise to measure.")
        found = Noise((0.0,), (least,))
    if hints.flat is None and hints.repeat is None:
        found = _doubted(found, image, screened, least)
        found = _without_texture(found, image, screened, clipped) if checks_grain else found
    found = replace(found, floor=floor, ceiling=ceiling, deviations=tuple(max(sd, least) for sd in found.deviations))
    if hints.repeat is not None:
        found = _doubted_repeat(found, image)
    return overridden(found, image, hints, least)


def _measure(
    image: Screened, samples: Array, clipped: Array, flat: Region | None, has_anatomy: bool, is_white: bool = False
) -> Noise | None:
    """The noise of `samples`, as a function of the brightness of `image`. None if there is none."""
    valid = image.valid
    stripes = stripe_deviation(samples, valid), stripe_deviation(samples.T, valid.T)
    samples, _ = without_stripes(samples, valid, stripes)
    inside = np.zeros_like(valid)
    inside[flat.slices if flat else ...] = True
    patches, variances = Patches(samples, valid & inside), None
    for _ in range(2):  # the spectrum and the level each sharpen the other's estimate
        if (spectra := patches.spectra(variances, has_anatomy)) is None:
            return None
        spectra = spectra.whitened() if is_white else spectra
        blocks = Blocks(samples, image.values, valid, clipped, spectra)
        if not blocks.usable.any():
            return None
        level = blocks.fit()
        noise = Noise(
            tuple((level.knots + image.origin * (len(level.knots) > 1)).tolist()),
            tuple(np.sqrt(level.variances).tolist()),
            round(correlation_of(spectra.noise), 3) + 0.0,
            spectrum=None if spectra.is_white else as_grid(spectra.noise),
            gains=None if level.gains is None else as_grid(level.gains),
        )
        deviations = noise.deviation_map(image.values + np.float64(image.origin))
        variances = patches.means(deviations.astype(float) ** 2)
        if flat is not None:
            noise = noise.scaled(np.sqrt(patches.variance(spectra) / variances.mean()))
    return replace(noise, stripes=stripes)


def _doubted(noise: Noise, image: Image, screened: Screened, least: float) -> Noise:
    """With a doubt if the estimate may have missed noise, and the most that this could amount to."""
    step = max(1, min(screened.values.shape) // 512)  # every few rows are enough, as the blur runs along them
    rows = screened.values[::step]
    detail = robust_deviation((rows - ndimage.gaussian_filter1d(rows, 6))[screened.valid[::step]])
    level = noise.typical(image)
    if level < max(_FAINT * detail, 2 * least):
        doubt = (
            "No noise was found beyond a faint grain, and the error bars are as large as the image's fine detail. "
            f"If it is noisy, {_ADVICE}"
        )
        return replace(noise, doubts=(doubt,), unexplained=detail)
    if noise.correlation > _COARSE:
        doubt = f"The noise is so coarse that part of it may have passed for anatomy. To be sure, {_ADVICE}"
        return replace(noise, doubts=(doubt,), unexplained=1.5 * level)
    return noise


def _without_texture(noise: Noise, image: Image, screened: Screened, clipped: Array) -> Noise:
    """`noise` if the image bears out its coarse part, and else the white noise beneath that, or a doubt."""
    if is_nearly_white(noise.power):
        return noise
    tiles, level = Tiles(screened.values, screened.valid & ~clipped), noise.typical(image)
    grain = tiles.judge(noise.deviation_map(screened.values + np.float64(screened.origin)), noise.power)
    if grain is Grain.TEXTURE:
        return _measure(screened, screened.values, clipped, None, has_anatomy=True, is_white=True) or noise
    if grain is Grain.UNSEEN and (white := tiles.finest()) < level / _AGREEMENT:
        doubt = f"Detail hides the noise, so only the finest grain was taken for it. If more remains, {_ADVICE}"
        unexplained = max(noise.unexplained, (level**2 - white**2) ** 0.5)
        return Noise((0.0,), (white,), doubts=(doubt,), unexplained=unexplained)
    floor = floor_of(noise.power)
    is_rounding = image.pixels.dtype.kind in "iu" and floor * level**2 < 0.2  # whole numbers make a floor of 1/12
    if grain is Grain.EVEN and not (noise.doubts or is_rounding or image.units == "HU"):  # a CT kernel makes this too
        doubt = f"An even grain was taken for noise, but may be texture. To be sure, {_ADVICE}"
        return replace(noise, doubts=(doubt,), unexplained=level * (1 - floor) ** 0.5)
    return noise


def _doubted_repeat(noise: Noise, image: Image) -> Noise:
    """Noise that two exposures share, through lag or overlapping slices, is missing from their difference."""
    level, alone = noise.typical(image), estimate_noise(image).typical(image)
    if alone < _AGREEMENT * level:
        return noise
    doubt = (
        f"The image alone shows {alone / level:.2g} times the noise that its difference from the repeat exposure does. "
        "If the two share noise, some of it remains."
    )
    return replace(noise, doubts=(doubt,), unexplained=float(np.sqrt(alone**2 - level**2)))


def overridden(noise: Noise, image: Image, hints: Hints, least: float) -> Noise:
    """With the user's level and correlation, and a doubt where the image contradicts them."""
    if hints.correlation is not None:
        noise = replace(noise, correlation=hints.correlation, spectrum=None)
    if hints.level is None:
        return noise
    found = noise.typical(image)
    given = replace(noise, levels=(0.0,), deviations=(max(hints.level, least),), gains=None, stripes=(0, 0))
    given = replace(given, doubts=(), unexplained=0.0)
    if noise.doubts or 1 / _AGREEMENT < hints.level / found < _AGREEMENT:
        return given
    consequence = "detail may be lost" if hints.level > found else "noise may remain"
    doubt = f"The given noise level is {hints.level / found:.2g} times what the image shows, so {consequence}."
    return replace(given, doubts=(doubt,), unexplained=float(np.sqrt(max(found**2 - hints.level**2, 0))))
