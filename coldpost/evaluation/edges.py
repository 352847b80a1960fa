"""A line across a picture: its profile, and the sharpness of the edge that it crosses."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy import ndimage, special

from coldpost.errors import ImageError
from coldpost.images.image import Array, Region
from coldpost.images.spacing import Spacing

_LEAST_LENGTH = 8  # pixels
_HALF_WIDTH = 10  # pixels on each side of the line, over which an edge is averaged
_BIN = 0.25  # pixels
_STIFFNESS = 2e-4  # of the spline through the bins
_LEAST_STEP = 3  # in standard deviations of all else that is there
_DRIFT = -0.15, 0.05  # of a plateau, as shares of the step
_CORE = 0.25, 0.75  # the 25-75% width over the 10-90% one: 0.53 for a Gaussian, and outside this for two steps
_WIDEST_GAP, _SMOOTH = 0.55, 0.8  # pixels between distances, and a blur's σ that such gaps cannot alias
_SINGLE_STEP = 4  # pixels; a narrower edge cannot be told from two


class Line(NamedTuple):
    """A line from one pixel's centre to another's."""

    first_row: float
    first_column: float
    last_row: float
    last_column: float

    @classmethod
    def of(cls, numbers: Any, shape: tuple[int, ...]) -> "Line":
        try:
            line = cls(*np.ravel(numbers).astype(float).tolist())
        except (TypeError, ValueError) as error:
            raise ImageError("A line is four numbers: the row and column of its start, and of its end.") from error
        if not np.all((line.ends >= 0) & (line.ends <= np.subtract(shape, 1))):
            raise ImageError("The line does not lie inside the image of {}x{} pixels.".format(*shape))
        if line.length < _LEAST_LENGTH:
            raise ImageError(f"The line is too short: it needs {_LEAST_LENGTH} pixels.")
        return line

    @property
    def ends(self) -> Array:
        return np.reshape(self, (2, 2))

    @property
    def length(self) -> float:
        """Its length in pixels."""
        return float(np.linalg.norm(np.diff(self.ends, axis=0)))

    @property
    def points(self) -> Array:
        """(points, 2): rows and columns, about a pixel apart."""
        return np.linspace(self.ends[0], self.ends[1], round(self.length) + 1)

    def box(self, shape: tuple[int, ...], margin: int = 0) -> Region:
        first = np.maximum(np.floor(self.ends.min(axis=0)) - margin, 0).astype(int)
        last = np.minimum(np.ceil(self.ends.max(axis=0)) + margin + 1, shape).astype(int)
        return Region.of([*first, *(last - first)])


def profile(values: Array, points: Array) -> Array:
    return np.asarray(ndimage.map_coordinates(values, points.T, float, order=1, mode="nearest"))


@dataclass(frozen=True)
class Edge:
    """Lengths are in the spacing's unit, and frequencies in cycles for each."""

    width: float
    """The distance in which the edge rises from 10% to 90% of its step."""
    frequencies: Array
    mtf: Array
    is_undersampled: bool
    """Whether it is too sharp, for an edge that runs along the grid, for the pixels to show its shape."""

    def frequency_at(self, level: float) -> float | None:
        """The frequency at which the MTF first falls to `level`; None if beyond the Nyquist frequency."""
        below = int(np.argmax(self.mtf <= level))
        pair = [below, below - 1]
        return float(np.interp(level, self.mtf[pair], self.frequencies[pair])) if below else None


def edge_across(values: Array, line: Line, spacing: Spacing) -> Edge | None:
    """Measure the edge on a line. None unless it is one clear edge between two plateaus. NaN is left out.

    A fitted error function finds the edge's place, slant and bend. The pixels are then sorted by their distance
    from it, and a spline follows what they differ from it by. So its shape counts only between those distances,
    which are a whole pixel apart if the edge runs along the grid; a spline alone would alias there.
    """
    pixel = min(spacing.down, spacing.across)
    along, aside, samples = _strip(values, line, np.array([spacing.down, spacing.across]) / pixel)
    if (found := _locate(along, aside, samples)) is None:
        return None
    distances, rising, blur = found
    reach = min(-distances.min(), distances.max(), 6 * blur + 4)
    bins = np.rint(distances / _BIN)
    filled, counts = np.unique(bins, return_counts=True)
    centres, means = (ndimage.mean(each, bins, filled) for each in (distances, rising - special.ndtr(distances / blur)))
    grid = np.arange(-(reach // _BIN), reach // _BIN + 1) * _BIN
    weights = counts * np.ptp(distances) / counts.sum()
    departure = scipy.interpolate.make_smoothing_spline(centres, means, weights, _STIFFNESS)
    spread = special.ndtr(grid / blur) + departure(grid)

    low, lower, higher, high = np.interp([0.1, 0.25, 0.75, 0.9], scipy.optimize.isotonic_regression(spread).x, grid)
    if high - low > _SINGLE_STEP and not _CORE[0] < (higher - lower) / (high - low) < _CORE[1]:
        return None
    frequencies = np.linspace(0, 0.5, 65)
    slope = np.diff(spread) * scipy.signal.windows.tukey(len(grid) - 1, 0.4)
    transfer = abs(np.exp(-2j * np.pi * np.outer(frequencies, grid[1:])) @ slope) / np.sinc(frequencies * _BIN)
    is_undersampled = blur < _SMOOTH and np.diff(np.sort(distances[abs(distances) < 2])).max(initial=0) > _WIDEST_GAP
    return Edge(float(high - low) * pixel, frequencies / pixel, transfer / transfer[0], bool(is_undersampled))


def _strip(values: Array, line: Line, sides: Array) -> tuple[Array, Array, Array]:
    """Each nearby pixel's distance along the line from its middle, its distance from the line, and its value."""
    box = line.box(values.shape, _HALF_WIDTH)
    places = (np.moveaxis(np.mgrid[box.slices], 0, -1) - line.ends.mean(axis=0)) * sides
    down, across = span = (line.ends[1] - line.ends[0]) * sides
    length = np.linalg.norm(span)
    along, aside, samples = places @ span / length, places @ (-across, down) / length, values[box.slices]
    inside = (abs(along) <= length / 2) & (abs(aside) <= _HALF_WIDTH) & np.isfinite(samples)
    return along[inside], aside[inside], samples[inside]


def _locate(along: Array, aside: Array, samples: Array) -> tuple[Array, Array, float] | None:
    """The pixels' distances from the edge, their values from 0 before it to 1 after, and a Gaussian blur's σ."""
    if samples.size < _LEAST_LENGTH * _HALF_WIDTH or not np.ptp(samples):
        return None
    samples = (samples - samples.mean()) / samples.std()
    order = np.argsort(along)
    before, after = (half.mean() for half in np.array_split(samples[order], 2))
    place = along[order][abs(samples[order].cumsum()).argmax()]

    def distances(place: float, slant: float, bend: float) -> Array:
        """The distances from a circle of curvature `bend`, whose normal meets the line at the angle `slant`."""
        offset = (along - place + 1j * aside) * np.exp(-1j * slant)
        return np.asarray((2 * offset.real + bend * abs(offset) ** 2) / (1 + abs(1 + bend * offset)))

    def misfit(guess: Array) -> Array:
        before, after, blur, *course = guess
        return np.asarray(before + (after - before) * special.ndtr(distances(*course) / blur) - samples)

    least, most = (-np.inf, -np.inf, 0.1, -np.inf, -1.1, -0.3), (np.inf, np.inf, np.inf, np.inf, 1.1, 0.3)
    fitted = scipy.optimize.least_squares(misfit, (before, after, 1.5, place, 0, 0), bounds=(least, most))
    before, after, blur, *course = fitted.x
    has_plateaus = abs(course[0]) + 3 * blur + 1 < along.max()
    is_followed = np.all(np.abs(course[1:]) < 0.99 * np.array(most[-2:]))
    if not (has_plateaus and is_followed and abs(after - before) > _LEAST_STEP * fitted.fun.std()):
        return None
    apart, rising = distances(*course), (samples - before) / (after - before)
    if not all(_is_flat(side * apart, side * rising, 3 * blur + 1) for side in (-1, 1)):
        return None
    return apart, rising, float(blur)


def _is_flat(distances: Array, rising: Array, start: float) -> bool:
    """Whether the plateau beyond `start` is level, as far as its noise can tell. A sharpened edge falls back."""
    beyond = distances > start
    if beyond.sum() < _HALF_WIDTH or np.ptp(distances[beyond]) < 2:
        return True
    line = scipy.stats.linregress(distances[beyond], rising[beyond])
    drift, doubt = np.ptp(distances[beyond]) * np.array([line.slope, 4 * np.nan_to_num(line.stderr)])  # NaN if constant
    return bool(_DRIFT[0] - doubt < drift < _DRIFT[1] + doubt)
