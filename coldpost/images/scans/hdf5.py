"""HDF5 files, and those of their parts that can be read in full. HDF5 itself fills what is absent with zeros."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any

import h5py

from coldpost.errors import ImageError
from coldpost.images.files import check_bytes, decoding
from coldpost.images.image import MAX_FRAMES, Array
from coldpost.images.series.series import SeriesFile

SUFFIXES = (".h5", ".hdf", ".hdf5", ".nx", ".nxs")
_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_STARTS = (0, *(2**power for power in range(9, 31)))  # a user block has 512 bytes, or a power of two times that
_MOST_SMALL_BYTES = 2**24


def is_hdf5(file: SeriesFile) -> bool:
    with file.open() as stream:
        return any(stream.seek(start) == start and stream.read(8) == _SIGNATURE for start in _STARTS)


@contextmanager
def opened_hdf5(file: SeriesFile) -> Iterator[h5py.File]:
    import_module("hdf5plugin")  # which registers Bitshuffle, Blosc and others; late, as other commands need none
    with decoding(file.name), h5py.File(file.path or file.open()) as root:  # by its path, so that links resolve
        if file.path is None and (path := root.visititems_links(partial(_if_elsewhere, root))):
            raise ImageError(f"The {path} of {file.name} lies in another file. Upload one that holds all its data.")
        yield root


def _if_elsewhere(root: h5py.File, path: str, link: Any) -> str | None:
    """The path of a part that lies in another file. An upload must not lead to the server's."""
    item = root[path] if isinstance(link, h5py.HardLink) else None
    is_elsewhere = isinstance(item, h5py.Dataset) and (item.is_virtual or item.external)
    return path if is_elsewhere or isinstance(link, h5py.ExternalLink) else None


def find(group: h5py.Group, path: str, name: str) -> Any:
    """A group or a dataset, or None if there is none. `name` is that of the file which the user gave."""
    item = group.file if path.startswith("/") else group
    for step in filter(None, path.split("/")):
        if not isinstance(item, h5py.Group) or (link := item.get(step, getlink=True)) is None:
            return None
        if isinstance(link, h5py.ExternalLink):
            _check_source(item, link.filename, link.path, name)
        elif isinstance(link, h5py.SoftLink) and find(item, link.path, name) is None:
            raise ImageError(f"The {path} of {name} is a link to {link.path}, which is missing.")
        item = item[step]
    if isinstance(item, h5py.Dataset):
        _check_readable(item, name)
    return item


def require(group: h5py.Group, path: str, name: str) -> h5py.Dataset:
    if not isinstance(dataset := find(group, path, name), h5py.Dataset):
        raise ImageError(f"{name} lacks the dataset {PurePosixPath(group.name, path)}.")
    return dataset


def values_of(dataset: h5py.Dataset, name: str) -> Array:
    """All of a dataset that should be small, as a row."""
    if dataset.size > MAX_FRAMES or dataset.nbytes > _MOST_SMALL_BYTES:
        raise ImageError(f"The {dataset.name} of {name} is far too large, with the shape {dataset.shape}.")
    return dataset[...].ravel()


def _check_readable(dataset: h5py.Dataset, name: str) -> None:
    if dataset.is_virtual:
        plan = dataset.id.get_create_plist()
        for index in range(plan.get_virtual_count()):
            file, path = plan.get_virtual_filename(index), plan.get_virtual_dsetname(index)
            if "%b" not in file + path:  # a pattern, whose files decide the dataset's length
                _check_source(dataset, file.replace("%%", "%"), path.replace("%%", "%"), name)
    elif dataset.chunks:
        check_bytes(math.prod(dataset.chunks) * dataset.dtype.itemsize, f"A chunk of {name}")
        if unknown := [number for number in dataset.filter_ids if not h5py.h5z.filter_avail(number)]:
            raise ImageError(f"{name} is compressed by the HDF5 filter {unknown[0]}, which coldpost cannot decode.")


def _check_source(owner: Any, file: str, path: str, name: str) -> None:
    """Refuse a link from `owner` unless `path` can be read in `file`, which is sought as HDF5 seeks it."""
    own, last = Path(owner.file.filename), Path(file).name if Path(file).is_absolute() else file
    places = [own] if file == "." else [own.parent / file, own.parent / last, Path(last), own.resolve().parent / last]
    if (place := next(filter(os.path.isfile, places), None)) is None:
        raise ImageError(f"{name} keeps a part of its data in {file}, which is missing. Put that file back.")
    with decoding(f"{file}, which holds a part of {name},"), h5py.File(place) as source:
        if find(source, path, name) is None:
            raise ImageError(f"{name} keeps a part of its data in {place.name}, which lacks the {path}.")
