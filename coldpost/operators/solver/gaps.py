"""How wrong any filling of a gap must be expected to be, from the picture around it."""

import numpy as np
from scipy import ndimage

from coldpost.images.image import Array
from coldpost.noise.filters import local_mean, stretched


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
