"""The repairs that make a sinogram, as it was saved, into line integrals that are zero in air.

Each is a named step that a user can skip. It changes the views, (views, bins), only where it finds its fault, and then
says what it did. docs/restoration.md gives the source of each. The tests for whether to make one are coldpost's own.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coldpost.errors import ImageError
from coldpost.images.image import Array
from coldpost.notices import Notice
from coldpost.operators.detector import blank_views, dead_bins, fixed_offsets, rough_deviation, whole, wild_values
from coldpost.operators.sinograms import Air, air_of, end_width, lies_wholly_below

_LEAST_BEAM = 0.9  # a transmission is about 1 in air; less could as well be a line integral's offset
_OPAQUE = 20  # no line integral is this large: one photon in 500 million would pass
_UNEVEN = 0.05  # of the beam at the detector's ends


class Corrected(NamedTuple):
    views: Array
    """NaN where they say nothing."""
    notices: tuple[Notice, ...]
    """What was done, as sentences."""


@dataclass
class _Scan:
    views: Array
    centre: float | None
    are_integers: bool
    were_counts: bool = False


def corrected(sinogram: Array, centre: float | None, skip: Collection[str] = ()) -> Corrected:
    """Apply the `REPAIRS` in turn, but for those to `skip`. Stripes that are symmetric about `centre` are spared."""
    scan = _Scan(np.where(np.isfinite(sinogram), sinogram, np.nan).astype(float), centre, sinogram.dtype.kind in "ui")
    done = {name: repair(scan) for name, repair in REPAIRS.items() if name not in skip}
    notices = (Notice(f"repair-{name}", f"{said} (repair: {name}).") for name, said in done.items() if said)
    return Corrected(scan.views, tuple(notices))


def _take_logarithm(scan: _Scan) -> str:
    """Beer and Lambert's law, for counts or a transmission, whose object lies below the air."""
    views = scan.views
    if not (beam := _open_beam(views, air_of(views) or _air_of_drifting_counts(views), scan.are_integers)):
        return ""
    scan.views, scan.were_counts = -np.log(np.where(views > 0, views, np.nan) / beam), True
    return f"The values are counts, with {beam:.4g} in air, so −log(I/I₀) was taken"


def _level_beam(scan: _Scan) -> str:
    if not scan.were_counts or (excess := np.expm1(np.ptp(profile := _beam_profile(scan.views)))) <= _UNEVEN:
        return ""
    scan.views -= profile
    return f"The beam varied by {excess:.0%} across the detector, and was levelled by a parabola; flats do better"


def _change_sign(scan: _Scan) -> str:
    views = scan.views
    air = not scan.were_counts and np.nanmin(views) < 0 and air_of(views)
    if not (air and np.nanmean(views) < air.level and lies_wholly_below(views, air.level)):
        return ""
    scan.views = -views
    return "The object lay below the air, as log(I/I₀) without its minus does, so the sign was changed"


def _drop_blank_views(scan: _Scan) -> str:
    scan.views[is_blank := blank_views(scan.views) & np.isfinite(scan.views).any(1)] = np.nan
    return _left_out(is_blank, "view", " without the object")


def _drop_dead_bins(scan: _Scan) -> str:
    scan.views[:, is_dead := dead_bins(scan.views, scan.centre) & np.isfinite(scan.views).any(0)] = np.nan
    return _left_out(is_dead, "dead bin")


def _drop_wild_values(scan: _Scan) -> str:
    scan.views[is_wild := wild_values(scan.views)] = np.nan
    return _left_out(is_wild, "wild value")


def _subtract_drift(scan: _Scan) -> str:
    scan.views -= (drift := _drift(scan.views))
    return f"The beam drifted by {np.ptp(drift):.2g} between the views, which was subtracted" if drift.any() else ""


def _subtract_offsets(scan: _Scan) -> str:
    scan.views -= (offsets := fixed_offsets(scan.views, scan.centre))
    return f"The bins had fixed offsets of about {offsets.std():.2g}, which were subtracted" if offsets.any() else ""


def _subtract_slope(scan: _Scan) -> str:
    scan.views -= (slope := _slope(scan.views))
    return f"The air sloped by {np.ptp(slope):.2g} across the detector, which was subtracted" if slope.any() else ""


def _subtract_air(scan: _Scan) -> str:
    views = scan.views
    if not (air := air_of(views)) or np.nanmean(views) <= air.level:
        return ""
    chance = rough_deviation(views) / np.sqrt(air.is_reached.sum() * end_width(views))
    if abs(air.level) <= max(4 * chance, 1e-3 * np.nanmax(abs(views))):
        return ""
    scan.views -= air.level
    return f"The air lay at {air.level:.3g}, which was subtracted"


REPAIRS: dict[str, Callable[[_Scan], str]] = {
    "logarithm": _take_logarithm,
    "beam": _level_beam,
    "sign": _change_sign,
    "blank-views": _drop_blank_views,
    "dead-bins": _drop_dead_bins,
    "wild-values": _drop_wild_values,
    "drift": _subtract_drift,
    "rings": _subtract_offsets,
    "slope": _subtract_slope,
    "air": _subtract_air,
}


def _left_out(is_out: Array, noun: str, rest: str = "") -> str:
    return f"Left out: {count:,} {noun}{'s' * (count != 1)}{rest}" if (count := int(is_out.sum())) else ""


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
    complete, width, is_measured = whole(views), end_width(views), np.isfinite(views).any(1)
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
