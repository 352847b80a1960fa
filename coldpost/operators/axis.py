"""Where a scan's axis of rotation falls. Views are (views, bins), finite, and zero in air."""

from typing import NamedTuple

import numpy as np
import scipy
from scipy import ndimage, special

from coldpost.images.image import Array
from coldpost.notices import Notice

ORDER = 22
"""The order of the series in `inconsistency`."""
_FINE = 20  # steps a bin
_LEAST_OVERLAP = 0.1  # of the detector
_VAGUE = 0.1  # bins of error, beyond which the user is told of it


class RotationAxis(NamedTuple):
    bin: float
    error: float
    """The standard error of `bin`."""


def opposite_pairs(degrees: Array, tolerance: float = 0.25) -> Array:
    """(pairs, 2): views that are half a turn apart, to within so many degrees."""
    distances, nearest = scipy.spatial.KDTree((degrees % 360 % 360)[:, None], boxsize=360).query(
        (degrees[:, None] + 180) % 360
    )
    views = np.flatnonzero(distances <= tolerance)
    return np.stack([views, nearest[views]], 1)


def from_opposite_views(views: Array, pairs: Array) -> RotationAxis:
    """Find the axis about which opposite views mirror. The object may be wider than the detector."""
    pairs = pairs[:: 1 + len(pairs) // 200]
    one, other = (ndimage.gaussian_filter1d(views[each], 1, mode="nearest") for each in pairs.T)
    ones = np.ones(views.shape[1])
    overlap, products = scipy.signal.convolve(ones, ones), scipy.signal.fftconvolve(one, other, axes=1).mean(0)
    squares, sums = (scipy.signal.convolve(each.mean(0), ones) for each in (one**2 + other**2, one + other))
    variance = squares - sums**2 / (2 * overlap)  # so that two stretches of air are no match
    mismatch = (squares - 2 * products) / (variance + 1e-3 * variance.max())
    is_candidate = (overlap >= _LEAST_OVERLAP * len(ones)) & (variance > 0.01 * variance.max())
    best = int(np.clip(np.where(is_candidate, mismatch, np.inf).argmin(), 1, len(mismatch) - 2))
    before, at, after = ((squares - 2 * products) / overlap)[best - 1 : best + 2]
    return RotationAxis(
        (best + float(np.clip((before - after) / (2 * (before - 2 * at + after)), -1, 1))) / 2, 1 / _FINE
    )


def from_centres_of_mass(views: Array, degrees: Array, deviation: float) -> tuple[RotationAxis, bool]:
    """A whole view's centre of mass follows axis + a cos θ + b sin θ. Also whether these views do follow that."""
    bins, masses, angles = views.shape[1], views.sum(1), np.radians(degrees)
    centres = views @ np.arange(bins) / masses
    waves = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], 1)
    fit, *_ = np.linalg.lstsq(waves, centres)
    scatter = np.sqrt(np.sum((centres - waves @ fit) ** 2) / (len(views) - 3))
    levers = np.flatnonzero(views.any(0)) - centres.mean()  # air that was set to zero has no noise
    expected = deviation * np.sqrt(levers @ levers) / masses.mean()
    error = max(scatter, expected) * np.sqrt(np.linalg.pinv(waves.T @ waves)[0, 0])
    return RotationAxis(float(fit[0]), float(error)), bool(scatter <= 3 * expected + 0.004 * bins)


def inconsistency(views: Array, radians: Array, offsets: Array) -> float:
    """The share of the views' variance that no smooth object could give along these rays, x cos θ + y sin θ = s.

    By Helgason and Ludwig's conditions, an object's sums are a series of √(1 − s²) Uₙ(s) e^(ikθ) with |k| ≤ n and
    k + n even. This holds for any rays, so it can judge a fan's geometry. The views should be blurred to match, and the
    `offsets` s are in radii of a circle that holds the object.
    """
    s = np.clip(offsets, -1, 1)
    terms = [
        np.sqrt(1 - s**2) * special.eval_chebyu(n, s) * wave(k * radians)
        for n in range(ORDER + 1)
        for k in range(n % 2, n + 1, 2)
        for wave in (np.cos, np.sin)[: 1 + bool(k)]
    ]
    basis, values = np.reshape(terms, (len(terms), -1)), views.ravel()
    gram = basis @ basis.T
    weights = scipy.linalg.solve(gram + 1e-9 * np.trace(gram) * np.eye(len(gram)), basis @ values, assume_a="pos")
    return float(np.var(values - weights @ basis) / values.var())


def likely_axis(found: RotationAxis | None, bins: int) -> tuple[float, Notice]:
    """The bin, and a sentence on it. Either convention for the middle stands unless the estimate refutes it."""
    if found is None or found.error > 1 or not 0 <= found.bin <= bins - 1:
        said = f"The data do not show the axis, so it was taken to fall on bin {bins // 2}."
        return bins // 2, Notice("axis-assumed", said)
    middles = (each for each in (bins // 2, (bins - 1) / 2) if abs(each - found.bin) < max(2.5 * found.error, 0.05))
    centre = next(middles, round(found.bin, 2))
    doubt = f", give or take {2 * found.error:.1f}" if found.error > _VAGUE else ""
    return centre, Notice("axis-found", f"The axis was found on bin {centre:g}{doubt}.")
