"""Measurements for the inverse problems, made without coldpost's operators."""

import numpy as np
from scipy import ndimage
from skimage import draw

from coldpost.images.image import Array


def blobs_and_scratches(shape: tuple[int, ...], share: float, rng: np.random.Generator) -> Array:
    """True for `share` of the pixels: half in discs of 3 to 12 px radius, half in lines 1 to 3 px wide."""
    missing = np.zeros(shape, bool)
    while missing.mean() < share / 2:
        missing[draw.disk(rng.integers(shape), rng.uniform(3, 12), shape=shape)] = True
    while missing.mean() < share:
        line = np.zeros(shape, bool)
        line[draw.line(*rng.integers(shape), *rng.integers(shape))] = True
        missing |= ndimage.maximum_filter(line, rng.integers(1, 4))
    return missing


def area_means(image: Array, factor: int) -> Array:
    rows, columns = image.shape
    return image.reshape(rows // factor, factor, columns // factor, factor).mean((1, 3))
