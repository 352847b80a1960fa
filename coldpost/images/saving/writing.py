"""A result's maps as files like their source. A stack is written a frame at a time."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from coldpost.errors import ColdpostError, ImageError, raise_lack_of_memory
from coldpost.images import dicom
from coldpost.images.image import Array, Image
from coldpost.images.nifti import write_nifti
from coldpost.images.raster import formats
from coldpost.images.saving.encoding import Encoding
from coldpost.images.saving.precision import Precision
from coldpost.images.spacing import spacing_of
from coldpost.images.tiff.writing import write_tiff

_AS_SOURCE = Precision()


def encode_like(
    values: Array,
    source: Image,
    description: str,
    key: str = "",
    precision: Precision = _AS_SOURCE,
    label: str = "Denoised",
) -> bytes:
    """The bytes that `write_like` writes for one frame."""
    file = io.BytesIO()
    write_like(file, [(values, source)], source, description, key, precision, is_stack=False, label=label)
    return file.getvalue()


def write_like(
    file: BinaryIO,
    frames: Iterable[tuple[Array, Image]],
    first: Image,
    description: str,
    key: str,
    precision: Precision,
    *,
    is_stack: bool,
    label: str = "Denoised",
) -> None:
    """Write each frame's stored values, given with its source, in the format, units and polarity of `first`.

    DICOM files of one source series and one `key` make one derived series, whose name begins with `label`.
    """
    with _encoding(first):
        encoding = Encoding.of(first, precision)
        numbers, like = (encoding.numbers(*frame) for frame in frames), encoding.like(first)
        if like.format == "dicom":
            dicom.write_derived(file, numbers, first, label, description, key, precision.gain, is_stack=is_stack)
        elif like.format == "nifti":
            write_nifti(file, numbers, like, description, is_stack=is_stack)
        elif like.format == "tiff":
            write_tiff(file, numbers, _for_tiff(like, first, is_stack), description, as_source=True, is_stack=is_stack)
        elif is_stack:
            formats.write_npy_stack(file, numbers, like)
        else:
            file.write(formats.encode(next(numbers), like, description))


def encode_map(values: Array, source: Image, description: str = "") -> bytes:
    """The bytes that `write_map` writes for one frame."""
    file = io.BytesIO()
    write_map(file, [values], source, description, is_stack=False)
    return file.getvalue()


def write_map(file: BinaryIO, frames: Iterable[Array], first: Image, description: str, *, is_stack: bool) -> None:
    """Write a float32 map of each frame, as TIFF, or as NIfTI if the source `first` is NIfTI."""
    like, numbers = replace(first, depth="float32"), (values.astype(np.float32) for values in frames)
    if like.format == "nifti":  # whose readers apply the slope
        like = replace(like, slope=abs(like.slope), intercept=0.0, window=None)
        write_nifti(file, numbers, like, description, is_stack=is_stack)
    else:
        write_tiff(file, numbers, _for_tiff(like, first, is_stack), description, as_source=False, is_stack=is_stack)


def _for_tiff(like: Image, source: Image, is_stack: bool) -> Image:
    """`like`, with a DICOM source's pixel size and slice spacing, in cm, in place of its header."""
    if source.format != "dicom":
        return like
    spacing, axes = spacing_of(source), None
    if is_stack:
        steps = np.diff(np.array([place.depth for place in dicom.places_in(dicom.header_of(source))], float))
        axes = {"images": str(source.frames), "frames": str(source.frames)}
        if spacing.unit == "mm" and steps[0] and np.allclose(steps, steps[0], rtol=0.01):
            axes = {"images": str(source.frames), "slices": str(source.frames), "spacing": f"{abs(steps[0]) / 10:.6g}"}
    return replace(like, resolution=spacing.resolution, extent=None, header=None, imagej=axes)


@contextmanager
def _encoding(source: Image) -> Iterator[None]:
    try:
        yield
    except (ColdpostError, OSError):
        raise
    except Exception as error:  # the encoders raise anything, and their texts can quote patient tags
        raise_lack_of_memory(error)
        raise ImageError(
            f"The result of {source.name} cannot be written under its damaged header ({type(error).__name__})."
        ) from error
