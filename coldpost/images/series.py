"""Slices that belong together: the files of a DICOM series, the frames of a stack, or a 3-D array."""

import hashlib
import io
import math
import operator
import os
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from pydicom import Dataset

from coldpost.caching import cached_property
from coldpost.errors import ImageError
from coldpost.images.dicom import PIXEL_TAGS, parse
from coldpost.images.dicom_places import places_in
from coldpost.images.files import SUFFIXES, files_in, is_dicom, open_frames, opened
from coldpost.images.image import Array, Frames, Image, as_array, check_size, from_samples
from coldpost.images.places import Place, Step, steps_between
from coldpost.images.precision import Precision
from coldpost.images.tags import numbers, value_of
from coldpost.settings import SIZE

MAX_SLICES = 10_000
_MOST_DICOM_BYTES = 2**32 - 2  # of uncompressed pixels in one file
_SAME_AXES = 0.01


class _Place(NamedTuple):
    series: str
    """What a slice shares with its series, beside its orientation."""
    axes: tuple[float, ...]
    depth: float
    number: float


@dataclass(frozen=True, eq=False)
class SeriesFile:
    """On disk at `path`, or uploaded as `data`."""

    name: str
    path: str | None = None
    data: bytes | None = field(default=None, repr=False)

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> "SeriesFile":
        return cls(name or path.name, str(path.absolute()))

    @property
    def digest(self) -> str:
        """SHA-256 of its content."""
        with self.open() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data or b"") if self.path is None else opened(Path(self.path))


@dataclass(frozen=True, eq=False)
class Series:
    """`series[index]` reads that slice as an `Image`. No slice is kept in memory."""

    files: tuple[SeriesFile, ...] = field(repr=False)
    """One for each slice, in their order, or the one file of a stack."""
    length: int
    name: str
    size: int | None = None
    array: Array | None = field(default=None, repr=False)
    """In place of files."""

    def __post_init__(self) -> None:
        if not 1 <= self.length <= MAX_SLICES:
            raise ImageError(f"{self.name} has {self.length:,} slices; a series takes 1 to {MAX_SLICES:,}.")

    @classmethod
    def of_stack(cls, file: SeriesFile) -> "Series":
        with file.open() as stream:
            frames = open_frames(stream, file.name)
            series, first = cls((file,), frames.total, file.name), frames.read(0)
        if first.format == "dicom" and first.pixels.nbytes * frames.total > _MOST_DICOM_BYTES:
            raise ImageError(f"{file.name} has over 4 GB of pixels, which one uncompressed DICOM file cannot hold.")
        return series

    @property
    def is_stack(self) -> bool:
        return len(self.files) < self.length or self.array is not None

    @cached_property
    def slices_by_file(self) -> list[range]:
        """An array counts as one file."""
        return [range(self.length)] if self.is_stack else [range(index, index + 1) for index in range(self.length)]

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Image]:
        return map(self.__getitem__, range(self.length))

    def __getitem__(self, index: int) -> Image:
        image = self._read(range(self.length)[operator.index(index)])
        return image if self.size is None else image.shrunk(self.size)

    def shrunk(self, size: int) -> "Series":
        """As `Image.shrunk`, for each slice."""
        return replace(self, size=SIZE.check("size", size))

    @cached_property
    def digest(self) -> str:
        """SHA-256 of all that it is read from."""
        hasher = hashlib.sha256()
        for file in self.files:
            with file.open() as stream:
                while chunk := stream.read(2**20):
                    hasher.update(chunk)
        for frame in () if self.array is None else self.array:
            hasher.update(frame.tobytes())
        return hasher.hexdigest()

    @cached_property
    def precision(self) -> Precision:
        """With which all its results are written. Finding it reads each slice."""
        return Precision.of(self)

    def slice_positions(self) -> Array | None:
        """Each slice's position along its normal in mm, (slices,), or None where the files do not say.

        They fall in a stack that was stored that way, and start again with each volume of a 4-D series.
        """
        depths = [place.depth for place in self.places]
        return None if None in depths else np.array(depths, float)

    def are_neighbours(self, index: int) -> bool:
        """Whether slices `index` and `index + 1` may be adjacent parts of one volume or cine, by their headers.

        They are not across a gap, a repeated position, or a change of slab, echo, channel or volume, nor if
        either lies outside the series. They are where the headers say nothing.
        """
        return 0 <= index < self.length - 1 and self._steps[index].joins

    def irregularities(self) -> dict[int, str]:
        """By index, the slices that follow a gap or repeat a position."""
        return {index: step.warning for index, step in enumerate(self._steps, 1) if step.warning}

    @cached_property
    def _steps(self) -> list[Step]:
        return steps_between(self.places)

    @cached_property
    def places(self) -> list[Place]:
        if self.array is not None:
            return [Place()] * self.length
        if self.is_stack:
            frames, lock = self._stack
            assert frames.places is not None
            with lock:
                return frames.places()
        return [Place() if (header := _header(file)) is None else places_in(header)[0] for file in self.files]

    def _read(self, index: int) -> Image:
        if self.array is not None:
            return from_samples(self.array[index], self.name, "npy", frame=index, frames=self.length)
        if self.is_stack:
            frames, lock = self._stack
            with lock:
                return frames.read(index)
        with self.files[index].open() as stream:
            return open_frames(stream, self.files[index].name).read(0)

    @cached_property
    def _stack(self) -> tuple[Frames, Lock]:
        """Its directory is parsed once, and its file stays open."""
        stream = self.files[0].open()
        weakref.finalize(self, stream.close)
        return open_frames(stream, self.files[0].name), Lock()


def read_series(path: str | os.PathLike[str]) -> Series:
    """Open a series. Its slices are read one at a time, each as `read_image` gives it.

    Args:
        path: A folder with one DICOM series, or a multi-frame DICOM, TIFF or `.npy` file.

    Example:
        >>> series = coldpost.read_series("scan/")
        >>> len(series), series[0].pixels.shape
    """
    first, *others = found = read_all_series(path)
    if others:
        listed = ", ".join(f"{each.name} ({len(each)} slices)" for each in found[:5])
        raise ImageError(f"{path} holds {len(found)} series, which read_all_series returns: {listed}.")
    return first


def read_all_series(path: str | os.PathLike[str]) -> list[Series]:
    """As `read_series`, for each series that there is.

    Args:
        path: A folder, which is searched in depth, or a stack.

    Example:
        >>> [(series.name, len(series)) for series in coldpost.read_all_series("study/")]
    """
    if not isinstance(path, str | os.PathLike):
        raise ImageError(
            f"A series is read from the path of a folder or a stack, not from a {type(path).__name__}. "
            "An array goes straight to denoise_series."
        )
    path = Path(path)
    if not os.path.isdir(path):  # noqa: PTH112  (pathlib raises for a name that is too long)
        return [Series.of_stack(SeriesFile.at(path))]
    files = [SeriesFile.at(file) for file in files_in(path) or files_in(path, with_results=True)]
    found, others = grouped(files)
    if not found:
        raise ImageError(f"{path} holds no DICOM slices with a position. For a stack, name its file.")
    if damaged := next(filter(_is_cut_short, others), None):  # a slice must not go missing unnoticed
        raise ImageError(f"{damaged.name} is damaged, so its series is unknown; move it out of {path}.")
    return found


def as_series(source: Any) -> Series:
    """`source` itself, or a 3-D array or tensor, (slices, rows, columns). A masked array's masked pixels become NaN."""
    if isinstance(source, Series):
        return source
    array = as_array(source, "series")
    if array.ndim != 3:
        found = f"an array of shape {array.shape}" if array.ndim else f"a {type(source).__name__}"
        raise ImageError(f"The series must be a 3-D array or come from read_series, but it is {found}.")
    check_size(array.shape[1:], "Each slice")
    if np.ma.is_masked(source):
        array = np.where(np.ma.getmaskarray(source), np.nan, array.astype(np.result_type(array, np.float32)))
    return Series((), len(array), "series", array=array)


def grouped(files: Iterable[SeriesFile]) -> tuple[list[Series], list[SeriesFile]]:
    """The DICOM series among `files`, each sorted along its slices' normal, and the files that are in none.

    A slice is a single frame with a position, so two views of a chest stay two images. A localiser
    that shares a series' UID differs in its orientation or size, and becomes a series of its own.
    """
    groups: dict[str, dict[tuple[float, ...], list[tuple[tuple[float, float], SeriesFile]]]] = defaultdict(dict)
    others = []
    for file in files:
        if place := _place(file):
            turned = groups[place.series]
            axes = next((known for known in turned if math.dist(known, place.axes) < _SAME_AXES), place.axes)
            turned.setdefault(axes, []).append(((place.depth, place.number), file))
        else:
            others.append(file)
    ordered = (sorted(group, key=operator.itemgetter(0)) for turned in groups.values() for group in turned.values())
    return [series_of([file for _, file in group]) for group in ordered], others


def series_among(files: list[SeriesFile]) -> tuple[list[Series], list[str]]:
    """Each DICOM series, then each other image or stack as one of its own; and the names of the files that are neither.

    A folder's README or DICOMDIR is left out, but a damaged slice is refused: it must not go missing unnoticed.
    """
    found, others = grouped(files)
    refused: list[tuple[str, ImageError]] = []
    for file in others:
        try:
            found.append(Series.of_stack(file))
        except ImageError as error:
            if _is_cut_short(file) and not file.name.startswith("."):  # macOS puts a ._NAME.dcm beside each file
                raise
            refused.append((file.name, error))
    if not found:
        raise refused[0][1]
    return found, [name for name, _ in refused]


def series_of(files: list[SeriesFile]) -> Series:
    return Series(tuple(files), len(files), files[0].name)


def _header(file: SeriesFile) -> Dataset | None:
    """None unless it is DICOM that can be parsed."""
    try:
        with file.open() as stream:
            is_readable = is_dicom(stream.read(132))
            stream.seek(0)
            return parse(stream, file.name) if is_readable else None
    except Exception:  # reading its pixels will say what is wrong
        return None


def _is_cut_short(file: SeriesFile) -> bool:
    """Whether it is meant to be a DICOM image, but ends before its pixels."""
    if (dataset := _header(file)) is None:
        return file.name.lower().endswith(SUFFIXES["dicom"])
    kind = getattr(value_of(dataset.file_meta, "MediaStorageSOPClassUID"), "name", "Image")
    return "Image" in kind and not any(tag in dataset for tag in PIXEL_TAGS)


def _place(file: SeriesFile) -> _Place | None:
    if (dataset := _header(file)) is None or numbers(dataset, "NumberOfFrames") not in ([], [1]):
        return None
    position, axes = (numbers(dataset, tag) or [] for tag in ("ImagePositionPatient", "ImageOrientationPatient"))
    shared = [value_of(dataset, tag) for tag in ("SeriesInstanceUID", "Rows", "Columns", "BitsAllocated")]
    if not all(shared) or (len(position), len(axes)) != (3, 6):
        return None
    depth, number = np.cross(axes[:3], axes[3:]) @ position, (numbers(dataset, "InstanceNumber") or [0])[0]
    return _Place(str(shared), tuple(axes), float(depth), number)
