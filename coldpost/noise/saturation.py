"""How far beyond the device's limit the truth may lie in a saturated area."""

import numpy as np
from scipy import ndimage

from coldpost.images.image import Array
from coldpost.noise.usable import is_drawing

_RIM, _RAMP = 3, 8  # pixels from an area, at which the slope up to it is read
_SLOPING = 0.6  # of the height at the ramp's end: a rim that is higher belongs to a step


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
            rim, beyond = (abs(pixels[box][distance == ring] - np.float64(end)) for ring in (_RIM, _RAMP))
            is_inner = all(side.start > 0 and side.stop < size for side, size in zip(found, pixels.shape, strict=True))
            if rim.size and beyond.size and (is_inner or np.median(rim) <= _SLOPING * np.median(beyond)):
                depth = ndimage.distance_transform_cdt(area)[area]
                errors[box][area] = np.minimum(beyond.mean() * (1 + depth / _RAMP), ends[1] - ends[0])
    return errors
