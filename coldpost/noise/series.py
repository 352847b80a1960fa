"""The noise of a series, from a few of its slices.

The spectrum belongs to the scanner's kernel, so all slices share one. The level follows the patient's
thickness and the tube current, so it is averaged over nearby slices only, and changes smoothly. It can
also jump, as between echoes or channels, so a slice takes it from those whose grain is like its own.
"""

from dataclasses import dataclass, replace

import numpy as np

from coldpost.images.image import Array, Image
from coldpost.noise.filters import stretched
from coldpost.noise.model import Noise, as_grid
from coldpost.noise.usable import clipping, measured
from coldpost.notices import Notice

_KEYS = 5, 33  # the fewest and the most slices to estimate from
_KEY_SPACING = 8
_LEAST_REACH = 3  # slices; the σ of the average over them
_NEGLIGIBLE = 0.02
_ALIKE = 0.15  # the σ of that average over the grain's logarithm
_UNLIKE = 1.4


def key_indices(length: int) -> list[int]:
    count = int(np.clip(length // _KEY_SPACING + 1, *_KEYS))
    return sorted(set(np.linspace(0, length - 1, count).round().astype(int).tolist()))


@dataclass(frozen=True)
class Key:
    """The noise of one slice, in its stored values, with the rescale that makes them comparable."""

    index: int
    noise: Noise
    slope: float
    intercept: float
    darkest: float
    brightest: float
    grain: float

    @classmethod
    def of(cls, index: int, image: Image, noise: Noise) -> "Key":
        darkest, brightest = np.percentile(image.pixels[measured(image)], [0.5, 99.5]).tolist()
        return cls(index, noise, image.slope, image.intercept, darkest, brightest, _grain(image))


def _grain(image: Image) -> float:
    """The size of the finest detail, in real units: a quick stand-in for the noise level."""
    detail = np.diff(np.diff(np.where(measured(image), image.pixels, np.float32(np.nan)), axis=0), axis=1)
    sizes = abs(detail[abs(detail) > 0])
    # The mean of the smaller ones, as the median of whole numbers jumps.
    return abs(image.slope) * (float(np.sort(sizes)[: 1 + 4 * sizes.size // 5].mean()) if sizes.size else 1.0)


def noise_at(index: int, image: Image, keys: tuple[Key, ...]) -> Noise:
    """Of the slice `image`. Estimates that are in doubt count only if all are."""
    keys = tuple(key for key in keys if not key.noise.doubts) or keys
    places = np.array([key.index for key in keys])
    reach = max(_LEAST_REACH, 0.75 * np.ptp(places) / max(len(keys) - 1, 1))
    ratios = _grain(image) / np.array([key.grain for key in keys])
    exponents = -0.5 * (((places - index) / reach) ** 2 + (np.log(ratios) / _ALIKE) ** 2)
    weights = np.exp(exponents - exponents.max())
    near = [key for key, weight in zip(keys, weights, strict=True) if weight > _NEGLIGIBLE]
    ratio = float(ratios[weights.argmax()])
    nearest, weights = keys[weights.argmax()], weights[weights > _NEGLIGIBLE]
    scales = np.array([abs(key.slope / image.slope) for key in near])
    levels, deviations = _curve(image, near, weights, scales)
    rows, columns = _mixed(np.array([key.noise.stripes for key in near]) * scales[:, None], weights).tolist()
    has_spectrum = any(key.noise.spectrum for key in keys)
    noise = Noise(
        tuple(levels.tolist()),
        tuple(deviations.tolist()),
        round(float(np.mean([key.noise.correlation for key in keys])), 3),
        *clipping(image.pixels, measured(image)),
        spectrum=as_grid(np.mean([key.noise.power for key in keys], axis=0)) if has_spectrum else None,
        gains=None if (gains := _gains(near, weights)) is None else as_grid(gains),
        stripes=(rows, columns),
        doubts=nearest.noise.doubts,
        unexplained=nearest.noise.unexplained * abs(nearest.slope / image.slope),
    )
    if 1 / _UNLIKE < ratio < _UNLIKE:
        return noise
    doubt = Notice(
        "slice-unlike",
        f"This slice has {ratio:.2g} times the grain of those that its noise was taken from. Denoise it by itself.",
    )
    missed = noise.typical(image) * max(ratio**2 - 1, 0) ** 0.5
    return replace(noise, doubts=(*noise.doubts, doubt), unexplained=max(noise.unexplained, missed))


def _curve(image: Image, keys: list[Key], weights: Array, scales: Array) -> tuple[Array, Array]:
    """At all the keys' knots. A key has next to no say on a brightness that its slice lacks."""
    knots = [key.slope * np.array(key.noise.levels) + key.intercept for key in keys if len(key.noise.levels) > 1]
    if not knots:
        return np.zeros(1), _mixed(np.array([key.noise.deviations for key in keys]) * scales[:, None], weights)
    levels = np.unique((np.concatenate(knots) - image.intercept) / image.slope)
    deviations, has_seen = [], []
    for key in keys:
        own = (image.slope * levels + image.intercept - key.intercept) / key.slope
        margin = 3 * max(key.noise.deviations)
        deviations.append(key.noise.deviation(own))
        has_seen.append((key.darkest - margin <= own) & (own <= key.brightest + margin))
    return levels, _mixed(np.array(deviations) * scales[:, None], weights[:, None] * np.where(has_seen, 1, 1e-3))


def _gains(keys: list[Key], weights: Array) -> Array | None:
    shape = max((np.shape(key.noise.gains) for key in keys if key.noise.gains), default=None)
    if shape is None:
        return None
    grids = [np.ones(shape) if key.noise.gains is None else stretched(np.array(key.noise.gains), shape) for key in keys]
    return _mixed(np.array(grids), weights)


def _mixed(deviations: Array, weights: Array) -> Array:
    """The root of the weighted mean square over the first axis."""
    return np.asarray(np.sqrt(np.average(np.square(deviations, dtype=float), axis=0, weights=weights)))
