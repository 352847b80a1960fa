"""The numbers that a file holds for a result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coldpost.images import dicom
from coldpost.images.image import Array, Image
from coldpost.images.raster import formats
from coldpost.images.saving.precision import Precision


@dataclass(frozen=True)
class Encoding:
    """A file holds `gain` times a stored value of its source, as `dtype` and within `limits`."""

    format: str
    dtype: np.dtype[Any]
    gain: int = 1
    limits: tuple[float, float] = (-np.inf, np.inf)
    padding: tuple[int, int] | None = None
    """The lowest and highest number that marks padding."""
    is_in_units: bool = False
    """Whether it holds floats in the image's units instead. ImageJ, like most programs, does not rescale floats."""

    @classmethod
    def of(cls, source: Image, precision: Precision) -> "Encoding":
        dtype = np.dtype(source.depth)
        if precision.is_float:
            return cls(precision.format_for(source.format), np.result_type(dtype, np.float32), is_in_units=True)
        if dtype.kind == "f":
            return cls(source.format, dtype, is_in_units=source.format == "tiff")
        bits, padding = 8 * dtype.itemsize, None
        if source.format == "dicom":
            dataset = dicom.header_of(source)
            padding = dicom.finer_padding(dataset, source, precision.gain)
            if precision.gain > 1:
                dtype, bits = np.dtype(f"{dtype.kind}2"), 16
            elif dataset.PhotometricInterpretation.startswith("MONOCHROME"):
                bits = dataset.BitsStored
        elif source.format == "jpeg":
            bits = formats.jpeg_bits(source)
        lowest = -(2 ** (bits - 1)) if dtype.kind == "i" else 0
        return cls(source.format, dtype, precision.gain, (lowest, lowest + 2**bits - 1), padding)

    def like(self, source: Image) -> Image:
        """`source`, with the format, depth and rescale of the file."""
        slope, intercept = (1.0, 0.0) if self.is_in_units else (source.slope / self.gain, source.intercept)
        return replace(source, format=self.format, depth=self.dtype.name, slope=slope, intercept=intercept)

    def numbers(self, values: Array, source: Image) -> Array:
        """The numbers to write for a result of `source`, whose `values` are in its stored values."""
        numbers = self._rounded(values, source)
        return np.asarray(source.in_units(numbers) if self.is_in_units else numbers, self.dtype)

    def read_back(self, values: Array, source: Image) -> Array:
        """`values` as a reader of the file finds them, in the stored values of `source`, as float64."""
        numbers = self._rounded(values, source)
        if self.format == "jpeg" and self.dtype.itemsize == 1 and np.isfinite(numbers).all():
            numbers = formats.read_jpeg(formats.encode(numbers.astype(self.dtype), source, ""), source.name).pixels
        found = numbers.astype(float) / self.gain
        return found if source.padding is None else np.where(source.padding, values, found)

    def _rounded(self, values: Array, source: Image) -> Array:
        if self.dtype.kind == "f":
            return np.where(np.isfinite(source.pixels), values, source.pixels).astype(self.dtype)
        numbers = np.rint(self.gain * values.astype(float)).clip(*self.limits)
        if self.padding:  # a denoised pixel must not turn into padding
            (low, high), before = self.padding, (self.gain * source.pixels.astype(float)).clip(*self.limits)
            was_padding = False if source.padding is None else source.padding
            strayed = (numbers >= low) & (numbers <= high) & np.logical_not(was_padding)
            goes_up = (~(before[strayed] < low) | (low <= self.limits[0])) & (high < self.limits[1])
            numbers[strayed] = np.where(goes_up, high + 1, low - 1)
        return numbers
