"""The images that come together: in a folder, in a zip file, or listed by a DICOMDIR."""

# ruff: noqa: PTH112, PTH113  (pathlib raises for a name that is too long, or in a folder that is closed)

import os
from pathlib import Path, PurePath

from coldpost.errors import ImageError
from coldpost.images import dicom
from coldpost.images.files import START, decoding, is_wanted, looks_like_image, opened
from coldpost.images.series.archives import is_zip, unzipped
from coldpost.images.series.series import SeriesFile


def is_collection(path: Path) -> bool:
    return os.path.isdir(path) or is_zip(path.name) or is_dicomdir(path)


def is_dicomdir(path: Path) -> bool:
    return path.name.upper() == "DICOMDIR" and not os.path.isdir(path)


def images_in(collection: Path, *, with_results: bool = False) -> dict[PurePath, SeriesFile]:
    """The images at any depth, by their relative paths. Hidden files and coldpost's error maps are left out."""
    if os.path.isdir(collection):
        return _in_folder(collection, with_results)
    if is_zip(collection.name):
        return {PurePath(file.name): file for file in unzipped(SeriesFile.at(collection), with_results=with_results)}
    return _in_dicomdir(collection)


def files_at(path: Path | None) -> tuple[SeriesFile, ...]:
    """The one file, or a collection's images."""
    if path is None:
        return ()
    if not (files := tuple(images_in(path).values()) if is_collection(path) else (SeriesFile.at(path),)):
        raise ImageError(f"There are no images in {path}.")
    return files


def _in_folder(folder: Path, with_results: bool) -> dict[PurePath, SeriesFile]:
    paths = (path for path in sorted(folder.rglob("*")) if is_wanted(path.relative_to(folder), with_results))
    return {path.relative_to(folder): SeriesFile.at(path) for path in paths if os.path.isfile(path) and _is_image(path)}


def _is_image(path: Path) -> bool:
    """A file that cannot be read counts, so that it is reported."""
    try:
        with path.open("rb") as file:
            return looks_like_image(path.name, file.read(START))
    except OSError:
        return True


def _in_dicomdir(index: Path) -> dict[PurePath, SeriesFile]:
    """The images that a DICOMDIR lists, from its own folder alone. A disc's names may be in lower case."""
    files, found = _in_folder(index.parent, with_results=True), {}
    beside = {path.as_posix().upper(): path for path in files}
    with opened(index) as file, decoding(index.name):
        for record in dicom.parse(file, index.name).DirectoryRecordSequence:
            steps = record.get("ReferencedFileID") or ""
            listed = steps if isinstance(steps, str) else "/".join(steps)
            if path := beside.get(listed.upper()):
                found[path] = files[path]
            elif record.get("DirectoryRecordType") == "IMAGE" and record.get("RecordInUseFlag") != 0:
                raise ImageError(f"{index} lists the image {listed}, which is missing or damaged.")
    return found
