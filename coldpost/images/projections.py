"""One detector row of a raw scan: a folder of projections, a stack, or HDF5. No other row is kept in memory."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from natsort import natsorted

from coldpost.errors import ImageError
from coldpost.images.files import files_in, open_frames
from coldpost.images.image import Array
from coldpost.images.series import SeriesFile

HDF5_SUFFIXES = (".h5", ".hdf", ".hdf5", ".nx", ".nxs")
_PROJECTION, _FLAT, _DARK = range(3)  # NXtomo's image keys


class Row(NamedTuple):
    """The counts are (frames, bins). An HDF5 file may hold the last three."""

    row: int
    projections: Array
    flats: Array | None = None
    darks: Array | None = None
    degrees: Array | None = None


def files_at(path: Path | None) -> tuple[SeriesFile, ...]:
    """The one file, or a folder's images."""
    if path is None:
        return ()
    if not (paths := files_in(path) if os.path.isdir(path) else [path]):  # noqa: PTH112  (false for a name too long)
        raise ImageError(f"There are no images in {path}.")
    return tuple(map(SeriesFile.at, paths))


def is_hdf5(file: SeriesFile) -> bool:
    with file.open() as stream:
        return stream.read(8) == b"\x89HDF\r\n\x1a\n"


def holds_frames(files: Sequence[SeriesFile]) -> bool:
    """Whether these are more than one picture, and so projections rather than a sinogram."""
    if len(files) > 1 or is_hdf5(files[0]):
        return True
    with files[0].open() as stream:
        return open_frames(stream, files[0].name).total > 1


def read_row(files: Sequence[SeriesFile], row: int | None) -> Row:
    """By default the middle one. Several files are taken in natural order: 2 before 10."""
    name = files[0].name
    if is_hdf5(files[0]):
        try:
            with h5py.File(files[0].path or files[0].open()) as file:  # by its path, so that external links resolve
                if files[0].path is None and (part := file.visititems_links(partial(_if_elsewhere, file))):
                    raise ImageError(f"The {part} of {name} lies in another file. Upload one that holds all its data.")
                return _of_exchange(file["exchange"], row, name) if "exchange" in file else _of_nexus(file, row, name)
        except (OSError, KeyError, IndexError, ValueError) as error:
            raise ImageError(f"{name} is damaged, or lacks a part of its layout: {error}") from error
    lines, shape = [], None
    for name, frame in _frames(files):
        if frame.shape != (shape := shape or frame.shape):
            raise ImageError(f"{name} has {frame.shape} pixels, but the frames before it have {shape}.")
        lines.append(frame[row := _checked(row, len(frame), name)].copy())
    return Row(row or 0, np.array(lines))


def _frames(files: Sequence[SeriesFile]) -> Iterator[tuple[str, Array]]:
    for file in natsorted(files, key=lambda file: file.path or file.name):
        with file.open() as stream:
            frames = open_frames(stream, file.name)
            yield from ((file.name, frames.read(index).pixels) for index in range(frames.total))


def _if_elsewhere(file: Any, name: str, link: Any) -> str | None:
    """The name of a part that lies in another file. An upload must not lead to the server's."""
    item = file[name] if isinstance(link, h5py.HardLink) else None
    is_elsewhere = isinstance(item, h5py.Dataset) and (item.is_virtual or item.external)
    return name if is_elsewhere or isinstance(link, h5py.ExternalLink) else None


def _checked(row: int | None, rows: int, name: str) -> int:
    if row is not None and not 0 <= row < rows:
        raise ImageError(f"{name} has the rows 0 to {rows - 1}, so there is no row {row}.")
    return rows // 2 if row is None else row


def _of_exchange(group: Any, row: int | None, name: str) -> Row:
    """Data Exchange."""
    data = group["data"]
    if (axes := _text(data.attrs.get("axes", "theta:y:x"))) != "theta:y:x" or data.ndim != 3:
        raise ImageError(f"{name} has {data.ndim} axes in the order {axes}, not theta:y:x.")
    row = _checked(row, data.shape[1], name)
    flats, darks = (
        group[key][:, row] if key in group and group[key].size else None for key in ("data_white", "data_dark")
    )
    return Row(row, data[:, row], flats, darks, _degrees(group["theta"]) if "theta" in group else None)


def _of_nexus(file: Any, row: int | None, name: str) -> Row:
    """NXtomo, whose frames each have an image key. Its entry may be a subentry."""
    groups = [each for entry in file.values() if isinstance(entry, h5py.Group) for each in (entry, *entry.values())]
    entries = [
        each
        for each in groups
        if isinstance(each, h5py.Group) and "definition" in each and _text(each["definition"][()]) == "NXtomo"
    ]
    if len(entries) != 1:
        raise ImageError(f"{name} must hold one scan, as Data Exchange or NXtomo, and has {len(entries)}.")
    detector = entries[0]["instrument/detector"]
    row, keys = _checked(row, detector["data"].shape[1], name), detector["image_key"][()]
    lines = detector["data"][:, row]
    flats, darks = (lines[keys == key] if (keys == key).any() else None for key in (_FLAT, _DARK))
    is_view = keys == _PROJECTION
    return Row(row, lines[is_view], flats, darks, _degrees(entries[0]["sample/rotation_angle"])[is_view])


def _degrees(angles: Any) -> Array:
    return np.degrees(angles[()]) if _text(angles.attrs.get("units", "")).startswith("rad") else angles[()]


def _text(value: Any) -> str:
    return str(np.ravel(value).astype(str)[0])
