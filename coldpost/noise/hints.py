"""What the user says about an image's noise, in place of what would be estimated."""

from dataclasses import dataclass

from coldpost.errors import SettingsError
from coldpost.images.image import Image, Region
from coldpost.settings import CORRELATION, NOISE_LEVEL


@dataclass(frozen=True)
class Hints:
    level: float | None = None
    """The noise's standard deviation in stored values, the same everywhere."""
    correlation: float | None = None
    """Between neighbouring pixels, as of white noise under a Gaussian filter."""
    flat: Region | None = None
    """A part of the image that holds nothing but noise."""
    repeat: Image | None = None
    """A second exposure of the same scene, at the same dose."""

    def __post_init__(self) -> None:
        for name, spec in ("level", NOISE_LEVEL), ("correlation", CORRELATION):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, spec.check(f"noise_{name}", value))
        if self.flat is not None and self.repeat is not None:
            raise SettingsError("Measure the noise in a flat region or from a repeat exposure, not both.")
