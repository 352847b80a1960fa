"""The noise's level as a function of brightness and of position, given its spectrum.

Each small block gives one reading of the variance, from the DCT coefficients in which noise
dominates. Its low coefficients, which play no part in the reading, say how much anatomy may have
leaked into it, and so what the reading is worth. The simplest model that predicts the readings wins.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage, signal, special

from coldpost.images.image import Array
from coldpost.noise.model import MOST_GAINS
from coldpost.noise.spectrum import ACROSS, SIDE, correlation_of, is_nearly_white
from coldpost.noise.spectrum_fit import Spectra
from coldpost.noise.usable import usual_cover

_MOST_BLOCKS = 70_000
_BLOCKS_PER_GROUP, _MOST_GROUPS = 300, 24
_LEAK = 0.035  # the share of anatomy in a reading that halves its weight
_STEEPEST = 4  # a ratio of middle to high frequencies that a block of white noise hardly ever exceeds
_TOLERANCE = 0.09  # a relative error in the variance that is not worth a richer model


class Level(NamedTuple):
    """The variance is the curve through (`knots`, `variances`) times `gains` squared."""

    knots: Array
    variances: Array
    gains: Array | None


class _Probe(NamedTuple):
    energy: Array
    noise: float
    """The energy that noise of variance 1 has there."""
    leak: float
    """What a unit of anatomy there adds to the reading."""


class Blocks:
    """The arrays are (rows, columns) of overlapping blocks."""

    def __init__(self, samples: Array, brightness: Array, valid: Array, clipped: Array, spectra: Spectra) -> None:
        correlation = correlation_of(spectra.noise)
        side = 8 if correlation < 0.6 else 12 if correlation < 0.85 else 16
        self._stride = (
            max(side // 3, int(np.sqrt(samples.size / _MOST_BLOCKS))) | 1
        )  # odd: JPEG and enlargement have even periods
        self._latitude = 1 + 0.3 / max(correlation, 0.01) ** 2
        self._side, self._shape = side, samples.shape
        self._ends = brightness[valid].min(), brightness[valid].max()

        def cut(values: Array) -> Array:
            return sliding_window_view(values, (side, side))[:: self._stride, :: self._stride]

        energies = fft.dctn(cut(samples), axes=(2, 3), norm="ortho").astype(np.float64) ** 2
        order = np.add.outer(np.arange(side), np.arange(side))
        noise, flat = (in_dct(spectrum, side) for spectrum in (spectra.noise, np.maximum(spectra.flat, spectra.noise)))
        if spectra.is_white:  # the measured spectrum scatters about 1, and its peaks alone would pass for anatomy
            flat = np.maximum(in_dct(spectra.flat, side), noise)
        high = order >= 4
        weights = high * (noise / flat) ** 4 / (flat + 0.1 * noise[high].max())
        anatomy = np.maximum(np.hypot(*np.mgrid[:side, :side]), 1) ** -3.0
        share = cut(clipped).mean((2, 3))
        scale, cover = np.sum(weights * flat), usual_cover(valid)
        self.brightness = cut(brightness).mean((2, 3), dtype=float)
        self.readings = np.tensordot(energies, weights / scale, 2) / (cover * _surviving_variance(share))
        self.usable = (cut(valid).mean((2, 3)) > cover - 0.05) & (share < 0.4) & (self.readings > 0)
        self._scatter = 2 * np.sum((weights * flat / scale) ** 2)  # of a reading of pure noise, relative
        # Anatomy shows where the noise is weakest beside it: at the lowest frequencies, and beyond a cut-off.
        probes = [
            (order > 1) & (order < 4),
            (order == 1) & (correlation > 0.3),
            high & (noise < 0.03 * noise[high].max()),
        ]
        leak = np.sum(weights * anatomy) / scale
        self._probes = [
            _Probe(energies[..., probe].mean(2), noise[probe].mean(), leak / anatomy[probe].mean())
            for probe in probes
            if probe.any()
        ]
        if is_nearly_white(spectra.noise):  # texture can spare the lowest frequencies, but slopes across the rest
            middle, top = (energies[..., band].mean(2) / noise[band].mean() for band in (high & (order < 7), order > 8))
            self._probes.append(_Probe(middle - _STEEPEST * top, 0.0, weights[order < 7].sum() / scale))

    def fit(self) -> Level:
        """Alternate between the model and the weights, which depend on it."""
        # Blurred noise and an edge look alike in one block, so at first only the quieter blocks are believed.
        quiet = np.quantile(self.readings[self.usable], 0.4) * self._latitude
        expected = np.minimum(self.readings, quiet) + 1e-300
        for _ in range(3):
            weights = self._worth(expected)
            level, expected = self._best_model(weights)
        return level

    def _worth(self, expected: Array) -> Array:
        leaked = np.max(
            [leak * np.maximum(energy / expected - 2 * noise, 0) for energy, noise, leak in self._probes], 0
        )
        surprise = np.maximum(self.readings / expected - 1 - 3 * np.sqrt(self._scatter), 0)
        return self.usable / (1 + np.minimum((leaked / _LEAK) ** 2 + surprise**2 / self._scatter, 1e12))

    def _best_model(self, weights: Array) -> tuple[Level, Array]:
        """The model, and the variance that it expects of each block."""
        fits = []
        for by_brightness in (False, True):
            gains = np.ones_like(self.readings)
            for _ in range(1 + by_brightness):
                knots, variances = _curve(self.brightness, self.readings / gains, weights, by_brightness)
                knots, variances = self._continued(knots, variances, self.readings / gains)
                curve = np.interp(self.brightness, knots, variances)
                gains, misfit = self._by_position(self.readings / curve, weights)
            # A curve that follows anatomy by mistake erases it, so a curve costs more than a map.
            price = _TOLERANCE**2 * (1.5 * (len(knots) > 1) + 0.5 * (np.ptp(gains) > 0))
            fits.append((misfit + price, knots, variances, gains))
        _, knots, variances, gains = min(fits, key=lambda fit: fit[0])
        level = Level(knots, variances, self._as_cells(np.sqrt(gains)) if np.ptp(gains) else None)
        return level, np.interp(self.brightness, knots, variances) * gains

    def _continued(self, knots: Array, variances: Array, readings: Array) -> tuple[Array, Array]:
        """The curve, rising on along its line to the last brightness, as Poisson-Gaussian noise does.

        Bright things are often too small or too textured to measure. Anatomy only adds to their readings, though,
        so these bound the line from above.
        """
        if len(knots) == 1:
            return knots, variances
        slope = np.polyfit(knots, variances, 1)[0]
        end, last = (-1, self._ends[1]) if slope > 0 else (0, self._ends[0])
        if (reach := np.sign(slope) * (last - knots[end])) <= 0:
            return knots, variances
        beyond = np.sign(slope) * (self.brightness - knots[end]) * self.usable
        rise = abs(slope)
        if (far := beyond > beyond.max() / 3).any():
            rise = np.clip(np.median((readings[far] - variances[end]) / beyond[far]), 0, rise)
        at = len(knots) if slope > 0 else 0
        return np.insert(knots, at, last), np.insert(variances, at, variances[end] + rise * reach)

    def _by_position(self, ratios: Array, weights: Array) -> tuple[Array, float]:
        """`ratios` smoothed as far as predicts each from the blocks that do not overlap it, and that misfit."""
        ratios = np.where(self.usable, ratios, 1)

        def misfit(predicted: Array | float) -> float:
            relative = np.clip(ratios / predicted, 1e-2, 1e2)
            return float(2 * np.average(relative - 1 - np.log(relative), weights=weights))

        best = np.ones_like(ratios), misfit(1.0)
        to_beat, overlap = best[1] - _TOLERANCE**2, -(-self._side // self._stride) - 1
        parts, wider = np.stack([weights * ratios, weights]), np.ones_like(ratios)
        for blocks in (16, 8, 4, 2):
            width = blocks * self._side / self._stride
            taps = signal.windows.gaussian(2 * round(3 * width) + 1, width)
            own = taps[len(taps) // 2 - overlap : len(taps) // 2 + overlap + 1]
            (sums, totals), (own_sums, own_totals) = (_convolved(parts, each) for each in (taps, own))
            # Where few blocks are flat, the wider average stands.
            held_out = misfit(
                (np.maximum(sums - own_sums, 0) + 0.5 * wider) / (np.maximum(totals - own_totals, 0) + 0.5)
            )
            wider = (sums + 0.5 * wider) / (totals + 0.5)
            if held_out < to_beat:
                best, to_beat = (wider, held_out), held_out - _TOLERANCE**2 / 4
        return best

    def _as_cells(self, values: Array) -> Array:
        """From the blocks' centres to those of equal cells that cover the image."""
        cells = [min(count, MOST_GAINS) for count in values.shape]
        centres = [
            ((np.arange(count) + 0.5) * size / count - self._side / 2) / self._stride
            for count, size in zip(cells, self._shape, strict=True)
        ]
        return ndimage.map_coordinates(values, np.meshgrid(*centres, indexing="ij"), order=1, mode="nearest")


def _convolved(stack: Array, taps: Array) -> Array:
    return signal.fftconvolve(stack, np.outer(taps, taps)[None], "same", axes=(1, 2)).clip(0)


def in_dct(spectrum: Array, side: int) -> Array:
    """The variance of each DCT coefficient of a block, (side, side), of noise with this spectrum."""
    responses = abs(fft.dct(np.exp(2j * np.pi * np.outer(ACROSS[0], np.arange(side))), norm="ortho")) ** 2 / SIDE
    return responses.T @ spectrum @ responses


def _surviving_variance(share: Array) -> Array:
    """Var[max(Z, t)] for standard normal Z, where `share` = Φ(t) of the values are clipped."""
    share = np.clip(share, 1e-9, 0.9)
    threshold = special.ndtri(share)
    density = np.exp(-(threshold**2) / 2) / np.sqrt(2 * np.pi)
    return share * threshold**2 + 1 - share + threshold * density - (share * threshold + density) ** 2


def _curve(brightness: Array, readings: Array, weights: Array, varies: bool) -> tuple[Array, Array]:
    """Knots of a constant, a line or a parabola, whichever first fits groups of like brightness; else of the groups."""
    brightness, readings, weights = (each[weights > 0] for each in (brightness, readings, weights))
    count = int(np.clip(weights.sum() // _BLOCKS_PER_GROUP, 4, _MOST_GROUPS))
    # Halfway between equal counts and equal widths, so that rare brightnesses get groups too.
    position = brightness.argsort().argsort() / len(brightness) + (brightness - brightness.min()) / (
        np.ptp(brightness) or 1
    )
    group = np.minimum(position * count // 2, count - 1).astype(int)
    worth = np.bincount(group, weights)
    # A brightness that occurs only on edges and in texture says nothing about the noise.
    purity = worth / np.maximum(np.bincount(group), 1)
    filled = (worth > max(12, 0.005 * worth.sum())) & (purity > 0.7 * np.average(purity, weights=worth))
    constant = np.zeros(1), np.array([np.average(readings, weights=weights)])
    if not varies or filled.sum() < 3:
        return constant
    levels, variances = (np.bincount(group, weights * each)[filled] / worth[filled] for each in (brightness, readings))
    worth = np.minimum(worth[filled], _BLOCKS_PER_GROUP)
    for degree in range(3):
        polynomial = np.polynomial.Polynomial.fit(levels, variances, degree, w=np.sqrt(worth) / variances)
        if degree == 1 and polynomial(np.array([brightness.min(), brightness.max()])).min() < -variances.min() / 4:
            continue  # a variance cannot be negative, so the line is a curve's chord
        if np.average((polynomial(levels) / variances - 1) ** 2, weights=worth) < _TOLERANCE**2:
            margin = np.ptp(levels) / 2
            knots = np.linspace(
                max(brightness.min(), levels[0] - margin), min(brightness.max(), levels[-1] + margin), 16
            )
            return (knots, np.maximum(polynomial(knots), variances.min() / 8)) if degree else constant
    return levels, variances
