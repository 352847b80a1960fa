"""The files that go with data to restore: a mask, and a sinogram that holds its own geometry."""

import io
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import PIL.Image

from coldpost.errors import ImageError, SettingsError
from coldpost.images.files import check_bytes, decode_image, decoding, open_frames
from coldpost.images.image import Array, Image, from_samples, not_blank
from coldpost.images.series.archives import check_directory, check_entries

FAN = ("source_to_axis", "source_to_detector", "pitch")


class Sinogram(NamedTuple):
    image: Image
    angles: Array | None = None
    centre: Array | None = None
    fan: tuple[Array, ...] = ()
    """The values of `FAN`, for a fan beam."""


def decode_mask(data: bytes, name: str) -> Array:
    """True where the picture in the file is not zero. A JPEG's ringing is cut off at half its brightest value."""
    image = open_frames(io.BytesIO(data), name).read(0)
    if image.format == "jpeg":
        return image.pixels > image.pixels.max() / 2
    if image.format == "png" and np.ptp(np.array(PIL.Image.open(io.BytesIO(data)).convert("RGBA"))[..., 3]):
        raise ImageError(
            f"{name} has transparent parts, which could mean either. Save it as white on black, white where missing."
        )
    if np.mean((image.pixels != 0) & (image.pixels < image.pixels.max() / 2)) > 0.25:
        raise ImageError(
            f"{name} is a picture, not a mask: a mask is zero where pixels are known, and white elsewhere."
        )
    return image.pixels != 0


def decode_sinogram(data: bytes, name: str) -> Sinogram:
    """An image file, or an `.npz` with the array `sinogram`, and perhaps `angles`, `centre` and those of `FAN`."""
    if not data.startswith(b"PK"):
        return Sinogram(decode_image(data, name))
    check_directory(data, name)
    with decoding(name), np.load(io.BytesIO(data)) as arrays:
        check_entries(arrays.zip, name)
        check_bytes(sum(member.file_size for member in arrays.zip.infolist()), name)
        held = arrays.files
        sinogram, angles, centre = (arrays.get(key) for key in ("sinogram", "angles", "centre"))
        fan = tuple(arrays[key] for key in FAN if key in held)
    if (sinogram := np.squeeze(sinogram)).ndim != 2:
        raise ImageError(f"{name} must hold a 2-D array named sinogram; it holds {', '.join(held) or 'nothing'}.")
    if 0 < len(fan) < len(FAN):
        raise ImageError(f"{name} must hold all of {', '.join(FAN)} for a fan beam, or none.")
    if "center" in held and centre is None:
        raise ImageError(f"{name} has an array named center, which would be ignored. Name it centre.")
    return Sinogram(not_blank(from_samples(sinogram, name.removesuffix(".npz"), "npy")), angles, centre, fan)


def parse_fan(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        if len(lengths := tuple(map(float, text.split(",")))) == len(FAN):
            return lengths
    raise SettingsError(f"A fan beam is {', '.join(FAN)}: three lengths in millimetres, not {text[:40]!r}.")
