"""A result's pixels as its file holds them, so that a figure on screen is that of the download."""

from coldpost.images.image import Array, Image
from coldpost.images.saving.encoding import Encoding
from coldpost.images.saving.precision import Precision
from coldpost.operators import Identity, Operator

_IDENTITY = Identity()


def precision_of(data: Image, operator: Operator) -> Precision:
    """Data that are no picture give floats anyway."""
    if not operator.keeps_values:
        return Precision()
    return Precision.of([operator.checked(data) if operator.restores else data])  # without its holes


def as_saved(estimate: Array, data: Image, operator: Operator = _IDENTITY) -> Array:
    """`estimate` after the rounding, clipping and compression of its file: float64, in the stored values of `data`."""
    canvas = operator.canvas(data, estimate)
    return Encoding.of(canvas, precision_of(data, operator)).read_back(estimate, canvas)
