"""Reading and writing an image file of any supported format. Its content decides, not its name."""

import hashlib
import os
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path, PurePath

import numpy as np

from coldpost.errors import ImageError
from coldpost.images import raster
from coldpost.images.derived_dicom import encode_derived
from coldpost.images.dicom import read_dicom
from coldpost.images.image import MAX_BYTES, Array, Image
from coldpost.images.tiff import encode_tiff, read_tiff

SAMPLES = {"chest": "RG1_UNCR.dcm", "leg": "RG3_UNCR.dcm"}
SUFFIXES = {
    "dicom": (".dcm", ".dicom", ".ima"),
    "png": (".png",),
    "jpeg": (".jpg", ".jpeg"),
    "tiff": (".tif", ".tiff"),
    "npy": (".npy",),
}
_LONGEST_NAME = 255  # bytes, on the common file systems
_SIGNATURES = {
    (b"\x89PNG",): raster.read_png,
    (b"\xff\xd8\xff",): raster.read_jpeg,
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): read_tiff,
    (b"\x93NUMPY",): raster.read_npy,
    (b"\x02\0", b"\x08\0", b"\0\x08"): read_dicom,  # without a preamble
}


def read_image(path: str | os.PathLike[str], frame: int = 0) -> Image:
    """Read a DICOM, PNG, TIFF, JPEG or `.npy` file. `frame` counts from 0."""
    path = Path(path)
    try:
        check_bytes(path.stat().st_size, path.name)
        data = path.read_bytes()
    except OSError as error:
        raise ImageError(f"Cannot read {path}: {error.strerror}.") from error
    return decode_image(data, path.name, frame)


def read_sample(name: str) -> Image:
    """One of `SAMPLES`: real radiographs from the pydicom-data package."""
    if name not in SAMPLES:
        raise ImageError(f"There is no sample {name!r}; the samples are {', '.join(SAMPLES)}.")
    return decode_image((files("data_store") / "data" / SAMPLES[name]).read_bytes(), f"{name}.dcm")


def check_bytes(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise ImageError(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MB.")


def decode_image(data: bytes, name: str, frame: int = 0) -> Image:
    if not data:
        raise ImageError(f"{name} is empty.")
    reader = _reader_for(data)
    if reader is None:
        raise ImageError(f"{name} is not a DICOM, PNG, TIFF, JPEG or .npy file.")
    try:
        return reader(data, name, int(frame) if isinstance(frame, np.integer) else frame)
    except ImageError:
        raise
    except Exception as error:  # the decoders raise anything, and their texts can quote patient tags
        raise ImageError(f"{name} is damaged or truncated, and cannot be decoded ({type(error).__name__}).") from error


def _reader_for(start: bytes) -> Callable[[bytes, str, int], Image] | None:
    if start[128:132] == b"DICM":  # first, because a DICOM preamble may itself look like a TIFF header
        return read_dicom
    return next((reader for signatures, reader in _SIGNATURES.items() if start.startswith(signatures)), None)


def looks_like_image(path: Path) -> bool:
    """By its suffix or its first bytes. A file that cannot be read counts, so that it is reported."""
    try:
        with path.open("rb") as file:
            return stem_of(path.name) != path.name or _reader_for(file.read(132)) is not None
    except OSError:
        return True


def stem_of(name: str) -> str:
    """Without an image format's suffix. The last digits of a UID are not one."""
    suffix = PurePath(name).suffix
    return name.removesuffix(suffix) if any(suffix.lower() in each for each in SUFFIXES.values()) else name


def base_name(name: str) -> str:
    """Without the folders of either kind of path, which an upload or an archive may have left in it."""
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


def encode_like(values: Array, source: Image, description: str) -> bytes:
    """A file with `values` in the format, depth, units and polarity of `source`."""
    dtype = np.dtype(source.depth)
    if dtype.kind == "f":
        values = np.where(np.isfinite(source.pixels), values, source.pixels)
    else:
        values = np.rint(values, dtype=np.float64).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    pixels = values.astype(dtype)
    try:
        if source.format == "dicom":
            return encode_derived(pixels, source, description)
        return encode_tiff(pixels, source, as_source=True) if source.format == "tiff" else raster.encode(pixels, source)
    except Exception as error:  # as in `decode_image`
        raise ImageError(
            f"The result of {source.name} cannot be written under its damaged header ({type(error).__name__})."
        ) from error


def encode_map(values: Array, source: Image) -> bytes:
    """A float32 TIFF file with a value for each pixel of `source`."""
    return encode_tiff(values.astype(np.float32), source, as_source=False)
