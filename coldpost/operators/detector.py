"""A detector's faults in a sinogram of (views, bins): dead bins, blank views, wild values and fixed offsets.

A pin on the axis and a wall about it make stripes too, but theirs are symmetric about the axis. With a `centre`, such
stripes are spared.
"""

import numpy as np
from scipy import ndimage

from coldpost.images.image import Array
from coldpost.noise.filters import filled, robust_deviation

_STUCK, _SPIKE = 0.01, 0.2  # of the peak: how far a whole bin, or one value, may stand out from its neighbours
_BROAD = 0.2  # the correlation of offsets three bins apart, from which the pattern is taken to have broad stripes too
_MIRRORED = 0.6  # the correlation of stripes with their mirror image, which a detector's do not reach by chance


def dead_bins(views: Array, centre: float | None) -> Array:
    """Mark the bins that stand out from both sides alike in many views, or that never change."""
    apart, sheer, peak, deviation = _standing_out(views)
    sheer_at = np.quantile(sheer, [0.75, 0.9], axis=0)
    sheer_at[:, [0, -1]] = 0  # the ends have one side alone
    often, heights = sheer_at
    least = _STUCK * peak + 4 * deviation
    # Some fail only behind dense parts. A wire, too, lingers on a bin, but then it stands out on others.
    elsewhere = np.quantile(sheer[:, heights <= least].max(1), 0.75)
    is_dead = ((often > least) | (heights > max(least, 2.5 * elsewhere))) & ~_hands_over(apart)
    if centre is not None:
        stripes = np.median(apart, 0)
        opposite = np.max([_mirrored(stripes, centre + shift) * np.sign(stripes) for shift in (-0.25, 0, 0.25)], 0)
        is_dead &= opposite < 0.25 * np.maximum(abs(stripes), heights)
    return is_dead | _frozen(whole(views), least)


def _hands_over(apart: Array) -> Array:
    """(bins,): whether what stands out on a bin moves on to the next in other views, as a wire or a wall does."""
    low, high = np.quantile(apart, [0.1, 0.9], axis=0)
    heights = np.where(high > -low, high, low)
    own, before, after = (np.roll(apart, shift, 1) / np.where(heights, heights, np.inf) for shift in (0, 1, -1))
    has_moved = np.maximum(before, after) > np.maximum(2 * own, 0.5)
    return (has_moved.sum(0) >= 2) & (np.quantile(own, 0.05, axis=0) > -0.25)  # a bin that flickers takes both signs


def _frozen(values: Array, least: float) -> Array:
    """(bins,): runs of any width that never change and break off from their sides, which noise-free air does not."""
    is_frozen, last = np.zeros(values.shape[1], bool), values.shape[1] - 1
    for (run,) in ndimage.find_objects(ndimage.label(np.ptp(values, axis=0) == 0)[0]):
        sides = [(end, step) for end, step in ((run.start, -1), (run.stop - 1, 1)) if 0 <= end + 2 * step <= last]
        # An object's own edge goes on rising beyond its first step.
        steps = (abs(np.diff(values[:, [end, end + step, end + 2 * step]])) for end, step in sides)
        is_frozen[run] = any(np.quantile(each @ [1, -3], 0.75) > least for each in steps)
    return is_frozen


def blank_views(views: Array) -> Array:
    """Mark the views without the object, such as a flat. An object that leaves the detector does so gradually."""
    contrast = ndimage.uniform_filter1d(whole(views), 1 + views.shape[1] // 16).std(1)
    is_blank, is_faint = (contrast < share * np.median(contrast) for share in (0.1, 0.4))
    return is_blank & (is_blank == is_faint).all()


def wild_values(views: Array) -> Array:
    """Single values, which make streaks. What stands out alike in many views is a thin wire."""
    _, sheer, peak, deviation = _standing_out(views)
    least, highest = _SPIKE * peak + 8 * deviation, sheer.max(1)
    return np.isfinite(views) & (sheer > max(least, 2.5 * np.quantile(highest, 0.75)))


def fixed_offsets(views: Array, centre: float | None) -> Array:
    """(bins,), from how its sorted values stand out from its neighbours'. Zeros for chance, or the object."""
    width = max(views.shape[1] // 40, 11) | 1
    if centre is None or views.shape[1] < 3 * width:  # on so few bins, the object itself is no wider than a stripe
        return np.zeros(views.shape[1])
    ranked = np.sort(whole(views), 0)[:: 1 + len(views) // 60]
    offsets = _stripes(ranked, width)
    offsets *= abs(offsets) < 7 * robust_deviation(offsets)
    centre = _middle_of(offsets, centre)
    shared, own = (ndimage.gaussian_filter1d(offsets * each, width) for each in (_mirrored(offsets, centre), offsets))
    offsets *= (is_own := shared < 0.5 * own)
    if is_own.mean() <= 0.5 or robust_deviation(offsets[is_own]) <= 2.5 * rough_deviation(views) / np.sqrt(len(views)):
        return np.zeros_like(offsets)
    is_broad = offsets[3:] @ offsets[:-3] > _BROAD * (offsets @ offsets)
    return offsets + _broad_offsets(ranked - offsets, width, centre) if is_broad else offsets


def _middle_of(stripes: Array, centre: float) -> float:
    """Over half a turn, the layers of a cell that stands a little aside mirror about a bin beside the axis."""
    nearby = centre + np.arange(-len(stripes) // 4, len(stripes) // 4) / 8
    matches = np.array([stripes @ _mirrored(stripes, each) for each in nearby])
    return float(nearby[matches.argmax()]) if matches.max() > _MIRRORED * (stripes @ stripes) else centre


def _broad_offsets(ranked: Array, width: int, centre: float) -> Array:
    """A detector's pattern is as strong in its odd part about the axis as in its even one. The rest is the object's."""
    for _ in range(2):  # on the object's flanks, a median follows broad stripes and so misses them
        ranked = ranked - ndimage.gaussian_filter1d(ranked, width, axis=1, mode="nearest")
    offsets = _stripes(ranked, 4 * width + 1)
    odd = (offsets - _mirrored(offsets, centre)) / 2
    even_power = ndimage.gaussian_filter1d((offsets - odd) ** 2, width)
    return odd + (offsets - odd) / np.maximum(even_power / (2 * np.mean(odd**2)), 1)


def _stripes(ranked: Array, width: int) -> Array:
    return np.median(ranked - ndimage.median_filter(ranked, (1, width), mode="mirror"), 0)


def whole(views: Array) -> Array:
    """The views with their NaNs filled in from around."""
    return filled(np.nan_to_num(views), np.isfinite(views)).astype(float)


def rough_deviation(views: Array) -> float:
    """A rough estimate of the noise's standard deviation."""
    bends = np.diff(views, 2)
    return robust_deviation(bends[np.isfinite(bends)]) / 6**0.5


def _standing_out(views: Array) -> tuple[Array, Array, float, float]:
    """How far each value stands out, and how far beyond the step between its sides; the peak; and the noise."""
    values = whole(views)
    apart = values - ndimage.median_filter(values, (1, 5), mode="mirror")
    sheer = abs(apart) - abs(np.roll(values, 2, 1) - np.roll(values, -2, 1))
    return apart, sheer, float(np.ptp(np.quantile(values, [0.05, 0.95]))), rough_deviation(views)


def _mirrored(profile: Array, centre: float) -> Array:
    bins = np.arange(len(profile))
    return np.interp(2 * centre - bins, bins, profile, 0, 0)
