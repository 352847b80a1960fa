"""Slices that belong together: the files of a DICOM series, numbered files, the frames of a stack, or a 3-D array."""

import hashlib
import io
import operator
import os
import weakref
from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from coldpost.caching import cached_property
from coldpost.errors import ImageError
from coldpost.images import dicom
from coldpost.images.files import is_dicom, open_frames, opened
from coldpost.images.image import AXIS_ORDER, Array, Frames, Image, as_array, check_stack, from_samples
from coldpost.images.places import Place, SliceStep, steps_between
from coldpost.images.saving.precision import Precision
from coldpost.images.series.numbering import places_by_name
from coldpost.images.series.sections import volume_around
from coldpost.notices import Notice
from coldpost.settings import SIZE

if TYPE_CHECKING:
    from pydicom import Dataset

MAX_SLICES = 10_000
_MOST_DICOM_BYTES = 2**32 - 2  # of uncompressed pixels in one file


@dataclass(frozen=True, eq=False)
class SeriesFile:
    """A file on disk at `path`, or one in memory as `data`: an upload, or a member of a zip file."""

    name: str
    path: str | None = None
    data: bytes | None = field(default=None, repr=False)

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> "SeriesFile":
        return cls(name or path.name, str(path.absolute()))

    @property
    def digest(self) -> str:
        """SHA-256 of its content when it was first hashed. From then on, `unchanged` holds it to that."""
        return next(iter(self._digests.values()), None) or self._digest_at(self._stamp())

    def hash_into(self, hasher: "hashlib._Hash") -> None:
        """Add its content, in the same reading that gives its own `digest`."""
        own, stamp = hashlib.sha256(), self._stamp()
        with self.unchanged(), self.open() as stream:
            while chunk := stream.read(2**20):
                hasher.update(chunk)
                own.update(chunk)
        self._digests[stamp] = own.hexdigest()

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data or b"") if self.path is None else opened(Path(self.path))

    def header(self) -> "Dataset | None":
        """Its DICOM dataset, or None if it is no DICOM that can be parsed."""
        try:
            with self.open() as stream:
                is_readable = is_dicom(stream.read(132))
                stream.seek(0)
                return dicom.parse(stream, self.name) if is_readable else None
        except Exception:  # reading its pixels will say what is wrong
            return None

    @contextmanager
    def unchanged(self) -> Iterator[Hashable]:
        """Guard a read, so that no result is made of other pixels than its digest says. Yields the file's stamp."""
        stamp, message = self._stamp(), f"{self.name} changed while it was in use. Start again once it stays as it is."
        if self._digests and self._digest_at(stamp) != self.digest:
            raise ImageError(message)
        yield stamp
        if self._stamp() != stamp:
            raise ImageError(message)

    @cached_property
    def _digests(self) -> dict[Hashable, str]:
        """The digest for each stamp, the earliest first."""
        return {}

    def _digest_at(self, stamp: Hashable) -> str:
        if stamp not in self._digests:
            with self.open() as stream:
                self._digests[stamp] = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
        return self._digests[stamp]

    def _stamp(self) -> Hashable:
        """A value that changes with any write to the file."""
        with suppress(OSError):  # opening it will say what is wrong
            if self.path is not None:
                status = os.stat(self.path)  # noqa: PTH116
                return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None


class _Reader:
    """Keeps the last stack open, so that its directory is parsed once."""

    def __init__(self) -> None:
        self._lock, self._closer = Lock(), ExitStack()
        self._last: dict[Hashable, Frames] = {}
        weakref.finalize(self, self._closer.close)

    @contextmanager
    def frames_of(self, file: SeriesFile) -> Iterator[Frames]:
        with self._lock, file.unchanged() as stamp:
            if (file, stamp) not in self._last:
                self._close()
                self._last[file, stamp] = open_frames(self._closer.enter_context(file.open()), file.name)
            yield (frames := self._last[file, stamp])
            if frames.total == 1:
                self._close()

    def _close(self) -> None:
        self._last.clear()
        self._closer.close()


@dataclass(frozen=True, eq=False)
class Series:
    """`series[index]` reads that slice as an `Image`. No slice is kept in memory."""

    files: tuple[SeriesFile, ...] = field(repr=False)
    """The files, in the order of their slices."""
    length: int
    name: str
    size: int | None = None
    array: Array | None = field(default=None, repr=False)
    """The slices, (slices, rows, columns), if there are no files."""
    counts: tuple[int, ...] = field(default=(), repr=False)
    """The frames in each file, if there are several files and any has several."""

    def __post_init__(self) -> None:
        if not 1 <= self.length <= MAX_SLICES:
            raise ImageError(f"{self.name} has {self.length:,} slices; a series takes 1 to {MAX_SLICES:,}.")

    @classmethod
    def of_files(cls, files: Sequence[SeriesFile], counts: Sequence[int]) -> "Series":
        """The series of `files`, which hold `counts` frames each."""
        if len(files) == 1 and counts[0] > 1:
            return cls.of_stack(files[0])
        return cls(tuple(files), sum(counts), files[0].name, counts=tuple(counts) if max(counts) > 1 else ())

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
        return len(self.files) == 1 < self.length or self.array is not None

    @cached_property
    def slices_by_file(self) -> list[range]:
        """The indices of the slices in each file. An array counts as one file."""
        counts = [self.length] if self.is_stack else self.counts or [1] * self.length
        return [range(*ends) for ends in pairwise([0, *accumulate(counts)])]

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
        """SHA-256 of all that it is read from. A file that changes after this is refused."""
        if len(self.files) == 1:
            return self.files[0].digest
        hasher = hashlib.sha256()
        for file in self.files:
            file.hash_into(hasher)
        for frame in () if self.array is None else self.array:
            hasher.update(frame.tobytes())
        return hasher.hexdigest()

    @cached_property
    def precision(self) -> Precision:
        """The precision with which all its results are written. Finding it reads each slice."""
        return Precision.of(self)

    def slice_positions(self) -> Array | None:
        """Each slice's position along its normal in mm, (slices,), or None where the files do not say.

        They fall in a stack that was stored that way, and start again with each volume of a 4-D series.
        """
        depths = [place.depth for place in self.places]
        return None if None in depths else np.array(depths, float)

    @cached_property
    def middle(self) -> int:
        """The middle slice of its middle volume. In a 4-D series, the slice halfway may be an empty one at an end."""
        volume = volume_around(self.places, self.length // 2)
        return volume[len(volume) // 2]

    def are_neighbours(self, index: int) -> bool:
        """Whether slices `index` and `index + 1` may be adjacent parts of one volume or cine, by their headers.

        They are not across a gap, a repeated position, or a change of slab, echo, channel or volume, nor if
        either lies outside the series. They are where the headers say nothing.
        """
        return 0 <= index < self.length - 1 and self._steps[index].joins

    def irregularities(self) -> dict[int, Notice]:
        """Warnings by index: of a gap or a repeated position, and for the first slice of axes that seem turned."""
        found = {index: step.warning for index, step in enumerate(self._steps, 1) if step.warning}
        if self.is_stack and (first := self._read(0)).format == "npy":
            rows, columns = first.pixels.shape
            if self.length == rows > columns:
                said = f"The array was taken as {rows} slices of {rows}x{columns} pixels. {AXIS_ORDER}"
                found[0] = Notice("axis-order", said)
        return found

    @cached_property
    def _steps(self) -> list[SliceStep]:
        return steps_between(self.places)

    @cached_property
    def places(self) -> list[Place]:
        if self.array is not None:
            return [Place()] * self.length
        if self.is_stack:
            with self._reader.frames_of(self.files[0]) as frames:
                assert frames.places is not None
                return frames.places()
        if self.files[0].header() is None:
            return places_by_name([file.name for file in self.files])
        places = []
        for file, slices in zip(self.files, self.slices_by_file, strict=True):
            with file.unchanged():
                places += [Place()] * len(slices) if (header := file.header()) is None else dicom.places_in(header)
        return places

    def _read(self, index: int) -> Image:
        if self.array is not None:
            return from_samples(self.array[index], self.name, "npy", frame=index, frames=self.length)
        number = bisect_right(self.slices_by_file, index, key=lambda slices: slices.start) - 1
        with self._reader.frames_of(self.files[number]) as frames:
            return frames.read(index - self.slices_by_file[number].start)

    @cached_property
    def _reader(self) -> _Reader:
        return _Reader()


def as_series(source: Any) -> Series:
    """`source` itself, or a 3-D array or tensor, (slices, rows, columns). A masked array's masked pixels become NaN."""
    if isinstance(source, Series):
        return source
    array = as_array(source, "series")
    if array.ndim != 3:
        found = f"an array of shape {array.shape}" if array.ndim else f"a {type(source).__name__}"
        raise ImageError(f"The series must be a 3-D array or come from read_series, but it is {found}.")
    check_stack(array.shape, "The series")
    if np.ma.is_masked(source):
        array = np.where(np.ma.getmaskarray(source), np.nan, array.astype(np.result_type(array, np.float32)))
    return Series((), len(array), "series", array=array)
