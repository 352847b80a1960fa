"""How stored values are to be shown. It holds no pixels and no patient's tags, so a result can carry it."""

from dataclasses import dataclass, field

import numpy as np

from coldpost.images import dicom
from coldpost.images.image import Image
from coldpost.images.nifti import directions_of
from coldpost.images.spacing import Spacing, spacing_of

_LETTERS = ("RL", "AP", "IS")  # at the ends of DICOM's patient axes x, y and z
_USUAL_ENDS = "LPI"  # where a radiologist expects the right and the bottom of a picture to point


@dataclass(frozen=True)
class Display:
    """An image's units, window and geometry, as in `Image`. The defaults are those of a bare array."""

    slope: float = 1.0
    intercept: float = 0.0
    units: str = ""
    inverted: bool = False
    window: tuple[float, float] | None = None
    tone: tuple[float, ...] | None = field(default=None, repr=False)
    spacing: Spacing = field(default_factory=Spacing)
    pixel_ratio: float = 1.0
    """A pixel's height over its width, for a file that gives this and no spacing."""
    flips: tuple[bool, bool] = (False, False)
    """Whether the first row is shown at the bottom, and whether the first column is shown at the right."""
    sides: str = ""
    """The patient's directions at the top, bottom, left and right of the picture as shown, such as "APRL"."""

    @classmethod
    def of(cls, image: Image) -> "Display":
        facts = image.slope, image.intercept, image.units, image.inverted, image.window, image.tone
        ratio, directions = _geometry(image)
        down, across = _ends(directions[3:]), _ends(directions[:3])
        if not (down and across) or set(down) == set(across):
            return cls(*facts, spacing_of(image), ratio)
        # DICOM stores a picture as it is to be seen. NIfTI's voxels may run either way.
        up, back = (image.format == "nifti" and ends[1] not in _USUAL_ENDS for ends in (down, across))
        sides = (down[::-1] if up else down) + (across[::-1] if back else across)
        return cls(*facts, spacing_of(image), ratio, (up, back), sides)

    @property
    def aspect(self) -> float:
        """A pixel's height over its width."""
        return self.spacing.down / self.spacing.across if self.spacing.unit == "mm" else self.pixel_ratio


def _geometry(image: Image) -> tuple[float, list[float]]:
    """The stated ratio of a pixel's sides, and the direction cosines along a row and a column, if the file has them."""
    if image.header and image.format == "nifti":
        return 1.0, directions_of(image.header)
    if not (image.header and image.format == "dicom"):
        return image.resolution.across / image.resolution.down if image.resolution else 1.0, []
    dataset, keyword = dicom.header_of(image), "ImageOrientationPatient"
    ratio = dicom.numbers(dataset, "PixelAspectRatio") or []
    cosines = dicom.numbers(dicom.group_of(dataset, image.frame, "PlaneOrientationSequence", keyword), keyword) or []
    is_human = dicom.value_of(dataset, "AnatomicalOrientationType") != "QUADRUPED"  # whose axes have other names
    return ratio[0] / ratio[1] if len(ratio) == 2 and min(ratio) > 0 else 1.0, cosines if is_human else []


def _ends(direction: list[float]) -> str:
    """The letters of where `direction` comes from and where it points; empty if it is no direction."""
    if len(direction) != 3 or not any(direction):
        return ""
    axis = int(np.argmax(np.abs(direction)))
    return _LETTERS[axis][:: 1 if direction[axis] > 0 else -1]
