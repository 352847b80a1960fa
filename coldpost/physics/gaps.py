"""How wrong any filling of a gap must be expected to be, from the picture around it."""

import numpy as np
from scipy import ndimage

from coldpost.images.image import Array
from coldpost.physics.filters import local_mean, stretched

_DEEP = 12  # pixels
_LEAST = 1, 2  # times `gap_error`, at the rim and deep inside; 1.4 to 2.2 covers 88% of round holes in radiographs
_WIDE = (10, 30), (1, 1.7)  # by a gap's greatest depth, a further factor: whole structures fit into a wide one
_MOST = 4


def bounded_in_gaps(std: Array, image: Array, depth: Array) -> Array:
    """`std` within what the surroundings suggest. A network loses sight of the rim of a wide gap, and grows sure."""
    if not depth.any():
        return std
    error = gap_error(image, depth)
    least = np.interp(depth, (1, _DEEP), _LEAST) * np.interp(ndimage.maximum_filter(depth, 61), *_WIDE)
    bounds = least * error, np.hypot(_MOST * error, 2 * local_mean(std, depth == 0, 2))
    return np.where(depth > 0, std.clip(*bounds), std).astype(np.float32)


def gap_error(image: Array, depth: Array) -> Array:
    """A standard deviation for each pixel. `depth` is its distance from the nearest that was measured.

    Each octave of detail is as strong inside a gap as around it, and unknown at a depth beyond its own scale.
    """
    variance, share, scale = np.zeros(depth.shape, np.float32), (depth == 0).astype(np.float32), 1
    while scale < 4 * depth.max() and min(image.shape) >= 2:
        blurred = ndimage.gaussian_filter(image, 1)
        power = local_mean((image - blurred) ** 2, share >= min(0.7, share.max()), 3)
        variance -= stretched(power, depth.shape) * np.expm1(-((depth / scale) ** 2))
        half = tuple(side // 2 for side in image.shape)
        image, share, scale = stretched(blurred, half), stretched(share, half), 2 * scale
    return np.sqrt(variance)
