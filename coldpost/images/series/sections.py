"""Where one row, or one column, of each slice lies in a cut through the volume: the geometry of a reformat."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from coldpost.images.image import Array
from coldpost.images.places import Place, steps_between, visits

Axis = Literal[0, 1]
"""0 cuts along a row of each slice, and 1 along a column."""

_AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
_PLANES = ("Sagittal", "Coronal", "Axial")  # by the patient's axis that is normal to them
_UPWARDS = (-1, -1, 1)  # along each of those axes: to the patient's right, front and head
_FINER = 8  # rows for the thinnest of uneven slices
_MOST_ROWS = 1024


def plane_name(place: Place, axis: Axis) -> str:
    """The nearest anatomical plane. Slices whose files give no orientation count as axial."""
    return _PLANES[int(np.argmax(abs(_directions(place)[1 - axis])))]


def volume_around(places: Sequence[Place], index: int) -> list[int]:
    """The slices that make one volume with slice `index`; if all lie at one position, the frames of its cine."""
    own, counts = places[index], visits(places)
    alike = [other for other, place in enumerate(places) if place.volume == own.volume and place.is_parallel(own)]
    if not is_spatial([places[other] for other in alike]):
        return alike
    return [other for other in alike if counts[other] == counts[index]]


def is_spatial(places: Sequence[Place]) -> bool:
    """Whether the files say how far apart these slices are."""
    levels = {place.level for place in places}
    return len(levels) > 1 and None not in levels


@dataclass(frozen=True, eq=False)
class Section:
    """A picture of even rows, each a copy of one slice's line. Nothing is interpolated, so stripes show as they are."""

    sources: Array
    """For each row, the number of its slice; -1 where one is missing."""
    shifts: Array
    """For each slice, the column at which its line begins. A tilted gantry shifts them."""
    aspect: float
    """The height of a row, in widths of a column."""

    @classmethod
    def even(cls, slices: int, aspect: float) -> "Section":
        """A section of evenly spaced slices, with the first at the top."""
        return cls(np.arange(slices), np.zeros(slices, int), aspect)

    @classmethod
    def of(cls, places: Sequence[Place], axis: Axis, pitch: float) -> "Section":
        """The section of a volume that `is_spatial`, head up. `pitch` is the mm between a line's pixels."""
        along, aside = _directions(places[0])[[axis, 1 - axis]]
        normal = np.cross(*_directions(places[0]))
        upright = int(np.argmax(abs(normal)))
        downwards = -_UPWARDS[upright] * np.sign(normal[upright])
        corners = np.array([place.corner or (0, 0, 0) for place in places], float)
        depths = np.array([place.depth for place in places], float)
        corners, depths = corners - corners[0], depths - depths[0]
        # Under a tilt, the lines of the cut are farther apart than their slices.
        centres = downwards * np.sign(depths) * np.hypot(depths, corners @ aside)
        order = np.argsort(centres, kind="stable")
        joins = np.array([step.joins for step in steps_between([places[index] for index in order])])
        tops, bottoms = _edges(centres[order], joins)
        height, thinnest = bottoms[-1] - tops[0], (bottoms - tops).min()
        rows = len(places)
        if not (joins.all() and np.allclose(bottoms - tops, thinnest, rtol=0.01)):
            rows = min(math.ceil(_FINER * height / thinnest), max(_MOST_ROWS, 2 * rows))
        middles = tops[0] + (np.arange(rows) + 0.5) * height / rows
        nearest = np.searchsorted(bottoms, middles)
        shifts = np.round(corners @ along / pitch).astype(int)
        sources = np.where(middles >= tops[nearest], order[nearest], -1)
        return cls(sources, shifts - shifts.min(), float(height / rows / pitch))

    @property
    def height(self) -> float:
        """The picture's height, in widths of a column."""
        return len(self.sources) * self.aspect

    def middle_of(self, number: int) -> float | None:
        """How far down a slice lies, in widths of a column."""
        rows = np.flatnonzero(self.sources == number)
        return float(rows.mean() + 0.5) * self.aspect if rows.size else None

    def picture(self, lines: Array) -> Array:
        """The picture that `lines`, (slices, pixels), make. It is NaN where no slice lies."""
        placed = np.full((len(lines) + 1, lines.shape[1] + self.shifts.max()), np.nan, lines.dtype)
        for row, line, shift in zip(placed, lines, self.shifts, strict=False):
            row[shift : shift + len(line)] = line
        return placed[self.sources]


def _directions(place: Place) -> Array:
    """The directions of a row and of a column, in the patient's axes."""
    return np.reshape(place.axes or _AXIAL, (2, 3))


def _edges(centres: Array, joins: Array) -> tuple[Array, Array]:
    """A slice reaches halfway to its neighbours. Towards a gap or an end, it reaches as far as to its other side."""
    halves = np.diff(centres) / 2
    above, below = (np.r_[ends] for ends in ((0, halves * joins), (halves * joins, 0)))
    alone = np.median(halves[joins]) if joins.any() else halves.min()
    reach = np.where(above + below > 0, np.maximum(above, below), alone)
    above, below = np.where(above > 0, above, reach), np.where(below > 0, below, reach)
    return centres - np.minimum(above, np.r_[np.inf, halves]), centres + np.minimum(below, np.r_[halves, np.inf])
