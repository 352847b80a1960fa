"""Local averages and resampling of images with holes. All take time in proportion to the pixels."""

import numpy as np
import PIL.Image
from scipy import ndimage

from coldpost.images.image import Array


def stretched(grid: Array, shape: tuple[int, ...]) -> Array:
    """`grid` resampled linearly, float32, so that its cells cover an image of `shape`."""
    picture = PIL.Image.fromarray(grid.astype(np.float32))
    return np.asarray(picture.resize((int(shape[1]), int(shape[0])), PIL.Image.Resampling.BILINEAR))


def local_mean(values: Array, known: Array, width: float) -> Array:
    """The Gaussian-weighted mean of the `known` values, float32. Far from any, the width doubles until it reaches."""
    weights = ndimage.gaussian_filter(known.astype(np.float32), width, truncate=3)
    sums = ndimage.gaussian_filter(np.where(known, values, 0).astype(np.float32), width, truncate=3)
    means, reached = sums / np.maximum(weights, 1e-6), weights > 0.02
    if reached.all() or not known.any():
        return means
    coarse = tuple((side + 1) // 2 for side in values.shape)
    shares = stretched(known, coarse)
    halved = stretched(np.where(known, values, 0), coarse) / np.maximum(shares, 1e-6)
    return np.where(reached, means, stretched(local_mean(halved, shares > 0, width), values.shape))


def filled(values: Array, known: Array) -> Array:
    """With the mean of the nearest `known` values in place of the others."""
    return values if known.all() else np.where(known, values, local_mean(values, known, 1))


def median_of_five(values: Array, axis: int) -> Array:
    """Along one axis. Ten comparisons of whole arrays are far quicker than a general rank filter."""
    padded = np.pad(np.moveaxis(values, axis, 0), ((2, 2), (0, 0)), "reflect")
    a, b, c, d, e = (padded[start : start + values.shape[axis]] for start in range(5))
    low, high = np.maximum(np.minimum(a, b), np.minimum(d, e)), np.minimum(np.maximum(a, b), np.maximum(d, e))
    return np.moveaxis(np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), c)), 0, axis)


def robust_deviation(values: Array) -> float:
    """The standard deviation of Gaussian values about zero, unmoved by a minority of others."""
    return float(1.4826 * np.median(abs(values))) if values.size else 0.0
