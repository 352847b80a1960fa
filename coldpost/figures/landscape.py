"""What the figures of a search show: surfaces over two logarithmic axes, and the trials as marks."""

from dataclasses import dataclass
from typing import NamedTuple

from coldpost.images.image import Array


class Layer(NamedTuple):
    title: str
    quantity: str
    """What its colour bar measures, with the unit."""
    palette: str
    """The colour map's name, in Matplotlib as in Bokeh."""
    values: Array
    """The layer's values over the box; rows follow the second axis. NaN where nothing is known."""


class AxisRange(NamedTuple):
    """The label and the range of one axis."""

    label: str
    box: tuple[float, float]
    shown: tuple[float, float]
    """The box, and any trial outside it."""


@dataclass(frozen=True)
class Landscape:
    spans: tuple[AxisRange, ...]
    layers: dict[str, Layer]
    marks: dict[str, list[tuple[float, ...]]]
    """The trials' values by kind, in the order of drawing: tried, current, diverged, open and best."""
