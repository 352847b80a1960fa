"""One detector row of a raw scan: a folder of projections, a stack, or HDF5. No other row is kept in memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from natsort import natsorted

from coldpost.errors import ImageError
from coldpost.images.files import files_in, open_frames, opened
from coldpost.images.image import Array

_PROJECTION, _FLAT, _DARK = range(3)  # NXtomo's image keys


class Row(NamedTuple):
    """The counts are (frames, bins). An HDF5 file may hold the last three."""

    row: int
    projections: Array
    flats: Array | None = None
    darks: Array | None = None
    degrees: Array | None = None


def is_hdf5(path: Path) -> bool:
    return bool(h5py.is_hdf5(path))


def read_row(path: Path, row: int | None) -> Row:
    """By default the middle one. A folder's files are taken in natural order: 2 before 10."""
    if is_hdf5(path):
        try:
            with h5py.File(path) as file:
                return (
                    _of_exchange(file["exchange"], row, path.name)
                    if "exchange" in file
                    else _of_nexus(file, row, path.name)
                )
        except (OSError, KeyError, IndexError, ValueError) as error:
            raise ImageError(f"{path.name} is damaged, or lacks a part of its layout: {error}") from error
    lines, shape = [], None
    for name, frame in _frames(path):
        shape, row = shape or frame.shape, _checked(row, len(frame), name)
        if frame.shape != shape:
            raise ImageError(f"{name} has {frame.shape} pixels, but the frames before it have {shape}.")
        lines.append(frame[row].copy())
    if row is None or not lines:
        raise ImageError(f"There are no images in {path}.")
    return Row(row, np.array(lines))


def _frames(path: Path) -> Iterator[tuple[str, Array]]:
    for each in natsorted(files_in(path), key=str) if path.is_dir() else [path]:
        with opened(each) as file:
            frames = open_frames(file, each.name)
            yield from ((each.name, frames.read(index).pixels) for index in range(frames.total))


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
