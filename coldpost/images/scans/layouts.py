"""Where an HDF5 file keeps a scan's frames and angles: the layouts Data Exchange and NXtomo."""

import math
from typing import Any

import h5py
import numpy as np

from coldpost.errors import ImageError
from coldpost.images.image import Array
from coldpost.images.scans.exposures import Exposures, Line, Scan, check_exposures
from coldpost.images.scans.hdf5 import find, require, values_of
from coldpost.images.series.series import SeriesFile

_PROJECTION, _FLAT, _DARK = range(3)  # NXtomo's image keys
_MOST_CHUNKS = 50_000  # in one plane; HDF5 takes kilobytes for each that a read touches


def scan_in(root: h5py.File, file: SeriesFile) -> Scan:
    """The scan in an HDF5 file. `root` must stay open for as long as frames are read."""
    return _of_nexus(root, file) if find(root, "exchange", file.name) is None else _of_exchange(root, file)


def _of_exchange(root: h5py.File, file: SeriesFile) -> Scan:
    data, name = require(root, "exchange/data", file.name), file.name
    if (axes := _text(data.attrs.get("axes", "theta:y:x"))) != "theta:y:x":
        raise ImageError(f"{name} has its axes in the order {axes}, not theta:y:x.")
    views = _exposures(_checked(data, file))
    flats, darks, theta = (_if_any(root, f"exchange/{key}", name) for key in ("data_white", "data_dark", "theta"))
    flat, dark = (_if_any(root, f"process/acquisition/{at}_fields/{at}_field_value", name) for at in ("flat", "dark"))
    return Scan(
        views,
        flats and _exposures(_checked(flats, file)),
        darks and _exposures(_checked(darks, file)),
        theta and _degrees(theta, name),
        flat and float(values_of(flat, name)[0]),
        dark and float(values_of(dark, name)[0]),
    )


def _of_nexus(root: h5py.File, file: SeriesFile) -> Scan:
    """Each frame has an image key. Where there is a control key, that also marks the frames taken for alignment."""
    entry, name = _entry(root, file.name), file.name
    data = _checked(require(entry, "instrument/detector/data", name), file)
    control = _if_any(entry, "instrument/detector/image_key_control", name)
    keys = values_of(control or require(entry, "instrument/detector/image_key", name), name)
    degrees = _degrees(require(entry, "sample/rotation_angle", name), name)
    if not len(data) == len(keys) == len(degrees):
        raise ImageError(f"{name} has {len(data)} frames, but {len(keys)} image keys and {len(degrees)} angles.")
    if _PROJECTION not in keys:
        raise ImageError(f"{name} holds no projections: none of its frames has the image key 0.")
    flats, darks = (_exposures(data, keys == key) if key in keys else None for key in (_FLAT, _DARK))
    return Scan(_exposures(data, keys == _PROJECTION), flats, darks, degrees[keys == _PROJECTION])


def _entry(root: h5py.File, name: str) -> h5py.Group:
    """The one entry or subentry that is NXtomo."""

    def groups_in(group: h5py.Group) -> list[h5py.Group]:
        return [each for each in group.values() if isinstance(each, h5py.Group)]

    entries = {
        each
        for entry in groups_in(root)
        for each in (entry, *groups_in(entry))
        if (definition := _if_any(each, "definition", name)) and _text(values_of(definition, name)) == "NXtomo"
    }
    if not entries:
        for key in root:  # a master file may only link to its entries
            find(root, key, name)
    if len(entries) != 1:
        raise ImageError(f"{name} must hold one scan, as Data Exchange or NXtomo, and has {len(entries)}.")
    return entries.pop()


def _if_any(group: h5py.Group, path: str, name: str) -> Any:
    """The dataset, or None if it is absent or empty."""
    found = find(group, path, name)
    return found if isinstance(found, h5py.Dataset) and found.size else None


def _checked(data: h5py.Dataset, file: SeriesFile) -> h5py.Dataset:
    if data.ndim != 3 or data.dtype.kind not in "uif" or not data.size:
        raise ImageError(f"The {data.name} of {file.name} must be frames of numbers, not {data.shape} of {data.dtype}.")
    check_exposures(data.shape, data.dtype.itemsize, file)
    _, *across = sorted(-(-side // chunk) for side, chunk in zip(data.shape, data.chunks or data.shape, strict=True))
    if file.path is None and math.prod(across) > _MOST_CHUNKS:
        raise ImageError(f"{file.name} is cut into too many chunks for an upload. Give it to coldpost restore.")
    return data


def _exposures(data: h5py.Dataset, is_chosen: Array | None = None) -> Exposures:
    indices = np.arange(len(data)) if is_chosen is None else np.flatnonzero(is_chosen)
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)

    def lines(line: Line) -> Array:
        return np.concatenate([data[run[0] : run[-1] + 1, *line] for run in runs])

    return Exposures((len(indices), *data.shape[1:]), lambda index: data[indices[index]], lines)


def _degrees(angles: h5py.Dataset, name: str) -> Array:
    values = values_of(angles, name)
    return np.degrees(values) if _text(angles.attrs.get("units", "")).lower().startswith("rad") else values


def _text(value: Any) -> str:
    first = np.ravel(value)[0]
    return first.decode(errors="replace") if isinstance(first, bytes) else str(first)
