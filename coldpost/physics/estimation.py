"""The noise of an image, estimated from the image alone.

The image is cut into 8x8 blocks, grouped by brightness. In each group the blocks with the least
energy at low frequencies hold the least anatomy, and their other DCT coefficients, which played no
part in choosing them, are noise plus a little anatomy with a power-law spectrum. The shape of the
noise's part gives the correlation, and its height in each group the variance at that brightness.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg, optimize, special

from coldpost.images.image import Array, Image
from coldpost.physics.noise import Noise, correlation_kernel, measured

_SIDE = 8
_ORDER = np.add.outer(np.arange(_SIDE), np.arange(_SIDE))
_LOW, _HIGH = (_ORDER > 0) & (_ORDER < 4), _ORDER >= 4
_MOST_BLOCKS, _BLOCKS_PER_GROUP, _MOST_GROUPS = 60_000, 450, 24
_FLAT_SHARE = 0.35
# Blocks that differ little more than noise would are a uniform area, whose quietest part is not typical.
_UNIFORM_SHARE, _UNIFORM_RATIO = 0.9, 4
_CORRELATIONS = [step / 100 for step in range(75)]
_ANATOMY = np.hypot(*np.mgrid[:_SIDE, :_SIDE])[_HIGH] ** -3.5  # a power law
_LEAST_DEVIATION = 1e-4  # as a share of the range


class _Group(NamedTuple):
    level: float
    spectrum: Array  # (8, 8) mean squared coefficients of its flattest blocks

    @property
    def roughness(self) -> float:
        return float(self.spectrum[_LOW].mean() / self.spectrum[_HIGH].mean())


def estimate_noise(image: Image) -> Noise:
    usable = measured(image)
    values = image.pixels[usable]
    floor, ceiling = _pile_up(values, np.min), _pile_up(values, np.max)
    least = _LEAST_DEVIATION * image.span
    groups = _groups(_blocks(image.pixels, usable), floor, ceiling)
    if not groups:
        return Noise((0.0,), (least,), 0.0, floor, ceiling)
    # A brightness that occurs only on edges says nothing about the noise.
    usual = np.quantile([group.roughness for group in groups], 0.3)
    groups = [group for group in groups if group.roughness <= 4 * usual]

    heights = np.array([group.spectrum[_HIGH] for group in groups])
    pooled = (heights / heights.mean(1, keepdims=True)).mean(0)
    misfits = np.array([_separate(pooled, candidate, pooled)[1] for candidate in _CORRELATIONS])
    # Anatomy can pass for strongly correlated noise, so take the least correlation that fits.
    correlation = _CORRELATIONS[np.argmax(misfits <= 1.15 * misfits.min())]
    variances = np.array([_separate(height, correlation, pooled)[0] for height in heights])
    variances = np.maximum(variances, least**2)
    levels, variances = _simplest_curve(np.array([group.level for group in groups]), variances, values)
    deviations = np.sqrt(variances)
    return Noise(tuple(levels.tolist()), tuple(deviations.tolist()), correlation, floor, ceiling)


def _pile_up(values: Array, extreme: Callable[[Array], Any]) -> float | None:
    """The extreme value, if so many pixels have it that they must have been clipped."""
    end = extreme(values)
    others = values[values != end]
    if others.size and values.size - others.size > 4 + 2 * np.count_nonzero(others == extreme(others)):
        return float(end)
    return None


def _blocks(pixels: Array, usable: Array) -> Array:
    """(blocks, 8, 8), overlapping in a small image and spread out in a large one."""
    stride = max(2 if pixels.size < 128**2 else 4, int(np.ceil(np.sqrt(usable.sum() / _MOST_BLOCKS))))
    blocks, whole = (sliding_window_view(part, (_SIDE, _SIDE))[::stride, ::stride] for part in (pixels, usable))
    return blocks[whole.all((2, 3))].astype(np.float64)


def _groups(blocks: Array, floor: float | None, ceiling: float | None) -> list[_Group]:
    if not len(blocks):
        return []
    means = blocks.mean((1, 2))
    energies = fft.dctn(blocks, axes=(1, 2), norm="ortho") ** 2
    count = int(np.clip(len(blocks) // _BLOCKS_PER_GROUP, 1, _MOST_GROUPS))
    # Halfway between equal counts and equal widths, so that rare brightnesses get groups too.
    position = means.argsort().argsort() / len(means) + (means - means.min()) / (np.ptp(means) or 1)
    membership = np.minimum(position * count // 2, count - 1)
    groups = []
    for index in range(count):
        members = np.flatnonzero(membership == index)
        if len(members) < min(len(blocks), _BLOCKS_PER_GROUP // 4):
            continue
        low_energies = energies[members][:, _LOW].sum(1)
        quiet, busy = np.quantile(low_energies, [_FLAT_SHARE, _UNIFORM_SHARE])
        flattest = members[low_energies <= (busy if busy < _UNIFORM_RATIO * quiet else quiet)]
        clipped = [np.mean(blocks[flattest] == end) for end in (floor, ceiling) if end is not None]
        spectrum = energies[flattest].mean(0) / np.prod([_surviving_variance(share) for share in clipped])
        if max(clipped, default=0) < 0.4 and spectrum[_HIGH].mean() > 0:
            groups.append(_Group(float(means[flattest].mean()), spectrum))
    return groups


def _surviving_variance(share: float) -> float:
    """Var[max(Z, t)] for standard normal Z, where `share` = Φ(t) of the values are clipped."""
    share = float(np.clip(share, 1e-9, 0.9))
    threshold = special.ndtri(share)
    density = np.exp(-(threshold**2) / 2) / np.sqrt(2 * np.pi)
    return float(share * threshold**2 + 1 - share + threshold * density - (share * threshold + density) ** 2)


@cache
def _spectrum(correlation: float) -> Array:
    """The variance of the high DCT coefficients of unit noise."""
    kernel = correlation_kernel(correlation)
    covariance = linalg.toeplitz(np.append(np.correlate(kernel, kernel, "full")[len(kernel) - 1 :], 0))
    along_axis = np.diag(fft.dctn(covariance, norm="ortho"))
    return np.outer(along_axis, along_axis)[_HIGH]


def _separate(observed: Array, correlation: float, typical: Array) -> tuple[float, float]:
    """Fit a spectrum as noise plus anatomy, in relative error. Returns the variance and the misfit."""
    parts = np.column_stack([_spectrum(correlation), _ANATOMY])
    (variance, *_), misfit = optimize.nnls(parts / typical[:, None], observed / typical)
    return variance, misfit


def _simplest_curve(levels: Array, variances: Array, values: Array) -> tuple[Array, Array]:
    """Knots of a constant if that fits, else of a Poisson-Gaussian line, else the groups themselves."""

    def fits(predicted: Array | float) -> bool:
        return bool(np.sqrt(np.mean((predicted / variances - 1) ** 2)) < 0.09)

    if fits(constant := float(np.median(variances))):
        return np.zeros(1), np.array([constant])
    slope, offset = np.polyfit(levels - levels[0], variances, 1, w=1 / variances)
    if not fits(slope * (levels - levels[0]) + offset):
        return levels, variances
    ends = np.array([values.min(), values.max()], np.float64)
    least = variances.min() / 8  # the line must not reach zero: cut it off there
    knee = levels[0] + (least - offset) / slope
    ends = np.maximum(ends, knee) if slope > 0 else np.minimum(ends, knee)
    return ends, slope * (ends - levels[0]) + offset
