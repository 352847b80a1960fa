"""A second picture of a scene, such as a clean reference, brought to the first one's stored values."""

from dataclasses import replace
from typing import Literal

import numpy as np

from coldpost.errors import ImageError
from coldpost.images.image import Image
from coldpost.notices import Notice

Units = Literal["stored", "rescaled"]
DISAGREEMENTS = "brightness-differs", "contrast-differs"


def converted(reference: Image, image: Image, units: Units | None = None, *, role: str = "reference") -> Image:
    """`reference` in the stored values of `image`, with its slope and intercept. Doing it twice changes nothing.

    If only one of the two has units, `units` says whether the other holds its stored values, which is
    the default, or its rescaled ones. A pair that is far apart is refused, and one that plainly
    disagrees gains a notice. `role` is what these messages call `reference`.
    """
    if reference.pixels.shape != image.pixels.shape:
        sizes = ("x".join(map(str, each.pixels.shape)) for each in (reference, image))
        raise ImageError("The {} has {} pixels, but the image has {}.".format(role, *sizes))
    advice = ""
    if units == "rescaled" or (has_units(reference) and has_units(image)):
        reference = _mapped(
            reference, reference.slope / image.slope, (reference.intercept - image.intercept) / image.slope
        )
    elif units is None and (reference.slope, reference.intercept) != (image.slope, image.intercept):
        advice = " The file without units was taken to hold stored values; if they are rescaled ones, say so."
    reference = replace(reference, slope=image.slope, intercept=image.intercept, units=image.units)
    notice = _disagreement(reference, image, role, advice)
    if notice is None or any(notice.code == earlier.code for earlier in reference.notices):
        return reference
    return replace(reference, notices=(*reference.notices, notice))


def has_units(image: Image) -> bool:
    """Whether its file says what its values mean."""
    return image.format in ("dicom", "nifti") or (image.slope, image.intercept, image.units) != (1, 0, "")


def _mapped(image: Image, gain: float, offset: float) -> Image:
    if (gain, offset) == (1, 0):
        return image
    pixels = (gain * image.pixels.astype(np.float64) + offset).astype(np.result_type(image.pixels, np.float32))
    pixels.flags.writeable = False
    low, high = sorted(gain * limit + offset for limit in image.limits)
    return replace(image, pixels=pixels, limits=(low, high))


def _disagreement(reference: Image, image: Image, role: str, advice: str) -> Notice | None:
    """A difference in brightness or contrast that noise does not explain."""
    shared = np.ones(image.pixels.shape, bool)
    for each in (reference, image):
        if each.padding is not None:
            shared &= ~each.padding
    if np.count_nonzero(shared) < 2:
        raise ImageError(f"The {role} and the image have no pixels in common.")
    stride = 1 + np.count_nonzero(shared) // 10**6
    ours, theirs = (each.pixels[shared][::stride].astype(np.float64) for each in (image, reference))
    ours, theirs = (each.clip(*np.quantile(each, [0.02, 0.98])) for each in (ours, theirs))  # hot pixels have no say
    gap = abs(np.mean(theirs - ours))
    if gap > min(image.span, reference.span) / 2 or reference.inverted != image.inverted:
        raise ImageError(f"The {role} is not in the image's units: their brightness or polarity is far apart.{advice}")
    if gap > np.std(theirs - ours):
        amount = f"{gap * abs(image.slope):.4g} {image.units}".strip()
        said = f"The {role} and the image differ in brightness by {amount}, which is more than their noise.{advice}"
        return Notice("brightness-differs", said)
    spread = np.cov(ours, theirs)
    # Noise only ever lowers a regression's slope, so one well above 1, in either direction, is a real gain.
    if spread[0, 1] > 1.25 * spread.diagonal().min() + 5 * np.sqrt(spread.diagonal().prod() / ours.size):
        said = f"The {role} and the image differ in contrast by more than a quarter.{advice}"
        return Notice("contrast-differs", said)
    return None
