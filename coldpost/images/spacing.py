"""How large an image's pixels are."""

import math
from typing import NamedTuple

import numpy as np

from coldpost.images import dicom
from coldpost.images.image import Image, Resolution
from coldpost.images.nifti import pixel_size

_DICOM_TAGS = {
    "PixelSpacing": "Pixel Spacing",
    "ImagePlanePixelSpacing": "Image Plane Pixel Spacing, at the imager",
    "ImagerPixelSpacing": "Imager Pixel Spacing, at the detector",
    "NominalScannedPixelSpacing": "Nominal Scanned Pixel Spacing, on the film",
}
_MILLIMETRES = {"inch": 25.4, "centimeter": 10, "m": 1000, "cm": 10, "mm": 1, "nm": 1e-6, "pm": 1e-9}
_MILLIMETRES |= dict.fromkeys(("\N{ANGSTROM SIGN}", "\N{LATIN CAPITAL LETTER A WITH RING ABOVE}"), 1e-7)
_MILLIMETRES |= dict.fromkeys(("micron", "microns", "um", "µm", "μm", "\\u00B5m"), 1e-3)
_SCREENS = (72, 96)  # dots an inch, which programs write when they know nothing


class Spacing(NamedTuple):
    """The distance between rows and between columns, in `unit`: "mm", or "px" where the file does not say."""

    down: float = 1.0
    across: float = 1.0
    unit: str = "px"
    source: str = "the file gives none"

    @property
    def resolution(self) -> Resolution | None:
        return Resolution(10 / self.down, 10 / self.across, "centimeter") if self.unit == "mm" else None

    def __str__(self) -> str:
        size = "unknown" if self.unit == "px" else f"{self.down:.4g} × {self.across:.4g} mm"
        return f"{size} ({self.source})"


def spacing_of(image: Image) -> Spacing:
    """The spacing of an image's pixels, after any shrinking."""
    if (spacing := _in_file(image)) is None:
        return Spacing()
    down, across = np.divide(image.extent[2:], image.pixels.shape).tolist() if image.extent else (1, 1)
    return spacing._replace(down=spacing.down * down, across=spacing.across * across)


def millimetres(length: str | float | None, unit: str) -> float | None:
    """A length in mm, or None unless it is a positive number in a known unit."""
    try:
        found = float(length or 0) * _MILLIMETRES[unit]
    except (ValueError, KeyError):
        return None
    return found if 0 < found < math.inf else None


def _in_file(image: Image) -> Spacing | None:
    if image.header and image.format == "dicom":
        return _in_header(image)
    if image.header and image.format == "nifti":
        down, across = (millimetres(side, "mm") for side in pixel_size(image.header))
        return Spacing(down, across, "mm", "the file's affine") if down and across else None
    return _in_resolution(image)


def _in_header(image: Image) -> Spacing | None:
    dataset = dicom.header_of(image)
    for keyword, source in _DICOM_TAGS.items():
        sequence = "PixelMeasuresSequence" if keyword == "PixelSpacing" else "FramePixelDataPropertiesSequence"
        sides = dicom.numbers(dicom.group_of(dataset, image.frame, sequence, keyword), keyword) or []
        if len(sides) == 2 and min(sides) > 0:
            return Spacing(sides[0], sides[1], "mm", source)
    return None


def _in_resolution(image: Image) -> Spacing | None:
    if (resolution := image.resolution) is None:
        return None
    stated = image.imagej or {}
    across = stated.get("unit", resolution.unit)
    if (across, resolution.unit) == ("um", "centimeter"):  # ImageJ then takes the resolution to be per cm
        across = "cm"
    down = stated.get("yunit", across)
    if {down, across} - _MILLIMETRES.keys() or (across == "inch" and round(resolution.across) in _SCREENS):
        return None
    sides = _MILLIMETRES[down] / resolution.down, _MILLIMETRES[across] / resolution.across
    return Spacing(*sides, "mm", "the file's resolution")
