"""A sinogram as it was saved, made into line integrals that are zero in air, and what speaks against it.

Views are (views, bins).
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from coldpost.errors import ImageError
from coldpost.images.image import Array
from coldpost.operators import axis
from coldpost.operators.detector import blank_views, dead_bins, fixed_offsets, rough_deviation, whole, wild_values

_LEVEL = 0.02  # of the range: how far the air may be from level, beyond its noise
_EDGE = 0.12  # of the peak: an object that just fits the detector may leave this much in the outermost bins
_LEAST_BEAM = 0.9  # a transmission is about 1 in air; less could as well be a line integral's offset
_OPAQUE = 20  # no line integral is this large: one photon in 500 million would pass
_UNEVEN = 0.05  # of the beam at the detector's ends
_FEWEST_VIEWS = 6


class Corrected(NamedTuple):
    views: Array
    """NaN where they say nothing."""
    notices: tuple[str, ...]
    """What was done, as sentences."""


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
            raise ImageError(
                "The sinogram is transposed: its columns sum alike, as views do. Each row must be one view."
            )


def corrected(sinogram: Array, centre: float | None) -> Corrected:
    """An object stands above the air beside it. If it lies below, the values are counts, or lack a minus."""
    views, notices = np.where(np.isfinite(sinogram), sinogram, np.nan).astype(float), []
    air = air_of(views) or _air_of_drifting_counts(views)
    if beam := _open_beam(views, air, sinogram.dtype.kind in "ui"):
        views = -np.log(np.where(views > 0, views, np.nan) / beam)
        notices.append(f"The values are counts, with {beam:.4g} in air, so −log(I/I₀) was taken.")
        if (excess := np.expm1(np.ptp(profile := _beam_profile(views)))) > _UNEVEN:
            views -= profile
            notices.append(
                f"The beam varied by {excess:.0%} across the detector, and was levelled by a parabola. Flats do better."
            )
    elif air and np.nanmean(views) < air.level and np.nanmin(views) < 0 and _lies_wholly_below(views, air.level):
        views = -views
        notices.append("The object lay below the air, as log(I/I₀) without its minus does, so the sign was changed.")
    views[is_blank := blank_views(views) & np.isfinite(views).any(1)] = np.nan
    if blank := int(is_blank.sum()):
        notices.append(f"Left out: {blank:,} view{'s' * (blank != 1)} without the object.")
    views[:, is_dead := dead_bins(views, centre) & np.isfinite(views).any(0)] = np.nan
    views[is_wild := wild_values(views)] = np.nan
    if (dead := int(is_dead.sum())) + (wild := int(is_wild.sum())):
        notices.append(f"Left out: {dead:,} dead bin{'s' * (dead != 1)} and {wild:,} wild value{'s' * (wild != 1)}.")
    if (drift := _drift(views)).any():
        views -= drift
        notices.append(f"The beam drifted by {np.ptp(drift):.2g} between the views, which was subtracted.")
    if (offsets := fixed_offsets(views, centre)).any():
        views -= offsets
        notices.append(f"The bins had fixed offsets of about {offsets.std():.2g}, which were subtracted.")
    if (slope := _slope(views)).any():
        views -= slope
        notices.append(f"The air sloped by {np.ptp(slope):.2g} across the detector, which was subtracted.")
    if (air := air_of(views)) and np.nanmean(views) > air.level:
        chance = rough_deviation(views) / np.sqrt(air.is_reached.sum() * _end_width(views))
        if abs(air.level) > max(4 * chance, 1e-3 * np.nanmax(abs(views))):
            views -= air.level
            notices.append(f"The air lay at {air.level:.3g}, which was subtracted.")
    return Corrected(views, tuple(notices))


def _open_beam(views: Array, air: Air | None, are_integers: bool) -> float | None:
    """The value beside the object, if the values are counts or a transmission.

    A beam is often brightest in the middle, so the counts' mean may lie above their ends, and those need not be flat.
    """
    if not (air or are_integers):
        return None
    level = air.level if air else float(np.median(whole(views)[:, [0, -1]], 0).max())
    low, high = np.nanquantile(views, [0.01, 0.99])
    # Counts can lie a little below their dark, and some detectors mark their gaps with −1.
    if level <= _LEAST_BEAM or low <= -0.1 * level:
        return None
    is_bright = level > max(_OPAQUE, high / 2)
    if (air and np.nanmean(views) < level) or (is_bright and level - low > high - level):
        return level
    if is_bright:
        raise ImageError(
            f"The values look like counts, with {level:.4g} at the detector's ends, but the beam's own profile is "
            "stronger than any object in it. Give the flats; or, if these are line integrals, subtract their offset."
        )
    return None


def _beam_profile(views: Array) -> Array:
    """(bins,): −log of a parabola through the air's intensity. Zeros unless bins inside are brighter than the ends."""
    lowest, bins = np.quantile(whole(views), 0.25, axis=0), np.linspace(-1, 1, views.shape[1])
    if np.quantile(lowest, 0.05) > -_UNEVEN:
        return np.zeros_like(bins)
    is_air = lowest < _UNEVEN
    for _ in range(4):  # each round drops more of the object's faint rim
        beam = np.polyval(np.polyfit(bins[is_air], np.exp(-lowest[is_air]), 2), bins)
        profile = -np.log(beam.clip(_UNEVEN))
        is_air = lowest - profile < 2 * np.median(abs(lowest - profile)[is_air])
    return profile


def _drift(views: Array) -> Array:
    """(views, 1): each one's air above the usual level. Zeros unless that evens their sums, as an object's are even."""
    complete, width, is_measured = whole(views), _end_width(views), np.isfinite(views).any(1)
    levels = np.mean([np.median(end, 1) for end in (complete[:, :width], complete[:, -width:])], 0)
    drift, means = (levels - np.median(levels))[:, None], complete.mean(1)
    if (means - levels)[is_measured].std() < 0.5 * means[is_measured].std():
        air = air_of(views - drift)
        if air and air.is_near.mean() > 0.9:
            return drift
    return np.zeros_like(drift)


def _slope(views: Array) -> Array:
    """(bins,): the line from the air at one end to that at the other. Zeros unless it levels each end in itself too."""
    profile, bins = np.median(whole(views), 0), np.arange(views.shape[1])
    ends = bins[np.r_[: (width := max(len(bins) // 10, 6)), -width:0]].reshape(2, width)
    line = (bins - bins.mean()) * np.diff(profile[ends].mean(1)) / np.diff(ends.mean(1))
    is_levelled = ((profile - line)[ends].std(1) < 0.7 * profile[ends].std(1)).all()
    return line if is_levelled and air_of(views - line) else np.zeros_like(line)


def _air_of_drifting_counts(views: Array) -> Air | None:
    if np.nanmin(views) < 0 or not np.nanmax(views):
        return None
    return air_of(views * np.exp(-_drift(np.log(np.where(views > 0, views, np.nan)))))


def _lies_wholly_below(views: Array, level: float) -> bool:
    smooth = ndimage.uniform_filter(whole(views), 5) - level
    return bool(np.quantile(smooth, 0.995) < 0.05 * -smooth.min() + rough_deviation(views))


def air_of(views: Array) -> Air | None:
    """The level at which most of the views' ends lie flat. None if the object fills the detector."""
    width, complete = _end_width(views), whole(views)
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


def find_axis(views: Array, degrees: Array) -> axis.Axis | None:
    """Of corrected views. None if they do not show it."""
    rows = np.isfinite(views).mean(1) > 0.5
    views, degrees = views[rows], degrees[rows]
    if len(pairs := axis.opposite_pairs(degrees)) >= max(len(views) / 4, _FEWEST_VIEWS):
        return axis.from_opposite_views(whole(views), pairs)
    found = _by_mass(views, degrees)
    if found and found[1]:
        return found[0]
    pairs = axis.opposite_pairs(degrees, 1.01)  # such as a half turn's first and last view
    return axis.from_opposite_views(whole(views), pairs) if len(pairs) and not found else None


def doubts(views: Array, degrees: Array, centre: float) -> tuple[str, ...]:
    """Sentences for the user, about corrected views."""
    rows, columns = np.isfinite(views).mean(1) > 0.25, np.flatnonzero(np.isfinite(views).any(0))
    if rows.sum() < _FEWEST_VIEWS:
        return ()
    bins, views, degrees = views.shape[1], views[rows, columns[0] : columns[-1] + 1], degrees[rows]
    centre, air = centre - columns[0], air_of(views)
    if air and np.nanmean(views) < air.level and _lies_wholly_below(views, air.level):
        return ("The object lies below the air. Either there is none, or the values are not yet −log(I/I₀).",)
    if air and views.shape[1] < 0.9 * bins:  # half a detector, whose far end alone must be clear
        share = air.is_near[:, int(centre < views.shape[1] / 2)].mean()
    else:
        share = _hold_all(views).mean()
    if share < 0.9:
        cause = "the object is wider than the detector" + " in some views" * bool(share)
        return (
            f"The sinogram is not zero at its ends: {cause}. The result is then wrong by more than its error bars.",
        )
    if (by_mass := _by_mass(views, degrees)) and not by_mass[1]:
        return ("The views do not move as their angles say. Check the angles' range, order and unit.",)
    if (found := find_axis(views, degrees)) and abs(found.bin - centre) > max(0.002 * bins + 3 * found.error, 0.4):
        return (
            f"The axis seems to fall on bin {found.bin:.1f}, not {centre:g}. If it does, edges are doubled: "
            "leave out the centre. If not, check the angles.",
        )
    return ()


def _hold_all(views: Array) -> Array:
    """Which views hold the whole object: they end in air, or nearly so and have all of its mass."""
    complete, air, deviation = whole(views), air_of(views), rough_deviation(views)
    masses, ends = complete.sum(1), complete[:, [0, -1]]
    has_mass = masses > 0.99 * np.quantile(masses, 0.8) - 3 * deviation * np.sqrt(views.shape[1])
    just_fits = has_mass & (abs(ends.mean(0)).max() < _EDGE * np.quantile(complete, 0.99) + deviation)
    return just_fits | air.is_near.all(1) if air else just_fits


def _by_mass(views: Array, degrees: Array) -> tuple[axis.Axis, bool] | None:
    """From the views that hold the whole object, if they are enough and their centres of mass are not noise."""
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


def _end_width(views: Array) -> int:
    return max(2, views.shape[1] // 64)
