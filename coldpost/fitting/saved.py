"""A result's pixels as its file holds them, so that a figure on screen is that of the download."""

from coldpost.images.image import Array, Image
from coldpost.images.saving.encoding import Encoding
from coldpost.operators import Identity, Operator

_IDENTITY = Identity()


def as_saved(estimate: Array, data: Image, operator: Operator = _IDENTITY) -> Array:
    """`estimate` after the rounding, clipping and compression of its file: float64, in the stored values of `data`."""
    canvas = operator.canvas(data, estimate)
    return Encoding.of(canvas, operator.storage(data)[1]).read_back(estimate, canvas)
