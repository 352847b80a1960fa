"""What is to be done with the image: denoising, or a restoration with the choices behind its operator."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage

from coldpost.errors import SettingsError
from coldpost.images.image import Array, Image
from coldpost.images.scans.companions import FAN
from coldpost.operators import Downsample, Identity, Inpaint, Operator, Radon
from coldpost.operators.fan_beam import scan_of

SIMULATED_ANGLES = tuple(map(float, range(0, 180, 4)))
_SMEAR = 3  # pixels, over which shrinking an image spreads what its holes hold


class Kind(NamedTuple):
    label: str
    verb: str
    """On the button that starts it."""
    done: str
    """The title of its result."""
    added_noise: float
    """What a simulation starts with, as a share of the data's range."""


KINDS = {
    "denoise": Kind("Denoise", "Denoise", "Denoised", 0.1),
    "inpaint": Kind("Fill in holes", "Fill in", "Filled in", 0.03),
    "enlarge": Kind("Enlarge", "Enlarge", "Enlarged", 0.01),
    "ct": Kind("Reconstruct CT", "Reconstruct", "Reconstructed", 0.002),
}
TaskKind = Literal["denoise", "inpaint", "enlarge", "ct"]
_KIND_OF: dict[str, TaskKind] = {Inpaint.task: "inpaint", Downsample.task: "enlarge", Radon.task: "ct"}


@dataclass(frozen=True)
class Stroke:
    """In shares of the image's longer side, so that it keeps its place at any working size."""

    points: tuple[tuple[float, float], ...]
    """Across and down, from the top left corner."""
    width: float
    erases: bool = False
    mask: Array | None = field(default=None, repr=False, compare=False)
    """An uploaded one, at any size, in place of points."""


CLEAR = Stroke((), 0, erases=True)
"""Wipes off all that lies under it. As a stroke, it can be undone."""


@dataclass(frozen=True, eq=False)
class Task:
    """Each kind's choices stay while another is chosen."""

    kind: TaskKind = "denoise"
    mask: Array | None = field(default=None, repr=False)
    """The holes that a run came with, at any size. The strokes are painted over it."""
    strokes: tuple[Stroke, ...] = field(default=(), repr=False)
    factor: int = 2
    blur: float = 0.0
    angles: tuple[float, ...] = field(default=(), repr=False)
    centre: float | None = None
    views: Literal["rows", "columns"] = "rows"
    fan: tuple[float, ...] = ()
    """A fan beam's three lengths."""

    @classmethod
    def of(cls, operator: Operator) -> "Task":
        """Denoising, for an operator that the page has no controls for."""
        if operator.task not in _KIND_OF:
            return cls()
        given = operator.arguments()
        if given.get("margin"):  # the page is handed the widened sinogram
            given["centre"] += given["margin"]
        same = {name: given[name] for name in ("factor", "blur", "angles", "centre") if name in given}
        return cls(
            _KIND_OF[operator.task],
            given.get("missing"),
            fan=tuple(given[name] for name in FAN if name in given),
            **same,
        )

    @property
    def words(self) -> Kind:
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
        """Without what describes one image alone, which could fit the next by chance."""
        return Task(self.kind, factor=self.factor, blur=self.blur)

    def painted(self, stroke: Stroke) -> "Task":
        return replace(self, strokes=(*self.strokes, stroke))

    def undone(self) -> "Task":
        return replace(self, strokes=self.strokes[:-1])

    def operator(self, image: Image, is_simulated: bool) -> Operator:
        """`image` is the truth if `is_simulated`, and else the data. Its NaN pixels are holes too."""
        shape = image.pixels.shape
        if self.kind == "inpaint":
            if not (missing := self._missing(shape, is_simulated) | ~np.isfinite(image.pixels)).any():
                raise SettingsError("Paint the missing pixels on the input, or upload a mask.")
            return Inpaint(missing)
        if self.kind == "ct":
            if image.units == "HU" and not (self.angles or is_simulated):
                raise SettingsError("This image is in HU, so it is a slice: choose “Simulated” to scan it.")
            if not (self.angles or is_simulated):
                raise SettingsError(
                    f"Type the sinogram's angles, or upload them: 0:180:{180 / shape[0]:.6g} spreads its {shape[0]} "
                    "views over half a turn. If this image is a slice, choose “Simulated”."
                )
            return scan_of(self.angles or SIMULATED_ANGLES, self.centre, self.fan)
        return Downsample(self.factor, self.blur) if self.kind == "enlarge" else Identity()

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
