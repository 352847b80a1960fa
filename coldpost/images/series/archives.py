"""Zip files, unpacked into memory within a limit. No name in one becomes a path on disk as it stands."""

import io
import zipfile
from pathlib import PurePosixPath, PureWindowsPath

from coldpost.errors import ImageError
from coldpost.images.files import START, check_bytes, check_unpacked, decoding, is_wanted, looks_like_image
from coldpost.images.series.series import SeriesFile

_MOST_ENTRIES = 50_000
_ENCRYPTED = 1  # among an entry's flags


def is_zip(name: str) -> bool:
    """Whether it is named as an archive. Content does not tell, as `.npz` and office files are zip files too."""
    return name.lower().endswith(".zip")


def check_directory(data: bytes, name: str) -> None:
    """Refuse too many entries beforehand, as zipfile builds an object for each before they can be counted."""
    if data.count(b"PK\1\2") > _MOST_ENTRIES:
        raise ImageError(f"{name} holds more than the limit of {_MOST_ENTRIES:,} files.")


def check_entries(archive: zipfile.ZipFile, name: str) -> None:
    for entry in archive.infolist():
        if entry.flag_bits & _ENCRYPTED:
            raise ImageError(f"{name} is encrypted. Unpack it first.")
        # zipfile does not bound what its other methods give for one read.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ImageError(f"{name} is compressed by another method than Deflate. Unpack it first.")


def unpacked(upload: list[SeriesFile]) -> list[SeriesFile]:
    """The images in it if it is a zip file, and else its own files."""
    if not any(is_zip(file.name) for file in upload):
        return upload
    if len(upload) > 1:
        raise ImageError("Upload a zip file alone, without other files.")
    if not (images := unzipped(upload[0], with_results=True)):
        raise ImageError(f"There are no images in {upload[0].name}.")
    return images


def unzipped(file: SeriesFile, *, with_results: bool) -> list[SeriesFile]:
    """Its images, each named by its path inside. An upload may unpack to as much as could have been uploaded."""
    with file.open() as stream, decoding(file.name):
        check_unpacked(stream.seek(0, io.SEEK_END), file.name)
        stream.seek(0)
        check_directory(data := stream.read(), file.name)
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_entries(archive, file.name)
        entries = _images_in(archive, file.name, with_results)
        size = sum(entry.file_size for entry in entries.values())
        check_bytes(size, f"{file.name}, unpacked,") if file.path is None else check_unpacked(size, file.name)
        # An entry may hold more than it says, so no read is left without a size.
        return [
            SeriesFile(path, data=archive.open(each).read(each.file_size)) for path, each in sorted(entries.items())
        ]


def _images_in(archive: zipfile.ZipFile, name: str, with_results: bool) -> dict[str, zipfile.ZipInfo]:
    found = {}
    for entry in archive.infolist():
        path = _inside(entry.filename)
        if entry.is_dir() or not (path.name and is_wanted(path, with_results)):
            continue
        if looks_like_image(path.name, archive.open(entry).read(START)):
            if str(path) in found:
                raise ImageError(f"{name} holds two files named {path}.")
            found[str(path)] = entry
    return found


def _inside(name: str) -> PurePosixPath:
    """A member's path without a root, a drive or a step upwards, by the rules of POSIX and of Windows."""
    path = PureWindowsPath(name)
    steps = path.parts[bool(path.anchor) :]
    return PurePosixPath(*(step.replace(":", "_") for step in steps if step.strip(". ")))
