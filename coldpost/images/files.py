"""Reading and writing an image file of any supported format. Its content decides, not its name."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path, PurePath
from typing import BinaryIO

import numpy as np

from coldpost.errors import ImageError
from coldpost.images import dicom
from coldpost.images.image import MAX_BYTES, MAX_STACK_BYTES, MAX_UNPACKED_BYTES, Frames, Image, check_frame, not_blank
from coldpost.images.nifti import is_nifti, open_nifti
from coldpost.images.places import Place
from coldpost.images.raster import formats
from coldpost.images.tiff.reading import open_tiff

SAMPLES = {"chest": "RG1_UNCR.dcm", "leg": "RG3_UNCR.dcm", "head": "693_UNCR.dcm"}
SUFFIXES = {
    "dicom": (".dcm", ".dicom", ".ima"),
    "nifti": (".nii", ".nii.gz"),
    "png": (".png",),
    "jpeg": (".jpg", ".jpeg"),
    "tiff": (".tif", ".tiff"),
    "npy": (".npy",),
}
START = 4096  # bytes that tell a file's format
_LONGEST_NAME = 255  # bytes, on the common file systems


def _open_single(read: Callable[[bytes, str], Image], file: BinaryIO, name: str) -> Frames:
    data = file.read()
    return Frames(1, lambda _: read(data, name))


def _open_dicom(file: BinaryIO, name: str) -> Frames:
    return dicom.open_dicom(file, name)


_Opener = Callable[[BinaryIO, str], Frames]
_STACKS: dict[tuple[bytes, ...], _Opener] = {
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): open_tiff,
    (b"\x93NUMPY",): formats.open_npy,
}
# By a file's first bytes. Unlike a stack, such a file may be read whole, and so has the lower limit on its size.
OPENERS: dict[tuple[bytes, ...], _Opener] = {
    (b"\x89PNG",): partial(_open_single, formats.read_png),
    (b"\xff\xd8\xff",): partial(_open_single, formats.read_jpeg),
    (b"\x02\0", b"\x08\0", b"\0\x08"): _open_dicom,  # without a preamble
}


def read_image(path: str | os.PathLike[str], frame: int = 0) -> Image:
    """Read a DICOM, NIfTI, PNG, TIFF, JPEG or `.npy` file.

    Args:
        path: Its content decides the format, not its name.
        frame: Of a stack, from 0.

    Returns:
        An image whose `pixels`, (rows, columns), are the stored values. `slope · pixels + intercept` is in `units`.

    Example:
        >>> image = coldpost.read_image("slice.dcm")
        >>> hounsfield = image.slope * image.pixels + image.intercept
    """
    if not isinstance(path, str | os.PathLike):
        raise ImageError(f"read_image takes a file's path, not a {type(path).__name__}. An array needs no reading.")
    with opened(Path(path)) as file:
        return not_blank(open_frames(file, Path(path).name).read(frame))


def opened(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise ImageError(f"Cannot read {path}: {error.strerror}.") from error


def read_sample(name: str) -> Image:
    """A real image from the pydicom-data package, as `read_image` gives it.

    Args:
        name: "chest" or "leg", which are radiographs, or "head", a CT slice.

    Example:
        >>> coldpost.read_sample("chest").shrunk(256)
    """
    if name not in SAMPLES:
        raise ImageError(f"There is no sample {name!r}; the samples are {', '.join(SAMPLES)}.")
    return decode_image((files("data_store") / "data" / SAMPLES[name]).read_bytes(), f"{name}.dcm")


def check_bytes(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise ImageError(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MB.")


def check_unpacked(size: int, name: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise ImageError(f"{name} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GB.")


def decode_image(data: bytes, name: str, frame: int = 0) -> Image:
    return not_blank(open_frames(io.BytesIO(data), name).read(frame))


def open_frames(file: BinaryIO, name: str) -> Frames:
    """Open a file of any format. It must stay open for as long as frames are read, and a frame may be blank."""
    with decoding(name):
        start, size = file.read(START), file.seek(0, os.SEEK_END)
        file.seek(0)
    if not size:
        raise ImageError(f"{name} is empty.")
    if _opener_for(start, _STACKS) is None:
        check_bytes(size, name)
    elif size > MAX_STACK_BYTES:
        raise ImageError(f"{name} is larger than the limit of {MAX_STACK_BYTES // 2**30} GB.")
    if (opener := _opener_for(start, _STACKS | OPENERS)) is None:
        raise ImageError(f"{name} is not a DICOM, NIfTI, PNG, TIFF, JPEG or .npy file.")
    with decoding(name):
        frames = opener(file, name)

    def read(frame: int) -> Image:
        frame = int(frame) if isinstance(frame, np.integer) else frame
        check_frame(frame, frames.total, name)
        with decoding(name):
            return frames.read(frame)

    def places() -> list[Place]:
        with decoding(name):
            return frames.places() if frames.places else [Place()] * frames.total

    return Frames(frames.total, read, places)


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turns what a decoder raises into one sentence."""
    try:
        yield
    except ImageError:
        raise
    except MemoryError as error:
        raise ImageError(f"The computer ran out of memory for {name}, which is too large or damaged.") from error
    except Exception as error:  # the decoders raise anything, and their texts can quote patient tags
        raise ImageError(f"{name} is damaged or truncated, and cannot be decoded ({type(error).__name__}).") from error


def _opener_for(start: bytes, openers: dict[tuple[bytes, ...], _Opener]) -> _Opener | None:
    if start[128:132] == b"DICM":  # first, because a DICOM preamble may itself look like a TIFF header
        return _open_dicom
    if is_nifti(start):
        return open_nifti
    return next((opener for signatures, opener in openers.items() if start.startswith(signatures)), None)


def is_dicom(start: bytes) -> bool:
    """Whether a file that starts with these 132 bytes is DICOM."""
    return _opener_for(start, _STACKS | OPENERS) is _open_dicom


def is_wanted(path: PurePath, with_results: bool) -> bool:
    """Whether a file at this path within a folder is neither hidden, nor an index, nor one that coldpost wrote."""
    is_hidden = any(part.startswith(".") for part in path.parts)
    is_result = stem_of(path.name).endswith((".denoised", ".restored"))
    is_map = path.name.endswith((".std.tif", ".std.nii", ".std.nii.gz"))
    return not (is_hidden or is_map or (is_result and not with_results) or path.name.upper() == "DICOMDIR")


def looks_like_image(name: str, start: bytes) -> bool:
    """Whether its suffix, or its first `START` bytes, are those of an image format."""
    return stem_of(name) != name or _opener_for(start, _STACKS | OPENERS) is not None


def stem_of(name: str) -> str:
    """A file's name without an image format's suffix. The last digits of a UID are no suffix."""
    suffixes = (suffix for each in SUFFIXES.values() for suffix in each if len(suffix) < len(name))
    return next((name[: -len(suffix)] for suffix in suffixes if name.lower().endswith(suffix)), name)


def base_name(name: str) -> str:
    """A file's name without the POSIX or Windows folders that an upload or an archive may have left in it."""
    return PurePath(name.replace("\\", "/")).name


def split_name(image: Image) -> tuple[str, str]:
    """The stem and suffix for files made from `image`."""
    name = base_name(image.name)
    stem = stem_of(name)
    suffix = name.removeprefix(stem)
    own = SUFFIXES[image.format]
    frame = f".frame{image.frame}" if image.frames > 1 else ""
    suffix = suffix if suffix.lower() in own else own[0]
    return shortened(stem + frame, f".denoised{suffix}"), suffix


def shortened(stem: str, ending: str) -> str:
    """`stem`, or as much of it as fits into a file's name before `ending`, with a hash of the whole."""
    encoded, room = os.fsencode(stem), _LONGEST_NAME - len(ending)
    if len(encoded) <= room:
        return stem
    return f"{encoded[: room - 9].decode(errors='ignore')}~{hashlib.sha256(encoded).hexdigest()[:8]}"
