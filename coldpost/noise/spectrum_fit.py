"""The noise's spectrum, from the flattest patches of an image.

Their mean periodogram is noise plus what anatomy remains. Anatomy falls steeply with frequency, and
is stronger in busier patches. Noise is the same in those, and is white or has a plateau or a hump
before the device's filter cuts it off. Models of that form, averaged by how well they fit, say what
share of each ring of frequencies is noise. Where that share is high the measured 2-D shape is kept;
elsewhere the models stand in for it.
"""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage, optimize, signal

from coldpost.images.image import Array
from coldpost.noise.spectrum import FREQUENCY, SIDE, floor_of
from coldpost.noise.usable import usual_cover

_MOST_PATCHES = 2500
_FLAT_SHARE = 0.3
_RING = np.rint(FREQUENCY * SIDE).astype(int)
_RING_SIZES = np.bincount(_RING.ravel())
_LOW, _HIGH = (FREQUENCY > 0) & (FREQUENCY < 0.05), FREQUENCY > 0.09
_MODEL_ERROR = 0.04  # no device follows the models more closely than this
# The models' cut-off, its sharpness, and the frequency below which a back-projection's ramp levels off. White is first.
_CUTOFFS, _SHARPNESSES, _KNEES = np.transpose(
    [(np.inf, 2, np.inf), *itertools.product(np.geomspace(0.06, 0.9, 18), (2, 3.2, 5), (0.02, 0.08, 0.3, np.inf))]
)
# By how much in χ² a model must beat white noise, and a low hump on a white floor, which anatomy makes too, the rest.
_WHITE_MARGIN, _HUMP_MARGIN = 14, 60


class Spectra(NamedTuple):
    """On the grid of `noise.spectrum`, scaled so that `noise` has a mean of 1."""

    noise: Array
    flat: Array
    """Of the flattest patches: the noise and the anatomy there."""
    is_white: bool

    def whitened(self) -> "Spectra":
        """If all but a white floor is anatomy."""
        return Spectra(np.ones_like(self.noise), self.flat / floor_of(self.flat), True)


class Patches:
    """Windowed periodograms of the parts of an image that hold little but `valid` pixels."""

    def __init__(self, pixels: Array, valid: Array) -> None:
        cover = usual_cover(valid)
        for side in SIDE, 23, 15, 9:
            stride = max(side // 5, int(np.sqrt(valid.sum() / _MOST_PATCHES)))
            shares = ndimage.uniform_filter(valid.astype(np.float32), side, mode="constant")
            inner = np.zeros_like(valid)
            inner[side // 2 : -(side // 2), side // 2 : -(side // 2)] = True
            shares = (shares * inner)[::stride, ::stride]
            centres = np.argwhere(shares > cover - 0.9 / side) * stride
            if (area := len(centres) * stride**2) > side**2:
                break
        self._side, self._centres = side, tuple(centres.T)
        self._independent = min(len(centres), (np.sqrt(area) / (side / 2) + 1) ** 2)
        window = np.outer(_hann(side), _hann(side)).ravel()
        patches = sliding_window_view(pixels, (side, side))[tuple((centres - side // 2).T)].reshape(-1, side**2)
        planes = np.concatenate([np.ones((1, side, side)), np.mgrid[:side, :side]]).reshape(3, -1)
        patches = patches - patches @ np.linalg.solve(planes * window @ planes.T, planes * window).T @ planes
        transforms = fft.fft2((patches * window).reshape(-1, side, side), (SIDE, SIDE))
        self._powers = fft.fftshift(abs(transforms) ** 2, (1, 2)) / (cover * window @ window)

    def means(self, values: Array) -> Array:
        """The mean of an image of `values` in the middle of each patch."""
        side = self._side // 2 | 1
        return sliding_window_view(values, (side, side))[tuple(np.subtract(self._centres, side // 2))].mean((1, 2))

    def variance(self, spectra: Spectra) -> float:
        """The noise's, if the patches hold nothing else. The lowest frequencies, lost with the planes, are inferred."""
        kept = 2 / self._side < FREQUENCY
        return float(self._powers[:, kept].mean() / spectra.noise[kept].mean())

    def spectra(self, variances: Array | None, has_anatomy: bool) -> Spectra | None:
        """`variances` are the noise's in each patch, up to a factor, once there is an estimate of them."""
        own = self._powers[:, _HIGH].mean(1)
        if not (own > 0).any():
            return None
        # The spectrum matters where the noise is strong. The air around a body has little, and of another kind.
        used = own > 0 if variances is None else variances > 0.3 * np.quantile(variances, 0.85)
        powers = self._powers[used] / (own if variances is None else variances)[used, None, None]
        # Chosen by the lowest frequencies alone, so that chance lulls of the noise at the others are not selected.
        roughness, strength = powers[:, _LOW].mean(1), powers[:, _HIGH].mean(1)
        quiet, middling, busy = np.quantile(roughness, [_FLAT_SHARE, 0.5, 0.87])
        chosen = roughness <= (busy if busy < 3.5 * quiet or not has_anatomy else quiet)
        chosen &= strength < 2.5 * np.median(strength[chosen])
        flat, busier = powers[chosen].mean(0), (roughness >= middling) & (roughness <= busy)
        excess = None
        if has_anatomy and variances is not None and busier.any():
            excess = np.maximum(_ring_means(powers[busier].mean(0) - flat) / flat.mean(), 0)
        flat = flat / flat.mean() + 1e-7
        # The chosen patches lie in clumps, whose edges add to their independent area.
        count = max(1, self._independent * used.mean() * chosen.mean() ** 0.7) * (self._side / SIDE) ** 2
        first = int(np.ceil(1.4 * SIDE / self._side))  # removing the planes has emptied the rings below
        models = _models(self._side, has_anatomy, excess)
        # A narrow peak is a grid or a bar pattern, which is part of the picture.
        around = ndimage.median_filter(flat, 9, mode="wrap")
        smooth = np.where((flat > (3 + 5 / count) * around) & (FREQUENCY > 0.11), around, flat)
        noise = _measured_shape(smooth, *_separated(_ring_means(smooth), count, first, models, excess), count, first)
        is_white = bool(np.std(np.log(noise)) < 0.06 + 0.3 / np.sqrt(count))
        return Spectra(np.ones_like(noise) if is_white else noise / noise.mean(), flat / noise.mean(), is_white)


def _hann(side: int) -> Array:
    return signal.windows.hann(side + 2)[1:-1]


def _ring_means(spectra: Array) -> Array:
    """(..., SIDE, SIDE) -> (..., rings)."""
    members = _RING.reshape(-1, 1) == np.arange(len(_RING_SIZES))
    return spectra.reshape(*spectra.shape[:-2], -1) @ members / _RING_SIZES


@cache
def _shapes(side: int) -> Array:
    """(models, 6, rings), as a window of `side` sees them: the noise, a white floor, and four kinds of anatomy."""
    leakage = fft.fftshift(abs(fft.fft(_hann(side), SIDE)) ** 2)
    transfer = np.exp(-((FREQUENCY / _CUTOFFS[:, None, None]) ** _SHARPNESSES[:, None, None]))
    steep, usual, shallow = ((np.maximum(FREQUENCY, 0.9 / SIDE) / 0.1) ** -exponent for exponent in (7, 4, 2.8))
    parts = transfer * (1 + FREQUENCY / _KNEES[:, None, None]), 1, steep, usual, shallow, shallow * transfer
    seen = np.stack(np.broadcast_arrays(*parts), 1)
    for axis in (2, 3):
        seen = ndimage.convolve1d(seen, leakage / leakage.sum(), axis, mode="wrap")
    return _ring_means(seen)


def _models(side: int, has_anatomy: bool, excess: Array | None) -> Array:
    """(models, parts, rings). What busier patches have in `excess` is this image's own kind of anatomy."""
    shapes = _shapes(side)
    if excess is None:
        return shapes if has_anatomy else shapes[:, :2]
    return np.concatenate([shapes[:, :4], np.broadcast_to(excess, shapes[:, :1].shape)], 1)


def _separated(observed: Array, count: float, first: int, models: Array, excess: Array | None) -> tuple[Array, Array]:
    """The noise in each ring of the mean of `count` periodograms, and the noise with the anatomy."""
    errors = np.sqrt(4 / (count * _RING_SIZES) + _MODEL_ERROR**2)
    errors += 0.3 * (observed < 0.003 * observed[first:].max())  # the far tail does not matter
    errors[first] += 0.1
    equations, targets = (models / (observed * errors))[..., first:], 1 / errors[first:]
    if excess is not None:  # flat patches hold little anatomy at frequencies where busier ones hold no more
        anatomy = models * (np.arange(models.shape[1]) >= 2)[:, None] / (excess + 0.15 * observed)
        equations, targets = np.concatenate([equations, anatomy[..., first:]], 2), np.append(targets, 0 * targets)
    fits = [optimize.nnls(each.T, targets, maxiter=100) for each in equations]
    amounts, misfits = np.array([amount for amount, _ in fits]), np.array([misfit**2 for _, misfit in fits])
    misfits /= max(1, misfits.min() / len(observed))
    filtered, floor = (amounts[:, :2] * (models[:, :2] @ _RING_SIZES)).T
    misfits += _HUMP_MARGIN * (_CUTOFFS < 0.2) * np.minimum(2 * floor / (filtered + floor + 1e-30), 1)
    if misfits[0] < misfits.min() + _WHITE_MARGIN:
        misfits[1:] = np.inf
    weights = np.exp((misfits.min() - misfits) / 2) * np.where(np.isinf(_KNEES), 1.5, 1)
    parts = np.einsum("m,mp,mpr->pr", weights / weights.sum(), amounts, models)
    return parts[:2].sum(0), parts.sum(0) + 1e-12


def _measured_shape(flat: Array, noise: Array, whole: Array, count: float, first: int) -> Array:
    """The rings' `noise`, times how `flat` departs from the rings' `whole`, smoothed as far as its scatter demands."""

    def spread(rings: Array) -> Array:
        return np.interp(FREQUENCY * SIDE, np.arange(len(rings)), rings)

    width = float(np.clip(4 / np.sqrt(count), 0.5, 5))
    trust = spread(noise / whole * (np.arange(len(noise)) >= first)) ** 2
    sums, totals = (ndimage.gaussian_filter(each, width, mode="wrap") for each in (trust * flat / spread(whole), trust))
    return spread(noise) * (sums / (totals + 1e-9) + 1e-9) ** trust + 1e-9
