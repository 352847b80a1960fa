"""How wrong any filling of a gap must be expected to be, from the picture around it."""

import numpy as np
from scipy import ndimage

from coldpost.images.image import Array
from coldpost.physics.filters import local_mean, stretched

_REACH = 1.0


def gap_error(image: Array, seen: Array) -> Array:
    """A standard deviation for each pixel, zero where `seen`.

    Each octave of detail is as strong inside a gap as around it, and unknown at a depth beyond its own scale.
    """
    depth = ndimage.distance_transform_edt(~seen).astype(np.float32)
    variance, share, scale = np.zeros_like(depth), seen.astype(np.float32), 1
    while scale < 4 * depth.max() and min(image.shape) >= 2:
        blurred = ndimage.gaussian_filter(image, 1)
        power = local_mean((image - blurred) ** 2, share >= min(0.7, share.max()), 3)
        variance -= stretched(power, seen.shape) * np.expm1(-((depth / (_REACH * scale)) ** 2))
        half = tuple(side // 2 for side in image.shape)
        image, share, scale = stretched(blurred, half), stretched(share, half), 2 * scale
    return np.sqrt(variance)
