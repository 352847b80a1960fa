"""Zingers, dead pixels, dead lines and gaps: pixels that say nothing about the object.

Anatomy has passed through the device's blur, so it spills into its neighbours. A defect does not.
"""

import numpy as np
from scipy import ndimage

from coldpost.images.image import Array, Image
from coldpost.noise.filters import local_mean, median_of_five, robust_deviation
from coldpost.noise.usable import in_constant_square

_THRESHOLD = 6.0  # local standard deviations
_WIDEST_SPOT = 4  # pixels
_MOST_SPILL = 0.12  # of a spot's height, into the pixels around it
_SHORTEST_RUN = 24  # pixels of one value
_LARGEST_AREA, _MOST_AREAS = 0.045, 300  # a share of the image: the corners around a round field have 0.054 each
_MANY, _GROSS = 3e-4, 15  # a share of the pixels, and deviations of the noise
_WINDOW = 9
_GAUSSIAN_TAIL = 0.844  # from the 85th to the 97th percentile, in standard deviations


def find_gaps(pixels: Array, picture: Array) -> Array:
    """True in whole rows and columns of one value, with varied ones on both sides and little of that value there."""
    gaps = np.zeros(pixels.shape, bool)
    for values, inside, found in (pixels, picture, gaps), (pixels.T, picture.T, gaps.T):
        high, low = np.where(inside, values, -np.inf).max(1), np.where(inside, values, np.inf).min(1)
        for (run,) in ndimage.find_objects(ndimage.label((high == low) & (inside.sum(1) >= _SHORTEST_RUN))[0]):
            sides = [run.start - 1, run.stop]
            if run.start > 0 and run.stop < len(values) and (values[sides] == low[run.start]).mean(1).max() < 0.25:
                found[run] = inside[run]
    return gaps


def find_dead_areas(pixels: Array, picture: Array) -> Array:
    """True in small areas of any shape that hold the lowest or the highest value, and end in a sheer step."""
    dead, values = np.zeros(pixels.shape, bool), pixels[picture]
    if not values.size:
        return dead
    ends, rows = (values.min(), values.max()), slice(None, None, max(1, len(pixels) // 256))
    steps = np.diff(np.where(picture[rows] & ~np.isin(pixels[rows], ends), pixels[rows], np.nan))
    noise = robust_deviation(steps[np.nan_to_num(steps) != 0]) / np.sqrt(2)
    for end in ends if noise else ():
        labels, _ = ndimage.label(picture & (pixels == end))
        sizes = np.bincount(labels.ravel())[1:]
        largest = np.argsort(-sizes)[:_MOST_AREAS]  # clipped noise makes many small areas, and a surround is large
        boxes = ndimage.find_objects(labels * np.isin(labels, largest + 1))
        for index in largest:
            if not 3 <= sizes[index] <= _LARGEST_AREA * pixels.size:
                continue
            box = tuple(slice(max(side.start - 3, 0), side.stop + 3) for side in boxes[index])
            distance = ndimage.distance_transform_cdt(labels[box] != index + 1, "taxicab") * picture[box]
            rim, beyond = (abs(pixels[box][distance == ring] - np.float64(end)) for ring in (1, 3))
            if rim.size and beyond.size and np.quantile(rim, 0.1) > _THRESHOLD * noise:
                dead[box] |= (labels[box] == index + 1) & (np.median(rim) > (1 - _MOST_SPILL) * np.median(beyond))
    return dead


def find_defects(pixels: Array, valid: Array) -> Array:
    """True at spots and thin lines. `pixels` are finite everywhere, and smooth where they are not `valid`."""
    across = median_of_five(pixels, 1)
    background = median_of_five(across, 0)
    if (stuck := valid & in_constant_square(pixels, 3)).any():  # too wide for the median to pass over
        bridged = np.where(stuck, local_mean(pixels, ~stuck, 1), pixels)
        background = median_of_five(median_of_five(bridged, 1), 0)
    excess = np.where(valid, pixels - background, 0).astype(np.float32)
    scale = _local_scale(excess, valid)
    lines = _lines(pixels, pixels - across, scale, valid)
    lines |= _lines(pixels.T, (pixels - median_of_five(pixels, 0)).T, scale.T, valid.T).T
    excess[lines] = 0
    return lines | _spots(pixels, excess, scale, valid & ~lines) | _spots(-pixels, -excess, scale, valid & ~lines)


def are_plain(image: Image, heights: Array) -> bool:
    """Whether defects of these `heights`, in deviations of the noise, are many or gross.

    A few mild ones are as likely detail. So are any few in a CT slice, where a faulty element makes a ring, not a spot.
    """
    if heights.size >= max(_MANY * image.pixels.size, 10):
        return True
    return image.units != "HU" and bool((heights > _GROSS).any())


def _local_scale(excess: Array, valid: Array) -> Array:
    """The root mean square of `excess` nearby, without its outliers, and no less than one step of the values."""

    def nearby(values: Array, where: Array) -> Array:
        # A running sum would carry the rounding error of one huge value along its row.
        sums = (ndimage.gaussian_filter(each, _WINDOW / 3, truncate=2) for each in (values * where, np.float32(where)))
        return next(sums) / np.maximum(next(sums), 1e-3)

    size = abs(excess)
    step = float(size[size > 0].min()) if size.any() else 1.0
    typical = np.exp(nearby(np.log(np.maximum(size, step)), size > 0))  # 0.53 deviations, for Gaussian noise
    ordinary = valid & (size < 7.5 * typical)
    return np.maximum(np.sqrt(nearby(np.where(ordinary, size, 0) ** 2, ordinary)), step)


def _spots(pixels: Array, excess: Array, scale: Array, valid: Array) -> Array:
    """Small groups of pixels that stand far above their surroundings, and sheer."""
    heights = excess / scale
    sample = heights[valid][:: max(1, valid.size // 500_000)]
    if not sample.size:
        return valid
    tail = float(np.diff(np.quantile(sample, [0.85, 0.97]))[0]) / _GAUSSIAN_TAIL  # speckle's is longer
    labels, count = ndimage.label(heights > _THRESHOLD * max(1, tail**1.5))
    if not count:
        return labels > 0
    grown = ndimage.grey_dilation(labels, footprint=ndimage.generate_binary_structure(2, 1))
    inner, outer = labels > 0, (grown > 0) & (labels == 0)

    def totals(where: Array, values: Array | None = None) -> Array:
        return np.bincount(grown[where], None if values is None else values[where], count + 1)

    sizes, rims = np.maximum(totals(inner), 1), np.maximum(totals(outer), 1)
    height = totals(inner, excess) / sizes
    spill = totals(outer, excess) / rims - 2 * totals(outer, scale) / rims**1.5  # less what noise could make
    widths = [
        0,
        *(max(rows.stop - rows.start, columns.stop - columns.start) for rows, columns in ndimage.find_objects(labels)),
    ]
    is_spot = (np.array(widths) <= _WIDEST_SPOT) & (spill < _MOST_SPILL * height)
    is_spot[grown[outer][excess[outer] > 0.6 * height[grown[outer]]]] = False  # the end of a stroke
    rows, columns = np.nonzero(inner[1:-1, 1:-1])
    beside = np.array([excess[rows + down, columns + across] for down, across in ((0, 1), (2, 1), (1, 0), (1, 2))])
    shares = beside / excess[rows + 1, columns + 1]
    is_rounded = (shares.min(0) > _MOST_SPILL) & (shares.max(0) < 0.9)  # a peak that falls off on every side
    is_spot[labels[rows + 1, columns + 1][is_rounded]] = False
    # A median cuts off the corner of an edge too, but that has neighbours as high as itself.
    highest = ndimage.maximum_filter(np.where(inner | ~valid, -np.inf, pixels), 3)
    is_spot &= np.bincount(labels[inner], (pixels - highest)[inner] > 0.3 * excess[inner], count + 1) > 0
    return inner & is_spot[labels]


def _lines(pixels: Array, excess: Array, scale: Array, valid: Array) -> Array:
    """Columns that are offset along most of the image, and long vertical runs of one value that stand out."""
    heights = np.where(valid, excess / scale, 0)
    offsets = np.median(heights[:: max(1, len(heights) // 256)], 0)
    spill = np.maximum(*(np.roll(offsets, shift) * np.sign(offsets) for shift in (-2, 2)))
    whole = (abs(offsets) > max(3, 8 * robust_deviation(offsets))) & (spill < _MOST_SPILL * abs(offsets))
    whole[:2] = whole[-2:] = False  # with one side alone, a line and an edge are the same
    stuck = (pixels == np.roll(pixels, 1, 0)) & (abs(heights) > 1)
    stuck[:, :4] = stuck[:, -4:] = False  # there it is the sliver of a round field's surround
    runs = ndimage.minimum_filter1d(stuck, _SHORTEST_RUN - 1, 0, mode="constant")
    return valid & (whole | ndimage.maximum_filter1d(runs, _SHORTEST_RUN + 1, 0))
