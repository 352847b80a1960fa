"""The noise of an image, from the image alone or with the user's hints."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import ndimage, special

from coldpost.cores import one_thread
from coldpost.deferred import torch
from coldpost.errors import ImageError
from coldpost.images.image import Array, Image, Region
from coldpost.noise.filters import robust_deviation
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise, as_grid
from coldpost.noise.mosaic import find_mosaic
from coldpost.noise.patches import Patches, patches_of
from coldpost.noise.periodogram import refutes
from coldpost.noise.reader import CURVE_TERMS, READER, basis, learnt_weights
from coldpost.noise.screening import Screened, screen
from coldpost.noise.spectrum import FREQUENCY, SIDE, correlation_of, floor_of
from coldpost.noise.stripes import stripe_deviation, without_stripes
from coldpost.noise.usable import clipping, is_drawing
from coldpost.notices import Notice

_PATCHES = 1200
_KNOTS, _CELLS = 24, 16  # of the curve, and a side of the gains
_EVEN = 0.04  # a level that varies by less over the picture counts as constant
_LEAST_DEVIATION = 1e-5  # as a share of the range
_AGREEMENT = 1.3  # the factor by which two levels may differ without a word
_PLAIN = 1.1  # coloured noise with less, over the white reading, cannot hide a texture
_FAINT = 0.003  # of the detail. With so low a floor the image was smoothed, and any of its detail may be noise.
_UNSURE = 0.15  # a probability, from which the less likely reading of the noise counts too
_FLOORS = 0.065, 0.25  # shares of the power: back-projection leaves a lower floor, and above, little is coarse
_LEAN = 0.4  # of the expected error, as real CT noise shows it
_VAGUE = 0.25  # an expected error in the log deviation
_ADVICE = "give a flat region, a repeat exposure or the noise level."
_NO_NOISE = Notice("no-noise", f"No noise was found. If the image is noisy, {_ADVICE}")


def estimate_noise(image: Image, hints: Hints | None = None) -> Noise:
    hints = hints or Hints()
    if (mosaic := find_mosaic(image.pixels)) is None:
        return _estimate(image, hints)
    flat, repeat = hints.flat and mosaic.first_phase(hints.flat), hints.repeat and mosaic.parted(hints.repeat)
    noise = _estimate(parted := mosaic.parted(image), replace(hints, flat=flat, repeat=repeat))
    even = replace(noise, gains=None)  # a place in the parted image is none in the whole
    return even.scaled(noise.typical(parted) / even.typical(parted))


def _estimate(image: Image, hints: Hints) -> Noise:
    screened = screen(image)
    if not screened.valid.any():
        raise ImageError(f"{image.name} has no measured pixels here: all are padding or NaN.")
    floor, ceiling = clipping(image.pixels, screened.valid)
    clipped = np.isin(image.pixels, [end for end in (floor, ceiling) if end is not None])
    if is_drawing(image.pixels):
        found = None
    elif hints.repeat is not None:
        repeat = screen(hints.repeat)
        difference = (screened.values - repeat.values) / np.float32(np.sqrt(2))
        found = _read(screened._replace(valid=screened.valid & repeat.valid), clipped, pure_noise=difference)
    elif hints.flat is not None:
        found = _read_flat(screened, clipped, hints.flat)
    else:
        found = _read(screened, clipped)
    step = max(1, min(image.pixels.shape) // 256)
    span = float(np.ptp(np.quantile(screened.values[::step, ::step], [0.02, 0.98]))) or image.span
    least = _LEAST_DEVIATION * span
    if found is None or max(found.deviations) < least:
        if hints.flat or hints.repeat:
            source = "The flat region" if hints.flat else "The difference from the repeat exposure"
            raise ImageError(f"{source} holds no noise to measure.")
        found = Noise((0.0,), (least,))
    finest, detail = _grain(screened, step)
    if max(found.deviations) < 2 * least or (found.doubts and finest < _FAINT * detail):
        found = replace(found, doubts=(_NO_NOISE,), unexplained=detail)
    found = replace(found, floor=floor, ceiling=ceiling, deviations=tuple(max(sd, least) for sd in found.deviations))
    if hints.repeat is not None:
        found = _doubted_repeat(found, image)
    return overridden(found, image, hints, least)


def _grain(image: Screened, step: int) -> tuple[float, float]:
    """The usual size of the finest grain, and of all that a blur of 6 px removes, along every `step`th row."""
    rows, valid = image.values[::step], image.valid[::step]
    finest = np.diff(np.diff(rows, 6, 0), 6, 1)[valid[3:-3, 3:-3]] / 924  # which leaves white noise its size
    return robust_deviation(finest), robust_deviation((rows - ndimage.gaussian_filter1d(rows, 6))[valid])


def _read(image: Screened, clipped: Array, pure_noise: Array | None = None) -> Noise | None:
    """What the reader finds in `image`, or in `pure_noise` at its brightnesses. None if nothing varies."""
    samples, valid = image.values if pure_noise is None else pure_noise, image.valid
    stripes = stripe_deviation(samples, valid), stripe_deviation(samples.T, valid.T)
    samples, _ = without_stripes(samples, valid, stripes)
    if (patches := patches_of(samples, image.values, valid, clipped, pure_noise is None, _PATCHES)) is None:
        return None
    with one_thread(), torch.no_grad(), torch.autocast("cpu", enabled=False):
        shown = (torch.tensor(each, dtype=torch.float32)[None] for each in patches[:4])
        coefficients, power, whiteness, log_error = (each[0] for each in READER.forward(learnt_weights(), *shown))
        white = replace(_level(coefficients, patches, image.origin), stripes=stripes)
    is_white, error = special.expit(float(whiteness)), float(log_error.exp())
    measured = power.view(SIDE, SIDE).numpy()
    spectrum, excess = measured / measured.mean(), float(measured.mean() ** 0.5)
    coloured = _coloured(white, measured)
    # The mean of the two readings, by their odds. Training leans low, as that is safer, which `_LEAN` takes back.
    lean = np.exp(2 * _LEAN * min(error, _VAGUE))
    noise = white if is_white > 1 - _UNSURE else _coloured(white, is_white + (1 - is_white) * lean * measured)
    if pure_noise is not None:  # there cannot be more than all of it
        relative = (samples - samples[valid].mean()) / noise.deviation_map(image.values + np.float64(image.origin))
        share = float(relative[valid & ~clipped].std())
        return replace(noise.scaled(min(share, 1)), stripes=stripes)
    # To erase detail is worse than to leave noise, so in doubt only the white floor is removed.
    most, least = (float(np.median(each.deviations)) for each in (coloured, white))
    if error > _VAGUE:
        doubt = Notice(
            "noise-hidden", f"Detail hides the noise, so only its finest grain was removed. If more is noise, {_ADVICE}"
        )
        return replace(white, doubts=(doubt,), unexplained=max((most * np.exp(error)) ** 2 - least**2, 0) ** 0.5)
    is_ambiguous = excess > _AGREEMENT and (is_white > _UNSURE or _lies_on_floor(coloured))
    if is_white < 1 - _UNSURE and (is_ambiguous or (excess > _PLAIN and refutes(image, valid & ~clipped, coloured))):
        doubt = Notice("grain-kept", f"An even grain was kept, as it may be texture. If it is noise, {_ADVICE}")
        share = min(excess * floor_of(spectrum) ** 0.5, 1)
        floor = replace(white.scaled(share), stripes=stripes)
        return replace(floor, doubts=(doubt,), unexplained=(most**2 - (share * least) ** 2) ** 0.5)
    return noise


def _coloured(white: Noise, power: Array) -> Noise:
    """With `power` times the variance of `white` at each frequency."""
    spectrum, noise = power / power.mean(), white.scaled(float(power.mean() ** 0.5))
    correlation = round(correlation_of(spectrum), 3) + 0.0
    return replace(noise, correlation=correlation, spectrum=as_grid(spectrum), stripes=white.stripes)


def _lies_on_floor(noise: Noise) -> bool:
    """Whether even grain stands on a plateau of white noise. If the two vary together, as in CT, both are noise."""
    floor, shoulder = floor_of(noise.power), noise.power[abs(FREQUENCY - 0.44) < 0.03].mean()
    return noise.gains is None and _FLOORS[0] < floor < _FLOORS[1] and shoulder < 2.2 * floor


def _level(coefficients: torch.Tensor, patches: Patches, origin: float) -> Noise:
    """White noise with the curve and the gains that `coefficients` of the reader's basis stand for."""

    def log_deviations(places: Array, terms: slice) -> Array:
        return (basis(torch.tensor(places, dtype=torch.float32))[..., terms] @ coefficients[terms]).double().numpy() / 2

    by_brightness, by_position = slice(CURVE_TERMS), slice(CURVE_TERMS, None)
    curve, gain = (log_deviations(patches.places, terms) for terms in (by_brightness, by_position))
    levels, deviations, gains = np.zeros(1), np.exp([curve.mean()]), None
    if curve.std() > _EVEN:
        # Dense at the patches' ends, and on past them, as peaks are narrower than a patch.
        knots = np.r_[-0.2, -0.02, 0.5 - np.cos(np.linspace(0, np.pi, _KNOTS - 5)) / 2, 1.02, 1.2, 1.5]
        levels = origin + patches.ends[0] + knots * np.ptp(patches.ends)
        deviations = np.exp(log_deviations(np.c_[knots, knots, knots], by_brightness))
    if gain.std() > _EVEN:
        centres = np.moveaxis(np.indices((1, _CELLS, _CELLS))[:, 0] + 0.5, 0, -1) / _CELLS
        gains = as_grid(np.exp(log_deviations(centres, by_position).clip(gain.min(), gain.max()) - gain.mean()))
    return Noise(tuple(levels.tolist()), tuple((patches.unit * np.exp(gain.mean()) * deviations).tolist()), gains=gains)


def _read_flat(image: Screened, clipped: Array, flat: Region) -> Noise | None:
    """The noise in the region `flat`. It varies as the whole image shows, if that agrees with the region."""
    values, valid = image.values[flat.slices], image.valid[flat.slices]
    if (
        not valid.any()
        or (part := _read(image._replace(values=values, valid=valid), clipped[flat.slices], values)) is None
    ):
        return None
    stored = image.values + np.float64(image.origin)
    level, whole = float(np.mean(part.deviation_map(stored[flat.slices]))), _read(image, clipped)
    ratio = level / float(np.mean(whole.deviation_map(stored)[flat.slices])) if whole else np.inf
    if whole is None or not 1 / _AGREEMENT**2 < ratio < _AGREEMENT**2:
        return replace(part, levels=(0.0,), deviations=(level,), gains=None, doubts=(), unexplained=0.0)
    return Noise(
        whole.levels,
        whole.scaled(ratio).deviations,
        part.correlation,
        spectrum=part.spectrum,
        gains=whole.gains,
        stripes=whole.stripes,
    )


def _doubted_repeat(noise: Noise, image: Image) -> Noise:
    """Noise that two exposures share, through lag or overlapping slices, is missing from their difference."""
    level, alone = noise.typical(image), estimate_noise(image).typical(image)
    if alone < _AGREEMENT * level:
        return noise
    doubt = Notice(
        "repeat-shares-noise",
        f"The image alone shows {alone / level:.2g} times the noise that its difference from the repeat exposure does. "
        "If the two share noise, some of it remains.",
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
    doubt = Notice(
        "level-disagrees",
        f"The given noise level is {hints.level / found:.2g} times what the image shows, so {consequence}.",
    )
    return replace(given, doubts=(doubt,), unexplained=float(np.sqrt(max(found**2 - hints.level**2, 0))))
