"""What a sinogram shows of its scan: the air beside the object, the axis, and signs of a wrong geometry.

Views are (views, bins).
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from coldpost.errors import TransposedError
from coldpost.images.image import Array
from coldpost.notices import Notice
from coldpost.operators import axis
from coldpost.operators.detector import rough_deviation, whole

_LEVEL = 0.02  # of the range: how far the air may be from level, beyond its noise
_EDGE = 0.12  # of the peak: an object that just fits the detector may leave this much in the outermost bins
_FEWEST_VIEWS = 6


class Air(NamedTuple):
    level: float
    is_reached: Array
    """(views, 2): whether each end of each view lies in it."""
    is_near: Array
    """The same, with room for a beam that drifts."""


def check_orientation(sinogram: Array) -> None:
    """Refuse a square sinogram whose columns are its views. Its shape does not give it away, but its sums do."""
    if len(sinogram) == sinogram.shape[1] and np.isfinite(sinogram).all():
        rows, columns = (sinogram.sum(axis, dtype=float).std() for axis in (1, 0))
        if rows > 5 * columns:
            raise TransposedError("its columns sum alike, as views do")


def lies_wholly_below(views: Array, level: float) -> bool:
    smooth = ndimage.uniform_filter(whole(views), 5) - level
    return bool(np.quantile(smooth, 0.995) < 0.05 * -smooth.min() + rough_deviation(views))


def air_of(views: Array) -> Air | None:
    """The level at which most of the views' ends lie flat. None if the object fills the detector."""
    width, complete = end_width(views), whole(views)
    outer, inner = (
        np.stack([np.median(side[:, start : start + width], 1) for side in (complete, complete[:, ::-1])], 1)
        for start in (0, width)
    )
    tolerance = _LEVEL * np.ptp(np.quantile(complete, [0.01, 0.99])) + 3 * rough_deviation(views) / np.sqrt(width)
    # Where the object reaches an end, that end is nearer to its values than the air is.
    level = np.quantile(outer, 0.15 if complete.mean() > np.median(outer) else 0.85)
    for _ in range(2):
        is_reached = abs(outer - level) < tolerance
        level = np.median(outer[is_reached]) if is_reached.any() else level
    # A detector's pattern can tilt one end, so the other may vouch alone.
    parts = [is_reached, *(np.s_[:, end] for end in (0, 1) if is_reached[:, end].mean() > 0.25)]
    slope = min(abs(np.median((inner - outer)[part])) for part in parts) if is_reached.any() else np.inf
    is_air = is_reached.mean() > 0.25 and slope < max(_LEVEL * abs(np.median(complete) - level), tolerance / 4)
    return Air(float(level), is_reached, abs(outer - level) < 2.5 * tolerance) if is_air else None


def find_axis(views: Array, degrees: Array) -> axis.RotationAxis | None:
    """Find the axis of rotation in corrected views; None if they do not show it."""
    rows = np.isfinite(views).mean(1) > 0.5
    views, degrees = views[rows], degrees[rows]
    if len(pairs := axis.opposite_pairs(degrees)) >= max(len(views) / 4, _FEWEST_VIEWS):
        return axis.from_opposite_views(whole(views), pairs)
    found = _by_mass(views, degrees)
    if found and found[1]:
        return found[0]
    pairs = axis.opposite_pairs(degrees, 1.01)  # such as a half turn's first and last view
    return axis.from_opposite_views(whole(views), pairs) if len(pairs) and not found else None


def doubts(views: Array, degrees: Array, centre: float) -> tuple[Notice, ...]:
    """Sentences for the user, about corrected views."""
    rows, columns = np.isfinite(views).mean(1) > 0.25, np.flatnonzero(np.isfinite(views).any(0))
    if rows.sum() < _FEWEST_VIEWS:
        return ()
    bins, views, degrees = views.shape[1], views[rows, columns[0] : columns[-1] + 1], degrees[rows]
    centre, air = centre - columns[0], air_of(views)
    if air and np.nanmean(views) < air.level and lies_wholly_below(views, air.level):
        said = "The object lies below the air. Either there is none, or the values are not yet −log(I/I₀)."
        return (Notice("object-below-air", said),)
    if air and views.shape[1] < 0.9 * bins:  # half a detector, whose far end alone must be clear
        share = air.is_near[:, int(centre < views.shape[1] / 2)].mean()
    else:
        share = _hold_all(views).mean()
    if share < 0.9:
        cause = "the object is wider than the detector" + " in some views" * bool(share)
        said = f"The sinogram is not zero at its ends: {cause}. The result is then wrong by more than its error bars."
        return (Notice("truncated", said),)
    if (by_mass := _by_mass(views, degrees)) and not by_mass[1]:
        said = "The views do not move as their angles say. Check the angles' range, order and unit."
        return (Notice("angles-disagree", said),)
    if (found := find_axis(views, degrees)) and abs(found.bin - centre) > max(0.002 * bins + 3 * found.error, 0.4):
        return (
            Notice(
                "axis-disagrees",
                f"The axis seems to fall on bin {found.bin:.1f}, not {centre:g}. If it does, edges are doubled: "
                "leave out the centre. If not, check the angles.",
            ),
        )
    return ()


def _hold_all(views: Array) -> Array:
    """Which views hold the whole object: they end in air, or nearly so and have all of its mass."""
    complete, air, deviation = whole(views), air_of(views), rough_deviation(views)
    masses, ends = complete.sum(1), complete[:, [0, -1]]
    has_mass = masses > 0.99 * np.quantile(masses, 0.8) - 3 * deviation * np.sqrt(views.shape[1])
    just_fits = has_mass & (abs(ends.mean(0)).max() < _EDGE * np.quantile(complete, 0.99) + deviation)
    return just_fits | air.is_near.all(1) if air else just_fits


def _by_mass(views: Array, degrees: Array) -> tuple[axis.RotationAxis, bool] | None:
    """The axis from the centres of mass of the views that hold the whole object, if they are enough and not noise."""
    air = air_of(views)
    holds_all = air.is_reached.all(1) if air and air.is_reached.all(1).mean() > 1 / 3 else _hold_all(views)
    if holds_all.sum() < _FEWEST_VIEWS:
        return None
    complete, deviation = whole(views)[holds_all], rough_deviation(views)
    # Air adds nothing but noise and the detector's fixed pattern, on a long lever.
    is_object = ndimage.maximum_filter1d(ndimage.uniform_filter1d(complete, 5).max(0) > 3 * deviation, 9)
    if (complete * is_object).sum(1).min() < 20 * deviation * np.sqrt(views.shape[1]):
        return None
    return axis.from_centres_of_mass(complete * is_object, degrees[holds_all], deviation)


def end_width(views: Array) -> int:
    return max(2, views.shape[1] // 64)
