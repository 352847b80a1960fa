"""Where the slices of a series lie, and which of them follow each other, by their headers alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from coldpost.notices import Notice

_SAME_AXES = 0.01
_GAP = 1.5  # times the usual distance
_OWN_SPACING = 3  # equal steps in a row, from which they are a change of spacing and not gaps


class Place(NamedTuple):
    """What a header says of one slice. Lengths are in mm."""

    depth: float | None = None
    """The slice's position along its normal."""
    thickness: float | None = None
    axes: tuple[float, ...] = ()
    """The directions of its rows and columns."""
    volume: Hashable = ()
    """What tells the volumes of a series apart, such as an echo or a channel."""
    moment: tuple[float, ...] = ()
    """What orders the slices of one position in time."""
    corner: tuple[float, ...] = ()
    """Where its first pixel lies, in the patient's axes."""
    number: int | None = None
    """The number in its file's name, where nothing else gives its position."""

    @property
    def normal(self) -> list[float]:
        return np.cross(self.axes[:3], self.axes[3:]).tolist()

    def is_parallel(self, other: "Place") -> bool:
        return len(self.axes) == len(other.axes) and math.dist(self.axes, other.axes) < _SAME_AXES

    @property
    def level(self) -> float | None:
        """`depth`, without the digits in which the headers of one position may differ."""
        digits = 1 - math.floor(math.log10(self.thickness)) if self.thickness and self.thickness > 0 else 0
        return None if self.depth is None else round(self.depth, max(digits, 2))


class SliceStep(NamedTuple):
    """How one slice relates to the next."""

    joins: bool
    """Whether they may be adjacent parts of one volume or cine."""
    warning: Notice | None = None


def steps_between(places: Sequence[Place]) -> list[SliceStep]:
    """The step from each slice to the next, with a warning for a gap or a repeated position."""
    distances, is_cine = _distances(places), len({place.level for place in places}) == 1
    usual, stride = _usual_distances(places, distances), _usual_stride(places)

    def step(index: int, before: Place, place: Place) -> SliceStep:
        if before.volume != place.volume or not before.is_parallel(place):
            return SliceStep(False)
        if before.number is not None and place.number is not None and place.number - before.number > _GAP * stride:
            said = f"Its file has the number {place.number}, after {before.number}, so one may be missing."
            return SliceStep(False, Notice("file-missing", said))
        if before.depth is None or place.depth is None:
            return SliceStep(True)
        if before.level == place.level:
            said = "It has the position of the slice before, so the series holds copies, or several volumes."
            is_copy = before.moment == place.moment
            return SliceStep(False, Notice("position-repeated", said)) if is_copy else SliceStep(is_cine)
        if (distance := distances[index]) is None:
            return SliceStep(False)
        expected = max(usual.get(each.thickness, each.thickness or 0) for each in (before, place)) or distance
        if distance <= _GAP * expected or _is_own_spacing(distances, index):
            return SliceStep(True)
        said = f"It lies {distance:.3g} mm from the slice before, not {expected:.3g}, so a slice may be missing."
        return SliceStep(False, Notice("slice-missing", said))

    return [step(index, *pair) for index, pair in enumerate(pairwise(places))]


def visits(places: Sequence[Place]) -> list[int]:
    """For each slice, how many before it lie at its position. In a 4-D series, that numbers its volume."""
    seen, counts = Counter[Hashable](), []
    for place in places:
        position = place.level, tuple(round(cosine, 2) for cosine in place.axes)
        counts.append(seen[position])
        seen[position] += 1
    return counts


def _distances(places: Sequence[Place]) -> list[float | None]:
    """The distance from each slice to the next, where both are parallel and of one pass through the positions."""
    return [
        abs(one.depth - other.depth)
        if one.depth is not None and other.depth is not None and visit == next_visit and one.is_parallel(other)
        else None
        for (one, visit), (other, next_visit) in pairwise(zip(places, visits(places), strict=True))
    ]


def _usual_distances(places: Sequence[Place], distances: list[float | None]) -> dict[float | None, float]:
    """The median distance between slices of each thickness, since a scan changes the two together."""
    found = defaultdict(list)
    for (before, place), distance in zip(pairwise(places), distances, strict=True):
        if distance and before.thickness == place.thickness:
            found[place.thickness].append(distance)
    return {thickness: median_low(each) for thickness, each in found.items()}


def _usual_stride(places: Sequence[Place]) -> int:
    """The median step from one file's number to the next."""
    numbers = sorted({place.number for place in places if place.number is not None})
    return median_low([after - before for before, after in pairwise(numbers)] or [1])


def _is_own_spacing(distances: list[float | None], index: int) -> bool:
    around = distances[max(index + 1 - _OWN_SPACING, 0) : index + _OWN_SPACING]
    alike = [math.isclose(each or 0, distances[index] or 0, rel_tol=0.05) for each in around]
    return any(all(alike[start : start + _OWN_SPACING]) for start in range(len(alike) + 1 - _OWN_SPACING))
