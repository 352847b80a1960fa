"""The results of the user's own methods, to stand beside coldpost's: from a function, an array or a file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from coldpost.caching import cached_property
from coldpost.errors import ImageError, MethodError, explain
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.images import dicom
from coldpost.images.image import Array, Image, Region, as_array, digest
from coldpost.images.reference import has_units
from coldpost.images.spacing import spacing_of
from coldpost.notices import Notice

Function = Callable[[Array], Any]
"""A user's method: from the data's stored values, as floats, to the result's."""

_MOST_NOISE, _LEAST_SHARE = 3, 0.01  # a result further from its input, in deviations and of the range, is suspect
_SAME_SPACING, _SAME_DEPTH = 0.01, 0.05  # as a share, and in mm
_SAMPLED = 10**6  # pixels


@dataclass(frozen=True, eq=False)
class Other:
    """What another method made of an input."""

    name: str
    pixels: Array | None = field(default=None, repr=False)
    """The result on its grid, in stored values; None if the method failed."""
    warnings: tuple[Notice, ...] = ()
    """Why it failed, or what speaks against it."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Other) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @cached_property
    def key(self) -> tuple[str, str]:
        return self.name, "" if self.pixels is None else digest(self.pixels)

    @classmethod
    def of_function(cls, function: Function, data: Array, problem: Problem) -> "Other":
        return _judged(name_of(function), applied(function, data, problem.canvas), problem)

    @classmethod
    def of_picture(cls, picture: Any, problem: Problem) -> "Other":
        """An array or an image. Where it may hold stored values or the image's units, the nearer reading counts."""
        name, canvas = name_of(picture), problem.canvas
        stored = _checked(picture, canvas, name if isinstance(picture, Image) else f"The {name}")
        slope, intercept = (picture.slope, picture.intercept) if isinstance(picture, Image) else (1, 0)
        rescaled = ((np.float64(slope) * stored + intercept - canvas.intercept) / canvas.slope).astype(stored.dtype)
        is_stated = isinstance(picture, Image) and has_units(picture) and has_units(canvas)
        is_rescaled = is_stated or _distance(rescaled, canvas) < _distance(stored, canvas)
        other = _judged(name, rescaled if is_rescaled else stored, problem)
        misplaced = _misplacements(picture, canvas) if isinstance(picture, Image) else ()
        return replace(other, warnings=(*misplaced, *other.warnings))

    def cropped(self, region: Region | None) -> "Other":
        return self if region is None or self.pixels is None else replace(self, pixels=self.pixels[region.slices])


def is_picture(source: object) -> bool:
    return isinstance(source, Image | Result | list) or (hasattr(source, "__array__") and not np.isscalar(source))


def name_of(source: Any) -> str:
    if isinstance(source, partial):
        values = [f"{name}={value!s}" for name, value in source.keywords.items() if np.isscalar(value)]
        return " ".join([name_of(source.func), *values])
    if callable(source):
        return str(getattr(source, "__name__", type(source).__name__))
    return source.name if isinstance(source, Image) else "result" if isinstance(source, Result) else "array"


def applied(function: Function, data: Array, canvas: Image) -> Array:
    """Call a user's function on a copy of `data`, which it may change. A failure is a `MethodError`."""
    name = name_of(function)
    try:
        returned = function(data.astype(np.result_type(data, np.float32)))
    except Exception as error:
        raise MethodError(f"{name} failed. {explain(error)}") from error
    if not is_picture(returned):
        raise MethodError(f"{name} must return an array, but returned a {type(returned).__name__}.")
    try:
        return _checked(returned, canvas, f"The result of {name}")
    except ImageError as error:
        raise MethodError(str(error)) from None


def _checked(picture: Any, canvas: Image, name: str) -> Array:
    """A copy of its own, in floats."""
    source = picture.pixels if isinstance(picture, Image) else picture.mean if isinstance(picture, Result) else picture
    array = as_array(source, "other result")
    if array.dtype.kind not in "buif":
        raise ImageError(f"{name} holds values of type {array.dtype}, not real numbers.")
    if array.shape != canvas.pixels.shape:
        raise ImageError(f"{name} has the shape {array.shape}, but must have {canvas.pixels.shape}.")
    pixels = np.where(np.ma.getmask(source), np.nan, array.astype(np.result_type(array, np.float32)))
    if missing := np.count_nonzero(~np.isfinite(pixels) & _is_shown(canvas)):
        raise ImageError(f"{name} is NaN or infinite at {missing:,} pixels where the image has a value.")
    return pixels


def _judged(name: str, pixels: Array, problem: Problem) -> Other:
    """A denoiser removes about the noise. Far more than that is most often a mix-up."""
    pixels.flags.writeable = False
    if problem.restores:
        return Other(name, pixels)
    image = problem.image
    distance = _distance(pixels, image)
    if distance <= max(_MOST_NOISE * problem.noise.typical(image), _LEAST_SHARE * image.span):
        return Other(name, pixels)
    amount = f"{float(f'{distance * abs(image.slope):.3g}'):g} {image.units}".strip()
    warning = Notice(
        "other-far-off",
        f"{name} differs from the input by {amount} or more at a quarter of its pixels, which is far beyond the noise. "
        "Check that it is of this image, the same way up and in the same units.",
    )
    return Other(name, pixels, (warning,))


def _misplacements(picture: Image, canvas: Image) -> Iterator[Notice]:
    """Warnings that it is another slice, from the headers: neighbours may differ by no more than the noise."""
    theirs, ours = spacing_of(picture), spacing_of(canvas)
    if theirs.unit == ours.unit and not np.allclose(theirs[:2], ours[:2], rtol=_SAME_SPACING, atol=0):
        said = f"{picture.name} has pixels of {theirs}, but is measured as if it had the input's, of {ours}."
        yield Notice("other-spacing", said)
    if picture.format == canvas.format == "dicom":
        there, here = (dicom.places_in(dicom.header_of(each))[each.frame].depth for each in (picture, canvas))
        if there is not None and here is not None and abs(there - here) > _SAME_DEPTH:
            said = f"{picture.name} is of another slice, {abs(there - here):.3g} mm from the input."
            yield Notice("other-slice", said)


def _distance(pixels: Array, canvas: Image) -> float:
    """The upper quartile of the differences, which neither edges nor an empty surround decide."""
    shown = _is_shown(canvas)
    stride = 1 + np.count_nonzero(shown) // _SAMPLED
    differences = np.subtract(pixels[shown][::stride], canvas.pixels[shown][::stride], dtype=float)
    return float(np.quantile(abs(differences), 0.75))


def _is_shown(canvas: Image) -> Array:
    return np.isfinite(canvas.pixels) & (True if canvas.padding is None else ~canvas.padding)
