"""How stored values are to be shown. It holds no pixels and no patient's tags, so a result can carry it."""

from dataclasses import dataclass, field

from coldpost.images.image import Image
from coldpost.images.spacing import Spacing, spacing_of


@dataclass(frozen=True)
class Display:
    """As the fields of `Image`. The defaults are those of a bare array."""

    slope: float = 1.0
    intercept: float = 0.0
    units: str = ""
    inverted: bool = False
    window: tuple[float, float] | None = None
    tone: tuple[float, ...] | None = field(default=None, repr=False)
    spacing: Spacing = field(default_factory=Spacing)

    @classmethod
    def of(cls, image: Image) -> "Display":
        facts = image.slope, image.intercept, image.units, image.inverted, image.window, image.tone
        return cls(*facts, spacing_of(image))
