"""A detector's fixed pattern: fine grain that is the same in every image, whatever the image shows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from coldpost.images.image import Array, Image
from coldpost.noise.filters import robust_deviation, stretched
from coldpost.noise.screening import screen
from coldpost.notices import Notice

_WIDTH = 3  # pixels; what is coarser cannot be told from the mean of the scenes
_FEWEST = 16  # images; in a mean of fewer, their own edges would show
_CELL = 16
_LEAST_SHARE = 0.05  # of the grain's variance
_MOST_SHARED_SCENE = 0.3  # a correlation
_OUTSTANDING = 3  # times the power that is usual within 26 px
_SUBTRACTED = Notice("pattern-subtracted", "The fixed pattern that the prior has learnt was subtracted.")


def find_pattern(images: Iterable[Image], count: int) -> Array | None:
    """The pattern, (rows, columns) in deviations of the grain, that the first and the second half of `images` share.

    There is none unless it covers most of the picture, and the scenes differ. Else it may be the subject's own texture.
    """
    if count < _FEWEST:
        return None
    sums: Array | None = None
    for index, image in enumerate(images):
        if sums is None:
            sums = np.zeros((2, 2, *image.pixels.shape), np.float32)
        if image.pixels.shape != sums.shape[2:]:
            return None
        grain, blurred, usable = _parted(image)
        scene = blurred - ndimage.gaussian_filter(blurred, 2 * _WIDTH)
        scale = robust_deviation(grain[usable][::7]) or 1
        sums[2 * index // count] += (grain / scale).clip(-3, 3), (scene / (scene.std() or 1)).clip(-3, 3)
    assert sums is not None
    (early, early_scene), (late, late_scene) = sums / (count / 2)
    finest = np.prod([np.diff(np.diff(each, axis=0), axis=1) / 2 for each in (early, late)], 0)
    is_everywhere = np.quantile(ndimage.uniform_filter(finest, _CELL), 0.3) > _LEAST_SHARE / 2
    if finest.mean() < _LEAST_SHARE or not is_everywhere or np.mean(early_scene * late_scene) > _MOST_SHARED_SCENE:
        return None
    shared = (early + late) / 2
    return np.where(_objects(shared), 0, shared).astype(np.float16)


def _objects(shared: Array) -> Array:
    """Where more than grain is shared, such as a marker or a holder's edge. To subtract that would draw its ghost."""
    found = np.zeros(shared.shape, bool)
    for width in 0.7, 1.4:
        power = ndimage.gaussian_filter(ndimage.gaussian_filter(shared, width) ** 2, 3 * width)
        found |= power > _OUTSTANDING * stretched(ndimage.median_filter(power[::4, ::4], 13), shared.shape)
    return np.asarray(ndimage.maximum_filter(found, 2 * _WIDTH + 1))


def without_pattern(image: Image, pattern: Array | None) -> Image:
    """Less as much of `pattern` as it holds, as an offset and as a gain, by least squares. Mostly that is none."""
    if pattern is None or pattern.shape != image.pixels.shape:
        return image
    grain, blurred, usable = _parted(image)
    offset = pattern.astype(np.float32) * usable
    terms = np.stack([offset, offset * blurred / (blurred.std() or 1)])
    some = np.s_[..., :: 1 + pattern.size // 10**6, :]
    limit = 4 * robust_deviation(grain[some][usable[some]])
    design, target = terms[some].reshape(2, -1).T.astype(float), grain[some].clip(-limit, limit).ravel()
    weights = np.linalg.lstsq(design, target)[0]
    if np.var(design @ weights) <= _LEAST_SHARE / 2 * np.var(target):
        return image
    pixels = image.pixels - np.tensordot(weights.astype(np.float32), terms, 1)
    return replace(image, pixels=pixels, notices=(*image.notices, _SUBTRACTED))


def _parted(image: Image) -> tuple[Array, Array, Array]:
    """The fine part, the coarse part, and where they count: not where the values may have been clipped."""
    values, _, valid, _ = screen(image)
    usable = valid & (image.pixels > image.limits[0]) & (image.pixels < image.limits[1])
    blurred = ndimage.gaussian_filter(values, _WIDTH)
    return (values - blurred) * usable, blurred, usable
