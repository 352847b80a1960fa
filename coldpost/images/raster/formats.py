"""PNG, JPEG and NumPy files, at their full depth."""

import io
import math
import mmap
from collections.abc import Iterable
from typing import BinaryIO

import imagecodecs
import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.PngImagePlugin

from coldpost.errors import ImageError
from coldpost.images.image import (
    AXIS_ORDER,
    MAX_PIXELS,
    Array,
    Frames,
    Image,
    Resolution,
    check_size,
    check_stack,
    from_samples,
)
from coldpost.images.raster import jpeg
from coldpost.images.raster.samples import through_palette, upright
from coldpost.notices import Notice

_ORIENTATION = PIL.ExifTags.Base.Orientation


def read_png(data: bytes, name: str) -> Image:
    picture = _open(data, name)
    notices: list[Notice] = []
    if picture.mode == "P":
        palette = np.array(picture.getpalette(), np.uint8).reshape(-1, 3)
        samples, _ = through_palette(np.asarray(picture), palette, notices)
    else:
        samples = imagecodecs.png_decode(data)  # Pillow reads 16-bit colour as 8
    orientation = picture.getexif().get(_ORIENTATION, 1)
    resolution = _resolution(picture, orientation)
    return from_samples(upright(samples, orientation), name, "png", notices, resolution=resolution)


def read_jpeg(data: bytes, name: str) -> Image:
    header = jpeg.read_header(data)
    check_size(header.shape, name)
    if not header.complete:
        raise ImageError(f"{name} is truncated: its compressed pixels have no end marker.")
    exif = PIL.Image.Exif()
    exif.load(header.exif)
    orientation = exif.get(_ORIENTATION, 1)
    if header.bits != 8:  # which Pillow cannot open
        return from_samples(upright(imagecodecs.jpeg8_decode(data), orientation), name, "jpeg")
    picture = _open(data, name)
    samples = np.asarray(picture if picture.mode == "L" else picture.convert("RGB"))
    # Where JFIF gives no unit, Pillow makes up 72 dpi unless EXIF has a resolution.
    stated = picture.info.get("jfif_unit") or PIL.ExifTags.Base.XResolution in exif
    resolution = _resolution(picture, orientation) if stated else None
    return from_samples(upright(samples, orientation), name, "jpeg", resolution=resolution)


def _open(data: bytes, name: str) -> PIL.Image.Image:
    try:
        picture = PIL.Image.open(io.BytesIO(data), formats=["PNG", "JPEG"])
    except PIL.Image.DecompressionBombError as error:
        raise ImageError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels.") from error
    except PIL.UnidentifiedImageError as error:
        raise ImageError(f"{name} is damaged: its header cannot be read.") from error
    check_size((picture.height, picture.width), name)
    picture.load()
    return picture


def _resolution(picture: PIL.Image.Image, orientation: int) -> Resolution | None:
    across, down = picture.info.get("dpi", (0, 0))
    return Resolution.of(float(down), float(across), "inch", orientation)


def open_npy(file: BinaryIO, name: str) -> Frames:
    """A 2-D array, a colour image (rows, columns, 1 to 4), or a stack (frames, rows, columns)."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    if dtype.hasobject or len(shape) not in (2, 3):
        raise ImageError(f"{name} holds {dtype} values of shape {shape}, not an image.")
    stack = shape if len(shape) == 3 and shape[2] > 4 else (1, *shape)
    check_stack(stack[:3], name)
    notices = (
        [Notice("channels", f"Its last axis was taken as {shape[2]} channels. {AXIS_ORDER}")]
        if stack[3:] > (1,)
        else []
    )
    start = file.tell()

    def read(frame: int) -> Image:
        # Mapped anew for each frame, so that the pages of the others are let go.
        data = file.getvalue() if isinstance(file, io.BytesIO) else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        frames = np.frombuffer(data, dtype, math.prod(shape), start).reshape(stack, order="F" if fortran else "C")
        return from_samples(frames[frame], name, "npy", notices, frame=frame, frames=stack[0])

    return Frames(stack[0], read)


def write_npy_stack(file: BinaryIO, frames: Iterable[Array], source: Image) -> None:
    shape, kind = (source.frames, *source.pixels.shape), np.dtype(source.depth).str
    np.lib.format.write_array_header_1_0(file, {"descr": kind, "fortran_order": False, "shape": shape})
    file.writelines(pixels.tobytes() for pixels in frames)


def jpeg_bits(source: Image) -> int:
    return 8 if source.depth == "uint8" else 12 if source.limits[1] < 2**12 else 16


def encode(pixels: Array, source: Image, description: str) -> bytes:
    """A file in the format of `source`, with its pixel size, and with `description` where there is room for one."""
    if source.format == "jpeg" and pixels.itemsize > 1:
        return bytes(imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=jpeg_bits(source)))
    file = io.BytesIO()
    if source.format == "npy":
        np.save(file, pixels)
    else:
        resolution = source.scaled_resolution
        options = {"dpi": (resolution.across, resolution.down)} if resolution else {}
        text = PIL.PngImagePlugin.PngInfo()
        text.add_text("Description", description)
        PIL.Image.fromarray(pixels).save(file, source.format, quality=100, pnginfo=text, comment=description, **options)
    return file.getvalue()
