"""What is to be done with the image: denoising, or a restoration with the choices behind its operator."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage

from coldpost.errors import SettingsError
from coldpost.images.image import Array, Image
from coldpost.operators import Operator
from coldpost.operators.choice import operator_of, options_of
from coldpost.options import OperatorOptions

SIMULATED_ANGLES = tuple(map(float, range(0, 180, 4)))
_SMEAR = 3  # pixels, over which shrinking an image spreads what its holes hold


class TaskWords(NamedTuple):
    label: str
    verb: str
    """The label of the button that starts it."""
    done: str
    """The title of its result."""
    added_noise: float
    """What a simulation starts with, as a share of the data's range."""
    tab: str = "Restore"
    start: str = "Classical"
    """The title of the picture beside its result."""
    download: str = "Result"


KINDS = {
    "denoise": TaskWords("Denoise", "Denoise", "Denoised", 0.1, "Denoise", "Input", "Denoised image"),
    "inpaint": TaskWords("Fill in holes", "Fill in", "Filled in", 0.03),
    "enlarge": TaskWords("Enlarge", "Enlarge", "Enlarged", 0.01),
    "ct": TaskWords("Reconstruct CT", "Reconstruct", "Reconstructed", 0.002),
}


@dataclass(frozen=True)
class Stroke:
    """A brush stroke, in shares of the image's longer side, so that it keeps its place at any working size."""

    points: tuple[tuple[float, float], ...]
    """The path as (x, y), from the top left corner."""
    width: float
    erases: bool = False
    mask: Array | None = field(default=None, repr=False, compare=False)
    """An uploaded one, at any size, in place of points."""


CLEAR = Stroke((), 0, erases=True)
"""Wipes off all that lies under it. As a stroke, it can be undone."""


@dataclass(frozen=True, eq=False)
class Task(OperatorOptions):
    """The operator's options as the page edits them. Each kind's choices stay while another is chosen."""

    factor: int = 2
    mask: Array | None = field(default=None, repr=False)
    """The holes that a run came with, at any size. The strokes are painted over it."""
    strokes: tuple[Stroke, ...] = field(default=(), repr=False)
    views: Literal["rows", "columns"] = "rows"

    @classmethod
    def of_operator(cls, operator: Operator) -> "Task":
        options = options_of(operator)
        return cls(mask=getattr(operator, "missing", None) if options else None, **options)

    @property
    def words(self) -> TaskWords:
        return KINDS[self.kind]

    @property
    def restores(self) -> bool:
        return self.kind != "denoise"

    @property
    def keeps_grid(self) -> bool:
        """Whether the result has the pixels of the input."""
        return self.kind in ("denoise", "inpaint")

    @property
    def is_unpainted(self) -> bool:
        return self.strokes[-1] == CLEAR if self.strokes else self.mask is None

    def for_another_image(self) -> "Task":
        """Drop the choices that describe one image alone, as they could fit the next by chance."""
        return Task(self.kind, factor=self.factor, blur=self.blur)

    def painted(self, stroke: Stroke) -> "Task":
        return replace(self, strokes=(*self.strokes, stroke))

    def undone(self) -> "Task":
        return replace(self, strokes=self.strokes[:-1])

    def operator(self, image: Image, is_simulated: bool) -> Operator:
        """`image` is the truth if `is_simulated`, and else the data. Its NaN pixels are holes too."""
        shape, missing = image.pixels.shape, None
        if self.kind == "inpaint":
            missing = self._missing(shape, is_simulated) | ~np.isfinite(image.pixels)
            if not missing.any():
                raise SettingsError("Paint the missing pixels on the input, or upload a mask.")
        if self.kind == "ct" and not (self.angles or is_simulated):
            if image.units == "HU":
                raise SettingsError("This image is in HU, so it is a slice: choose “Simulated” to scan it.")
            raise SettingsError(
                f"Type the sinogram's angles, or upload them: 0:180:{180 / shape[0]:.6g} spreads its {shape[0]} "
                "views over half a turn. If this image is a slice, choose “Simulated”."
            )
        return operator_of(replace(self, angles=self.angles or SIMULATED_ANGLES), missing)

    def _missing(self, shape: tuple[int, ...], is_simulated: bool) -> Array:
        size = shape[1], shape[0]
        sheet = PIL.Image.new("L", size)
        pen = PIL.ImageDraw.Draw(sheet)
        for stroke in Stroke((), 0, mask=self.mask), *self.strokes:
            if stroke.mask is not None:
                sheet.paste(1, PIL.Image.fromarray(_resized(stroke.mask, shape, is_simulated)))
            if stroke == CLEAR:
                sheet.paste(0, (0, 0, *size))
            points = [(int(across * max(shape)), int(down * max(shape))) for across, down in stroke.points]
            width, ink = max(round(stroke.width * max(shape)), 1), int(not stroke.erases)
            pen.line(points, ink, width)
            for point in points:
                pen.circle(point, (width - 1) / 2, ink)
                pen.point(point, ink)
        return np.asarray(sheet, bool)


def _resized(mask: Array, shape: tuple[int, ...], is_simulated: bool) -> Array:
    if mask.shape == shape:
        return mask
    is_smeared = not is_simulated and mask.shape > shape
    shares = PIL.Image.fromarray(mask.astype(np.float32)).resize((shape[1], shape[0]), PIL.Image.Resampling.BOX)
    return ndimage.maximum_filter(np.asarray(shares) > 0, 1 + 2 * _SMEAR * is_smeared)
