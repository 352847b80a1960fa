"""The noise's spectrum, from the flattest patches of an image.

Their mean periodogram is noise plus what anatomy remains. Anatomy falls as a power law, whereas
noise is white, or has a plateau or a hump before the device's filter cuts it off. Models of that
form, averaged by how well they fit, say which share of each ring of frequencies is noise. Where that
share is high the measured 2-D shape is kept; elsewhere the models stand in for it.
"""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage, optimize, signal

from coldpost.images.image import Array
from coldpost.physics.spectrum import FREQUENCY, SIDE

_MOST_PATCHES = 2500
_FLAT_SHARE = 0.3
_RING = np.rint(FREQUENCY * SIDE).astype(int)
_RING_SIZES = np.bincount(_RING.ravel())
_LOW = (FREQUENCY > 0) & (FREQUENCY < 0.05)
_MODEL_ERROR = 0.04  # no device follows the models more closely than this
_SHAPES = list(itertools.product(np.geomspace(0.06, 0.9, 18), (2, 3.2, 5), (0.02, 0.08, 0.3, 100)))
"""Cut-off, its sharpness, and the frequency below which a back-projection's ramp levels off."""


class Spectra(NamedTuple):
    """On the grid of `physics.spectrum`, scaled so that `noise` has a mean of 1."""

    noise: Array
    flat: Array
    """Of the flattest patches: the noise and the anatomy there."""
    is_white: bool = False


class Patches:
    """Windowed periodograms of the parts of an image that hold little but `counted` pixels."""

    def __init__(self, pixels: Array, counted: Array) -> None:
        for side in SIDE, 23, 15, 9:
            stride = max(side // 5, int(np.sqrt(counted.sum() / _MOST_PATCHES)))
            shares = ndimage.uniform_filter(counted.astype(np.float32), side, mode="constant")
            centres = np.argwhere(shares[::stride, ::stride] > 1 - 0.5 / side) * stride
            if (area := len(centres) * stride**2) > side**2:
                break
        self.side, self.centres = side, tuple(centres.T)
        self._independent = min(len(centres), (np.sqrt(area) / (side / 2) + 1) ** 2)
        window = np.outer(*[signal.windows.hann(side + 2)[1:-1]] * 2)
        patches = sliding_window_view(pixels, (side, side))[tuple((centres - side // 2).T)].reshape(-1, side**2)
        planes = np.concatenate([np.ones((1, side, side)), np.mgrid[:side, :side]]).reshape(3, -1)
        weighted = planes * window.ravel()
        patches = (patches - patches @ np.linalg.solve(weighted @ planes.T, weighted).T @ planes) * window.ravel()
        transforms = fft.fft2(patches.reshape(-1, side, side), (SIDE, SIDE))
        self._powers = fft.fftshift(abs(transforms) ** 2, (1, 2)) / np.square(window).sum()

    def means(self, values: Array) -> Array:
        """The mean of an image of `values` in the middle of each patch."""
        return ndimage.uniform_filter(values, self.side // 2 + 1)[self.centres]

    def variance(self, spectra: Spectra) -> float:
        """The noise's, if the patches hold nothing else. The lowest frequencies, lost with the planes, are inferred."""
        kept = 2 / self.side < FREQUENCY
        return float(self._powers[:, kept].mean() / spectra.noise[kept].mean())

    def spectra(self, variances: Array | None, has_anatomy: bool) -> Spectra | None:
        """`variances` are the noise's at `centres`, up to a factor, once there is an estimate of them."""
        own = self._powers[:, FREQUENCY > 0.09].mean(1)
        if not (own > 0).any():
            return None
        levels = (own if variances is None else variances)[own > 0]
        powers = self._powers[own > 0] / levels[:, None, None]
        # Chosen by the lowest frequencies alone, so that chance lulls of the noise at the others are not selected.
        roughness = powers[:, _LOW].mean(1)
        quiet, busy = np.quantile(roughness, [_FLAT_SHARE, 0.9])
        chosen = roughness <= (busy if busy < 4 * quiet else quiet)
        strength = powers[:, FREQUENCY > 0.09].mean(1)
        chosen &= strength < 2.5 * np.median(strength[chosen])
        return _separated(
            powers[chosen].mean(0), max(1, self._independent * chosen.mean() ** 0.7), self.side, has_anatomy
        )


def _ring_means(spectra: Array) -> Array:
    """(..., SIDE, SIDE) -> (..., rings)."""
    return (
        spectra.reshape(*spectra.shape[:-2], -1) @ (_RING.reshape(-1, 1) == np.arange(len(_RING_SIZES))) / _RING_SIZES
    )


@cache
def _models(side: int) -> Array:
    """(models, parts, rings), as a window of `side` sees them. The first two parts are noise, and model 0's is white."""
    window = signal.windows.hann(side + 2)[1:-1]
    leakage = fft.fftshift(abs(fft.fft(window, SIDE)) ** 2) / (SIDE * window @ window)
    frequency = np.maximum(FREQUENCY, 0.9 / SIDE)
    laws = [(frequency / 0.1) ** -exponent for exponent in (2.8, 4, 7)]
    models = []
    for cutoff, sharpness, knee in [(np.inf, 2, np.inf), *_SHAPES]:
        transfer = np.exp(-((FREQUENCY / cutoff) ** sharpness))
        models.append([transfer * (1 + FREQUENCY / knee), np.ones_like(transfer), *laws, laws[0] * transfer])
    seen = np.array(models)
    for axis in (2, 3):
        seen = ndimage.convolve1d(seen, leakage, axis, mode="wrap")
    return _ring_means(seen)


def _separated(flat: Array, patches: float, side: int, has_anatomy: bool) -> Spectra:
    """`flat` is the mean periodogram of what amounts to `patches` independent ones."""
    flat = flat / flat.mean() + 1e-7
    observed, first = _ring_means(flat), int(np.ceil(1.4 * SIDE / side))  # removing a plane has emptied the rings below
    errors = np.sqrt(4 * (SIDE / side) ** 2 / (patches * _RING_SIZES) + _MODEL_ERROR**2)
    errors += 0.3 * (observed < 0.003 * observed[first:].max())  # the far tail does not matter
    models = _models(side)[:, : None if has_anatomy else 2]
    scaled = (models / (observed * errors))[..., first:]
    amounts, misfits = map(
        np.array, zip(*(optimize.nnls(model.T, 1 / errors[first:]) for model in scaled), strict=True)
    )
    misfits = misfits**2 / max(1, misfits.min() ** 2 / len(observed))
    weights = np.exp((misfits.min() - misfits) / 2)
    parts = np.einsum("m,mp,mpr->pr", weights / weights.sum(), amounts, models)
    noise, whole = parts[:2].sum(0), parts.sum(0)
    if misfits[0] < misfits.min() + _WHITE_MARGIN:
        noise, whole = amounts[0, :2] @ models[0, :2], amounts[0] @ models[0]

    def spread(rings: Array) -> Array:
        return np.interp(FREQUENCY * SIDE, np.arange(len(rings)), rings)

    # The measured shape, smoothed as far as its own scatter demands.
    width = float(np.clip(SIDE / side * 4 / np.sqrt(patches), 0.5, 5))
    trust = spread(noise / whole * (np.arange(len(noise)) >= first)) ** 2
    sums = (ndimage.gaussian_filter(each, width, mode="wrap") for each in (trust * flat / spread(whole), trust))
    shape = (next(sums) / (next(sums) + 1e-9) + 1e-9) ** trust
    spectrum = spread(noise) * shape + 1e-9
    is_white = bool(np.std(np.log(spectrum)) < 0.06 + 0.3 / np.sqrt(patches))
    return Spectra(np.ones_like(flat) if is_white else spectrum / spectrum.mean(), flat / spectrum.mean(), is_white)


_WHITE_MARGIN = 8
