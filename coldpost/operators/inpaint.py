"""Inpainting."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coldpost.deferred import torch
from coldpost.errors import ImageError
from coldpost.images.image import Array, Image, as_array, digest, from_samples, not_blank
from coldpost.images.saving.precision import Precision
from coldpost.noise.filters import filled
from coldpost.notices import Notice
from coldpost.operators.base import HELD_OUT, Operator, Shape, Words, kind_of, sides
from coldpost.operators.picture import PictureInversion, PictureOperator
from coldpost.operators.solver.least_squares import Map


class _MaskInversion(PictureInversion):
    @property
    def most_error(self) -> Array:
        """A pixel that was measured is known to within its noise."""
        return np.where(self.data.valid, self.deviation, np.float32(np.inf))


@dataclass(frozen=True, eq=False)
class Inpaint(PictureOperator):
    """Holes in an image. The result has the same pixels, and is denoised too.

    Args:
        missing: (rows, columns), True or not zero where a pixel is unknown. What the image holds there is never read.

    Example:
        >>> result = coldpost.restore(image, Inpaint(image.pixels == image.pixels.max()))
    """

    missing: Array = field(repr=False)

    inversion_type = _MaskInversion

    def __init__(self, missing: Image | ArrayLike) -> None:
        values = missing.pixels if isinstance(missing, Image) else as_array(missing, "mask")
        if values.ndim != 2 or values.dtype.kind not in "buif":
            raise ImageError(
                f"The mask must be a 2-D array that is True where a pixel is missing, not {kind_of(values)}."
            )
        marked = values != 0
        if marked.all():
            raise ImageError(
                "The mask marks every pixel as missing. It must be zero, or False, where a pixel is known."
            )
        if not marked.any():
            raise ImageError("The mask marks no pixel as missing. It must be white, or True, where one is.")
        marked.flags.writeable = False
        object.__setattr__(self, "missing", marked)

    def image_shape(self, data: Shape) -> Shape:
        if data != self.missing.shape:
            raise ImageError(f"The mask has {sides(self.missing.shape)} pixels, but the image has {sides(data)}.")
        return data

    def on(self, shape: Shape, device: torch.device) -> Map:
        self.image_shape(shape)
        return torch.tensor(~self.missing, dtype=torch.float32, device=device).mul

    def classical(self, data: Array, known: Array) -> Array:
        return filled(data, known & ~self.missing).astype(np.float32)

    def prepared(self, data: Image) -> tuple[Operator, Image]:
        """The data with NaN for the missing pixels."""
        pixels = super().prepared(data)[1].pixels
        pixels = np.where(self.missing, np.nan, pixels.astype(np.result_type(pixels, np.float32)))
        padding = self.missing if data.padding is None else self.missing | data.padding
        known = from_samples(pixels, data.name, data.format, padding=padding)
        limits = data.limits if data.depth == "uint8" or data.added_noise else known.limits
        return self, not_blank(replace(data, pixels=known.pixels, padding=padding, limits=limits))

    def padding(self, data: Image) -> Array:
        """A pixel that is missing is to be filled, whatever it holds."""
        return super().padding(data) & ~self.missing

    def storage(self, data: Image) -> tuple[str, Precision]:
        return super().storage(self.prepared(data)[1])  # without its holes

    def held_out(self, known: Array, rng: np.random.Generator) -> Array:
        """Hold out squares, as filling a hole is harder than filling a pixel."""
        rows, columns = known.shape
        squares = rng.integers(HELD_OUT, size=(rows // 4 + 1, columns // 4 + 1)) == 0
        return known & squares.repeat(4, 0).repeat(4, 1)[:rows, :columns]

    def summary(self) -> dict[str, Any]:
        return {"missing": int(self.missing.sum()), "mask_sha256": digest(self.missing)}

    @property
    def words(self) -> Words:
        share = self.missing.mean()
        caution = f"{self.missing.sum():,} pixels ({share:.1%}) were not measured, and were filled in."
        return Words("Inpainting", "Smooth filling", f"{share:.1%} of the pixels are missing", caution)

    def diagnose(self, data: Image) -> tuple[Notice, ...]:
        if (share := self.missing.mean()) <= 0.6:
            return ()
        said = f"The mask marks {share:.0%} of the pixels as missing. If it marks the known ones, invert it."
        return (Notice("mask-large", said),)
