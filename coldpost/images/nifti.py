"""NIfTI-1 and -2 files, plain or gzipped, a slice at a time. nibabel reads and writes their headers.

Frame k + t · (slices) is the voxels [:, :, k, t], with j down and i across, as ITK has it.
"""

import gzip
import importlib
import io
import math
import tempfile
import weakref
import zlib
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from coldpost.errors import ImageError
from coldpost.images.image import MAX_STACK_BYTES, MAX_UNPACKED_BYTES, Array, Frames, Image, check_size, from_samples
from coldpost.images.places import Place

_HEADER_SIZES = {size.to_bytes(4, order): size for size in (348, 540) for order in ("little", "big")}
"""The sizes of NIfTI-1's and -2's headers, by a file's first four bytes."""
_GZIP = b"\x1f\x8b"
_MILLIMETRES = {1: 1000, 3: 0.001}  # by the code of its unit; a file that names none is in mm by custom
_TO_DICOM_AXES = np.diag([-1, -1, 1, 1])


def is_nifti(start: bytes) -> bool:
    """Whether a file that starts with these bytes is NIfTI. A gzipped one needs some hundreds."""
    if start.startswith(_GZIP):
        with suppress(zlib.error):
            start = zlib.decompressobj(wbits=31).decompress(start, 4)
    return start[:4] in _HEADER_SIZES


def _nibabel() -> Any:
    """Imported on first use, with the pydicom that it imports, so that no other format waits for them."""
    return importlib.import_module("nibabel")


class _Inflated:
    """A gzipped file, kept in a nameless one as far as it has been read. gzip itself starts over at each step back."""

    def __init__(self, file: BinaryIO) -> None:
        self._source, self._copy = gzip.GzipFile(fileobj=file), tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._copy.close)

    def read_at(self, start: int, size: int) -> bytes:
        self._copy.seek(0, io.SEEK_END)
        # One byte more, so that the checksum at the end is met.
        while self._copy.tell() <= start + size and (chunk := self._source.read(2**20)):
            self._copy.write(chunk)
        return _read_at(self._copy, start, size)


def _read_at(file: Any, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def open_nifti(file: BinaryIO, name: str) -> Frames:
    is_gzipped = _read_at(file, 0, 2) == _GZIP
    file.seek(0)
    read_at = _Inflated(file).read_at if is_gzipped else partial(_read_at, file)
    block = read_at(0, _HEADER_SIZES[read_at(0, 4)])
    header = _parsed(block)
    if header["magic"] != header.single_magic:
        raise ImageError(f"{name} is a header whose voxels lie in another file. Save both as one .nii file.")
    columns, rows, *others = _shape(header)
    if min(others) < 1:
        raise ImageError(f"{name} is damaged: its header gives it the shape {header.get_data_shape()}.")
    check_size((rows, columns), name)
    dtype, frames, start = header.get_data_dtype(), math.prod(others), header.get_data_offset() or len(block) + 4
    size, most = (
        rows * columns * dtype.itemsize,
        MAX_UNPACKED_BYTES if isinstance(file, io.BytesIO) else MAX_STACK_BYTES,
    )
    if start + frames * size > most:
        raise ImageError(f"{name} holds more than the limit of {most // 2**30} GB.")
    slope, intercept = header.get_slope_inter()
    low, high = float(header["cal_min"]), float(header["cal_max"])

    def read(frame: int) -> Image:
        if len(data := read_at(start + frame * size, size)) < size:
            raise ImageError(f"{name} is truncated: its pixels run past the end of the file.")
        return from_samples(
            np.frombuffer(data, dtype).reshape(rows, columns),
            name,
            "nifti",
            frame=frame,
            frames=frames,
            header=block,
            slope=slope or 1.0,
            intercept=intercept or 0.0,
            window=(low, high) if 0 < high - low < math.inf else None,
        )

    return Frames(frames, read, partial(_places, header))


def _parsed(block: bytes) -> Any:
    return (_nibabel().Nifti1Header if _HEADER_SIZES[block[:4]] == 348 else _nibabel().Nifti2Header)(block)


def _shape(header: Any) -> tuple[int, ...]:
    """Columns, rows, slices, times and any others, with 1 for those that it lacks."""
    return (*header.get_data_shape(), 1, 1, 1)


def _affine_in_mm(header: Any) -> Array:
    return np.diag([*[_MILLIMETRES.get(header["xyzt_units"] % 8, 1)] * 3, 1]) @ header.get_best_affine()


def pixel_size(block: bytes) -> list[float]:
    """The distance between rows and between columns, in mm."""
    return _nibabel().affines.voxel_sizes(_affine_in_mm(_parsed(block)))[1::-1].tolist()


def directions_of(block: bytes) -> list[float]:
    """The direction cosines of a row and a column, in DICOM's patient axes. Empty if the file states none."""
    header = _parsed(block)
    is_stated = header["sform_code"] or header["qform_code"]
    return (_TO_DICOM_AXES @ header.get_best_affine())[:3, :2].T.ravel().tolist() if is_stated else []


def _places(header: Any) -> list[Place]:
    affine, (slices, times, *others) = _TO_DICOM_AXES @ _affine_in_mm(header), _shape(header)[2:]
    indices = list(np.ndindex(math.prod(others), times, slices))
    if not abs(np.linalg.det(affine)) > 0:
        return [Place(volume=(other, time) if slices > 1 else other) for other, time, _ in indices]
    axes = (affine[:3, :3] / _nibabel().affines.voxel_sizes(affine)).T[:2]
    normal = np.cross(*axes) / np.linalg.norm(np.cross(*axes))
    corners = _nibabel().affines.apply_affine(affine, np.outer(range(slices), (0, 0, 1)))
    thickness, directions = abs(float(normal @ affine[:3, 2])), tuple(axes.ravel().tolist())
    return [
        Place(float(normal @ corners[k]), thickness, directions, other, (time,), tuple(corners[k].tolist()))
        for other, time, k in indices
    ]


def write_nifti(file: BinaryIO, frames: Iterable[Array], source: Image, description: str, *, is_stack: bool) -> None:
    """Write all frames of the file of `source`, or its own alone, with its depth, rescale and position."""
    assert source.header is not None
    header, dtype = _parsed(source.header).as_byteswapped("<"), np.dtype(source.depth).newbyteorder("<")
    _move(header, source, 0 if is_stack else source.frame % _shape(header)[2])
    others = header.get_data_shape()[2:]
    header.set_data_shape((*source.pixels.shape[::-1], *(others if is_stack else (1,) * len(others[:1]))))
    if not is_stack:
        header["slice_code"] = header["slice_start"] = header["slice_end"] = 0
    header.set_data_dtype(dtype)
    header.set_slope_inter(source.slope, source.intercept)
    header.set_data_offset(0)  # which nibabel then works out
    header["cal_min"], header["cal_max"] = source.window or (0, 0)
    header["descrip"] = description.partition(" (")[0][:79]
    is_gzipped = source.name.lower().endswith(".nii.gz")
    with gzip.GzipFile("", "wb", 1, file, mtime=0) if is_gzipped else nullcontext(file) as stream:
        header.write_to(stream)
        for pixels in frames:
            stream.write(pixels.astype(dtype).tobytes())


def _move(header: Any, source: Image, first_slice: int) -> None:
    """Move the affines to the voxels of `source`. A file with none gets none, as readers assume different ones."""
    corner, covered = np.reshape(source.covered, (2, 2))[:, ::-1]
    scale = covered / source.pixels.shape[::-1]
    to_old = _nibabel().affines.from_matvec(np.diag([*scale, 1]), np.array([*corner + (scale - 1) / 2, first_slice]))
    if np.array_equal(to_old, np.eye(4)):
        return
    if header["sform_code"]:
        header.set_sform(header.get_sform() @ to_old, int(header["sform_code"]))
    if header["qform_code"]:
        header.set_qform(header.get_qform() @ to_old, int(header["qform_code"]))
    else:
        header["pixdim"][1:3] *= scale
