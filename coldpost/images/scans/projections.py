"""One detector row of a raw scan: a folder of projections, a stack, or HDF5. No other row is kept in memory."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from coldpost.errors import ImageError
from coldpost.images.files import open_frames
from coldpost.images.image import MIN_SIDE, Array
from coldpost.images.scans.exposures import Exposures, Line, Scan, exposures_in
from coldpost.images.scans.hdf5 import is_hdf5, opened_hdf5
from coldpost.images.scans.layouts import scan_in
from coldpost.images.series.series import SeriesFile
from coldpost.notices import Notice

_DARK = re.compile(r".*dark.*|df|dc")
_FLAT = re.compile(r".*(flat|white|bright)(s|fields?)?|openbeam|ob|ff|refs?")
_JUDGED_VIEWS = 12
_STILL = 1 / 25  # of the variance of what moves


class Row(NamedTuple):
    """The counts are (frames, bins). An HDF5 file may hold the angles, and flats and darks or one value for each."""

    row: int
    projections: Array
    flats: Array | None = None
    darks: Array | None = None
    degrees: Array | None = None
    is_horizontal: bool = False
    """Whether the axis runs across the frames, so that `row` is one of their columns."""
    notices: tuple[Notice, ...] = ()


class Roles(NamedTuple):
    projections: list[SeriesFile]
    flats: list[SeriesFile]
    darks: list[SeriesFile]


def by_role(files: Sequence[SeriesFile]) -> Roles:
    """Sort files by words such as flat or dark in their paths. A word that all of them have says nothing."""
    words = [Counter(re.findall("[a-z]+", (file.path or file.name).lower())) for file in files]
    roles, shared = Roles([], [], []), reduce(and_, words or [Counter()])
    for file, own in zip(files, words, strict=True):
        is_dark, is_flat = (any(map(kind.fullmatch, own - shared)) for kind in (_DARK, _FLAT))
        (roles.darks if is_dark else roles.flats if is_flat else roles.projections).append(file)
    return roles


def holds_frames(files: Sequence[SeriesFile]) -> bool:
    """Whether these are more than one picture, and so projections rather than a sinogram."""
    if len(files) > 1 or is_hdf5(files[0]):
        return True
    with files[0].open() as stream:
        return open_frames(stream, files[0].name).total > 1


def read_row(files: Sequence[SeriesFile], row: int | None, is_horizontal: bool | None = None) -> Row:
    """Read one detector row, by default the middle one; or a column, if the axis is found to be horizontal."""
    with _opened(files) as scan:
        notices: tuple[Notice, ...] = ()
        if is_horizontal is None:
            is_horizontal, notices = _direction(scan.views)
        rows = scan.views.shape[1 + is_horizontal]
        if not 0 <= (row := rows // 2 if row is None else row) < rows:
            kind = "column" if is_horizontal else "row"
            raise ImageError(f"{files[0].name} has the {kind}s 0 to {rows - 1}, so there is no {kind} {row}.")
        line: Line = (slice(None), row) if is_horizontal else (row, slice(None))
        for fields in filter(None, (scan.flats, scan.darks)):
            if fields.shape[1:] != scan.views.shape[1:]:
                raise ImageError(f"{files[0].name} has projections and flats or darks of different sizes.")
        flats, darks = _fields(scan.flats, line, scan.flat_value), _fields(scan.darks, line, scan.dark_value)
        return Row(row, scan.views.lines(line), flats, darks, scan.degrees, is_horizontal, notices)


@contextmanager
def _opened(files: Sequence[SeriesFile]) -> Iterator[Scan]:
    if not is_hdf5(files[0]):
        yield Scan(exposures_in(files))
        return
    if len(files) > 1:
        raise ImageError(f"{files[0].name} is HDF5, so it must come alone, not as one of {len(files)} files.")
    with opened_hdf5(files[0]) as root:
        yield scan_in(root, files[0])


def _fields(exposures: Exposures | None, line: Line, value: float | None) -> Array | None:
    """A line of each flat or dark, without unwritten frames of zeros. If none is left, the stated `value`."""
    if exposures and (lines := exposures.lines(line)).any():
        return lines[lines.any(1)]
    return np.array(value) if value else None


def _direction(views: Exposures) -> tuple[bool, tuple[Notice, ...]]:
    """Whether the axis is horizontal, and a notice unless it is plainly not.

    Nothing moves along the axis, so a line across it has the same sum of line integrals in every view.
    """
    frames, rows, columns = views.shape
    if rows < MIN_SIDE:
        return False, ()
    profiles = []
    for index in np.unique(np.linspace(0, frames - 1, _JUDGED_VIEWS, dtype=int)).tolist():
        counts = np.nan_to_num(views.frame(index).astype(np.float32), posinf=0)
        logs = np.log(np.maximum(counts, max(1e-3 * counts.max(), 1e-30)))
        logs -= logs.mean()  # the beam may flicker
        profiles.append((logs.mean(1), logs.mean(0)))
    of_rows, of_columns = (np.var(each, axis=0) for each in zip(*profiles, strict=True))
    if _STILL * of_rows.mean() <= of_columns.mean() * max(1, rows / columns):  # the mean of a short row is noisier
        return False, ()
    # A beam's drifting stripes move up and down too, but they leave no still air above and below.
    if of_rows[[0, -1]].max() < _STILL * of_rows.max():
        said = "The object moves up and down, so the axis was taken to be horizontal."
        return True, (Notice("axis-horizontal", said),)
    said = "The frames change from top to bottom, not sideways. If the axis is horizontal, transpose them."
    return False, (Notice("axis-may-be-horizontal", said),)
