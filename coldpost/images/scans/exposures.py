"""The frames of a raw scan, of which one line each is read at a time."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from coldpost.errors import ImageError
from coldpost.images.files import check_unpacked, open_frames
from coldpost.images.image import MAX_FRAMES, MAX_PIXELS, Array, check_size
from coldpost.images.series.series import SeriesFile

Line = tuple[int, slice] | tuple[slice, int]
"""The index of a row or a column in a frame."""


class Exposures(NamedTuple):
    shape: tuple[int, ...]
    """Frames, rows and columns."""
    frame: Callable[[int], Array]
    lines: Callable[[Line], Array]
    """The same line of each frame, (frames, bins)."""


class Scan(NamedTuple):
    views: Exposures
    flats: Exposures | None = None
    darks: Exposures | None = None
    degrees: Array | None = None
    flat_value: float | None = None
    """What the file says that every pixel of a flat holds, where none was taken."""
    dark_value: float | None = None


def check_exposures(shape: tuple[int, ...], itemsize: int, file: SeriesFile) -> None:
    """Refuse frames by their header."""
    frames, rows, columns = shape
    if rows * columns > MAX_PIXELS:
        check_size((rows, columns), file.name)
    if frames > MAX_FRAMES or frames * max(rows, columns) > MAX_PIXELS:
        raise ImageError(
            f"{file.name} has {frames:,} frames of {rows}x{columns} pixels, over the limit of {MAX_FRAMES:,} frames "
            f"or of {MAX_PIXELS // 10**6} million values in a row of them all."
        )
    if file.path is None:
        check_unpacked(math.prod(shape) * itemsize, file.name)


def exposures_in(files: Sequence[SeriesFile]) -> Exposures:
    """The frames of image files, in natural order: 2 before 10."""
    files, counts = natsorted(files, key=lambda file: file.path or file.name), []
    for file in files:
        with file.open() as stream:
            counts.append(open_frames(stream, file.name).total)
    ends, first = np.cumsum(counts), _frame(files[0], 0)
    check_exposures((int(ends[-1]), *first.shape), first.itemsize, files[0])

    def checked(pixels: Array, file: SeriesFile) -> Array:
        if pixels.shape != first.shape:
            raise ImageError(f"{file.name} has {pixels.shape} pixels, but {files[0].name} has {first.shape}.")
        return pixels

    def frame(index: int) -> Array:
        number = int(np.searchsorted(ends, index, "right"))
        return checked(_frame(files[number], index - int(ends[number]) + counts[number]), files[number])

    def lines(line: Line) -> Array:
        found = []
        for file in files:
            with file.open() as stream:
                frames = open_frames(stream, file.name)
                found += [checked(frames.read(index).pixels, file)[line].copy() for index in range(frames.total)]
        return np.array(found)

    return Exposures((int(ends[-1]), *first.shape), frame, lines)


def _frame(file: SeriesFile, index: int) -> Array:
    with file.open() as stream:
        return open_frames(stream, file.name).read(index).pixels
