"""PNG, JPEG, TIFF and NumPy files, at their full depth."""

import io
import math

import imagecodecs
import numpy as np
import PIL.ExifTags
import PIL.Image
import tifffile

from coldpost.errors import ImageError
from coldpost.images.image import MAX_PIXELS, Array, Image, check_frame, check_size, from_samples

_ORIENTATION = PIL.ExifTags.Base.Orientation


def _upright(samples: Array, orientation: int) -> Array:
    """Apply an EXIF or TIFF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    return samples[::-1] if orientation in (3, 4, 7, 8) else samples


def read_picture(data: bytes, name: str, frame: int) -> Image:
    """A PNG or JPEG file."""
    check_frame(frame, 1, name)
    try:
        picture = PIL.Image.open(io.BytesIO(data), formats=["PNG", "JPEG"])
    except PIL.Image.DecompressionBombError as error:
        raise ImageError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels.") from error
    except PIL.UnidentifiedImageError as error:
        raise ImageError(f"{name} is damaged: its header cannot be read.") from error
    check_size((picture.height, picture.width), name)
    picture.load()
    if picture.format == "PNG":  # Pillow reads 16-bit colour as 8
        samples, format = imagecodecs.png_decode(data), "png"
    else:
        samples, format = np.asarray(picture if picture.mode == "L" else picture.convert("RGB")), "jpeg"
    return from_samples(_upright(samples, picture.getexif().get(_ORIENTATION, 1)), name, format)


def read_tiff(data: bytes, name: str, frame: int) -> Image:
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        pages = [page for page in (page.aspage() for page in tiff.pages) if not page.is_reduced]
        if not pages:
            raise ImageError(f"{name} is a TIFF file without pixels, or a truncated one.")
        check_frame(frame, len(pages), name)
        page = pages[frame]
        check_size((page.imagelength, page.imagewidth), name)
        if page.samplesperpixel > 4 or page.imagedepth > 1:
            raise ImageError(f"{name} holds a volume or more than four channels in one page; save one plane of it.")
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
            raise ImageError(f"{name} is truncated: its pixels run past the end of the file.")
        samples = page.asarray()
        if page.axes.startswith("S"):
            samples = np.moveaxis(samples, 0, -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            colours = page.colormap.T
            samples = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[samples.astype(np.uint16)]
        return from_samples(
            _upright(samples, page.tags.valueof(_ORIENTATION, 1)),
            name,
            "tiff",
            inverted=page.photometric == tifffile.PHOTOMETRIC.MINISWHITE,
            frame=frame,
            frames=len(pages),
        )


def read_npy(data: bytes, name: str, frame: int) -> Image:
    """A 2-D array, a colour image (rows, columns, 1 to 4), or a stack (frames, rows, columns)."""
    file, npy = io.BytesIO(data), np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    if dtype.hasobject or len(shape) not in (2, 3):
        raise ImageError(f"{name} holds {dtype} values of shape {shape}, not an image.")
    stack = shape if len(shape) == 3 and shape[2] > 4 else (1, *shape)
    check_size(stack[1:3], name)
    check_frame(frame, stack[0], name)
    frames = np.frombuffer(data, dtype, math.prod(shape), file.tell()).reshape(stack, order="F" if fortran else "C")
    return from_samples(frames[frame], name, "npy", frame=frame, frames=stack[0])


def encode(pixels: Array, format: str, inverted: bool = False) -> bytes:
    file = io.BytesIO()
    if format == "npy":
        np.save(file, pixels)
    elif format == "tiff":
        tifffile.imwrite(file, pixels, photometric="miniswhite" if inverted else "minisblack")
    else:
        PIL.Image.fromarray(pixels).save(file, format, quality=100)
    return file.getvalue()
