"""Which of a folder's or an upload's files make a series."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from natsort import natsorted

from coldpost.errors import ImageError
from coldpost.images.files import is_dicom, open_frames
from coldpost.images.series.archives import unpacked
from coldpost.images.series.dicom import dicom_series, is_cut_short
from coldpost.images.series.folders import images_in, is_collection
from coldpost.images.series.numbering import pattern_of
from coldpost.images.series.series import Series, SeriesFile


class Kind(NamedTuple):
    group: Hashable
    """A key that files share if they can be one series."""
    frames: int


def read_series(path: str | os.PathLike[str]) -> Series:
    """Open a series. Its slices are read one at a time, each as `read_image` gives it.

    Args:
        path: A folder, a zip file or a DICOMDIR with one DICOM series or with numbered TIFF or PNG files; or a
            multi-frame DICOM, NIfTI, TIFF or `.npy` file.

    Returns:
        A series whose items are images of (rows, columns), in stored values and in the order of their positions.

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
    """Open every series that there is, each as `read_series` does.

    Args:
        path: A folder or a zip file, which is searched in depth; a DICOMDIR; or a stack.

    Example:
        >>> [(series.name, len(series)) for series in coldpost.read_all_series("study/")]
    """
    if not isinstance(path, str | os.PathLike):
        raise ImageError(
            f"A series is read from the path of a folder or a stack, not from a {type(path).__name__}. "
            "An array goes straight to denoise_series."
        )
    path = Path(path)
    if not is_collection(path):
        return [Series.of_stack(SeriesFile.at(path))]
    files = (images_in(path) or images_in(path, with_results=True)).values()
    found, others = dicom_series(files)
    # Beside DICOM slices, numbered pictures are their previews.
    if not (found := found or [series for run in numbered(others) for series in _series_in(run)]):
        raise ImageError(
            f"{path} holds no DICOM slices with a position, and no numbered pictures. For a stack, name its file."
        )
    if damaged := next(filter(is_cut_short, others), None):  # a slice must not go missing unnoticed
        raise ImageError(f"{damaged.name} is damaged, so its series is unknown; move it out of {path}.")
    return found


def series_among(files: list[SeriesFile]) -> tuple[list[Series], list[str]]:
    """Each series, then each other image or stack as one of its own; and the names of the files that are neither.

    A folder's README or DICOMDIR is left out, but a damaged slice is refused: it must not go missing unnoticed.
    """
    found, others = dicom_series(unpacked(files))
    runs = numbered(others)
    found += [series for run in runs for series in _series_in(run)]
    taken = {file for run in runs for file in run}
    refused: list[tuple[str, ImageError]] = []
    for file in (file for file in others if file not in taken):
        try:
            found.append(Series.of_stack(file))
        except ImageError as error:
            if is_cut_short(file) and not file.name.startswith("."):  # macOS puts a ._NAME.dcm beside each file
                raise
            refused.append((file.name, error))
    if not found:
        raise refused[0][1]
    return found, [name for name, _ in refused]


def numbered(files: Iterable[SeriesFile]) -> list[list[SeriesFile]]:
    """Each run of pictures in one folder whose names differ in their numbers alone, in natural order: 2 before 10."""
    runs = defaultdict(list)
    for file in files:
        path = PurePath(file.path or file.name)
        if (pattern := pattern_of(path.name)) and not _is_dicom(file):  # whose header says what belongs together
            runs[path.parent, pattern].append(file)
    return [natsorted(run, key=lambda file: file.name) for run in runs.values() if len(run) > 1]


def kind_of(file: SeriesFile) -> Kind:
    """What a file can be grouped with. This reads its first frame, and so refuses a damaged file."""
    with file.open() as stream:
        frames = open_frames(stream, file.name)
        first = frames.read(0)
    if first.format == "dicom":
        return Kind("dicom", frames.total)
    return Kind(file if frames.total > 1 else (first.format, first.pixels.shape, first.depth), frames.total)


def joined(kinds: dict[SeriesFile, Kind]) -> list[Series]:
    """Join the files of a DICOM series or a numbered run. Stacks, and pictures of another size, stay apart."""
    groups = defaultdict(list)
    for file, kind in kinds.items():
        groups[kind.group].append(file)
    return [Series.of_files(files, [kinds[file].frames for file in files]) for files in groups.values()]


def _series_in(run: list[SeriesFile]) -> list[Series]:
    return joined({file: kind_of(file) for file in run})


def _is_dicom(file: SeriesFile) -> bool:
    try:
        with file.open() as stream:
            return is_dicom(stream.read(132))
    except ImageError:  # reading its pixels will say so
        return False
