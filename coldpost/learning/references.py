"""A full-dose or repeated exposure as a target. A network would learn any way in which it differs from its image."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from coldpost.errors import ImageError
from coldpost.images.image import Array, Image
from coldpost.noise.estimation import estimate_noise
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise
from coldpost.noise.screening import screen

_MOST_OVER_OWN = 1.5
_LEAST_CORRELATION = 0.7  # below it, the scene has too little contrast to show a gain


def matched(reference: Image, image: Image, name: str) -> Image:
    """`reference` at the brightness and contrast of `image`, by Deming's regression. It is NaN where either is void."""
    known = screen(image).valid & (True if reference.padding is None else ~reference.padding)
    ours, theirs = (np.where(known, each.pixels.astype(float), np.nan) for each in (image, reference))
    if np.isnan(_finest(ours)).all():
        raise ImageError(f"{name} and its reference have too few pixels in common.")
    ratio = 1 / _own_share(ours, theirs, name) - 1  # of the two noises' variances
    _check_aligned(ours, theirs, name)
    centred = [each - np.nanmean(each) for each in (ours, theirs)]
    (own, shared), (_, other) = np.cov([ndimage.gaussian_filter(np.nan_to_num(each), 1)[known] for each in centred])
    gain, excess = 1.0, other - ratio * own
    if shared > _LEAST_CORRELATION * np.sqrt(own * other):
        gain = (excess + np.sqrt(excess**2 + 4 * ratio * shared**2)) / (2 * shared)
    return replace(reference, pixels=np.nanmean(ours) + centred[1] / gain, padding=~known)


def measured_noise(image: Image, reference: Image, name: str) -> Noise:
    """The noise of `image`, from a `matched` reference."""
    ours, own = image.pixels.astype(float), estimate_noise(image)
    pixels = ours - np.sqrt(2 * _own_share(ours, reference.pixels, name)) * (ours - reference.pixels)
    noise = estimate_noise(image, Hints(repeat=replace(image, pixels=pixels, padding=reference.padding)))
    if noise.typical(image) > _MOST_OVER_OWN * np.hypot(own.typical(image), own.unexplained):
        raise ImageError(
            f"The reference of {name} differs from it by far more than its noise. Are they in the same order, "
            "and aligned?"
        )
    return replace(noise, doubts=(), unexplained=0.0)


def _finest(values: Array) -> Array:
    return np.diff(np.diff(values, axis=0), axis=1)


def _own_share(ours: Array, theirs: Array, name: str) -> float:
    """Of the variance of y − r, y's own noise has cov(y − r, y), however noisy the reference r is."""
    apart = _finest(ours - theirs)
    if not (variance := np.nansum(apart**2)):
        raise ImageError(f"The reference of {name} is the image itself.")
    return float(np.clip(np.nansum(apart * _finest(ours)) / variance, 0.05, 1))


def _check_aligned(ours: Array, theirs: Array, name: str) -> None:
    """Refuse a reference that fits better, beyond chance, once it is moved by a pixel."""
    misfit, chance = np.nanvar(ours - theirs), 0.02 + 12 / np.sqrt(np.isfinite(ours).sum())
    moved = (np.nanvar(ours - np.roll(theirs, step, axis)) for step in (-1, 1) for axis in (0, 1))
    if min(moved) < (1 - chance) * misfit:
        raise ImageError(
            f"The reference of {name} fits better when it is moved. Are they in the same order, and aligned?"
        )
