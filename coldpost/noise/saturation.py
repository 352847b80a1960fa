"""How far beyond the device's limit the truth may lie in a saturated area."""

import numpy as np
from scipy import ndimage

from coldpost.images.image import Array
from coldpost.noise.usable import is_drawing

_RAMP = 8  # pixels from an area, over which the slope up to it is read
_SLOPING = {3: 0.6, 5: 0.9}  # by distance, the share of the ramp's height above which it is a step, sharp or blurred


def saturation_error(pixels: Array, plateaus: Array, valid: Array) -> Array:
    """In stored values, float32: 0 outside those of the constant `plateaus` that are saturated.

    The picture runs up to a saturated area, and is taken to go on at that slope, by at most its own range.
    A surround reaches the image's border, and ends in a step.
    """
    errors = np.zeros(pixels.shape, np.float32)
    if not plateaus.any() or is_drawing(pixels):
        return errors
    values = pixels[plateaus | valid]
    ends = float(values.min()), float(values.max())
    for end in ends:
        labels, _ = ndimage.label(plateaus & (pixels == end))
        for label, found in enumerate(ndimage.find_objects(labels), 1):
            box = tuple(slice(max(side.start - _RAMP, 0), side.stop + _RAMP) for side in found)
            area = labels[box] == label
            distance = ndimage.distance_transform_cdt(~area) * valid[box]
            heights = {ring: abs(pixels[box][distance == ring] - np.float64(end)) for ring in (*_SLOPING, _RAMP)}
            is_inner = all(side.start > 0 and side.stop < size for side, size in zip(found, pixels.shape, strict=True))
            if all(each.size for each in heights.values()) and (is_inner or _slopes(heights)):
                depth = ndimage.distance_transform_cdt(area)[area]
                errors[box][area] = np.minimum(heights[_RAMP].mean() * (1 + depth / _RAMP), ends[1] - ends[0])
    return errors


def _slopes(heights: dict[int, Array]) -> bool:
    return all(np.median(heights[ring]) <= share * np.median(heights[_RAMP]) for ring, share in _SLOPING.items())
