"""The files that go with data to restore: a mask, a list of angles, and a sinogram that holds its own."""

import io
import math
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import PIL.Image

from coldpost.errors import ImageError, SettingsError
from coldpost.images.archives import check_directory, check_entries
from coldpost.images.files import check_bytes, decode_image, decoding, open_frames
from coldpost.images.image import Array, Image, from_samples, not_blank

MOST_ANGLES = 100_000
FAN = ("source_to_axis", "source_to_detector", "pitch")
_MOST_TEXT = 4 * 2**20
_FORMS = "Give START:STOP:STEP such as 0:180:4, or a list of degrees such as 0, 4, 8"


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


def decode_angles(data: bytes, name: str) -> Array:
    """A `.npy` file, or text as for `parse_angles`."""
    if len(data) > _MOST_TEXT:
        raise SettingsError(f"{name} is too large for a list of angles.")
    try:
        return (
            np.load(io.BytesIO(data)).squeeze()
            if data.startswith(b"\x93NUMPY")
            else parse_angles(data.decode("utf-8-sig"))
        )
    except SettingsError as error:
        raise SettingsError(f"{name}: {error}") from error
    except (ValueError, EOFError, MemoryError) as error:
        raise SettingsError(f"{name} is neither UTF-8 text nor a .npy array. Save the angles as CSV UTF-8.") from error


def parse_angles(text: str) -> Array:
    """START:STOP:STEP, without STOP itself, or a row or a column of numbers, with any title or view numbers."""
    if ":" in text and "\n" not in text.strip():
        return _steps(text)
    rows = [cells for line in text.splitlines() if (cells := re.findall(r"[^\s,;\"'\[\]]+", line.partition("#")[0]))]
    while len(rows) > 1 and not re.match(r"[-+−.\d]", rows[0][0]):
        rows = rows[1:]
    if _are_numbered(rows, text):
        return np.array([_degrees(angle) for _, angle in rows])
    if len(rows) > 1 and (wide := next((row for row in rows if len(row) > 1), None)):
        raise SettingsError(
            f"One line holds {' and '.join(wide[:2])}. Give one angle a line, or all on one line, with decimal points."
        )
    if re.search(r"\d,\d", text) and re.search(r"\d(\s*;|[ \t]+)\s*[-\d]", text):
        raise SettingsError("The angles seem to have decimal commas. Write them with decimal points.")
    if not 0 < sum(map(len, rows)) <= MOST_ANGLES:
        raise SettingsError(f"There must be from 2 to {MOST_ANGLES:,} angles. {_FORMS}.")
    return np.array([_degrees(cell) for row in rows for cell in row])


def _are_numbered(rows: list[list[str]], text: str) -> bool:
    """Whether each row is a view's number and its angle. Lines such as 0,5 and 1,5 could be decimal commas."""
    numbers = [row[0] for row in rows if len(row) == 2]
    is_counted = any(numbers == list(map(str, range(first, first + len(rows)))) for first in (0, 1))
    could_be_decimal = "." not in text and "," in text and len({row[-1] for row in rows}) < len(rows)
    return 2 < len(rows) <= MOST_ANGLES and is_counted and not could_be_decimal


def _steps(text: str) -> Array:
    if len(parts := text.split(":")) != 3:
        raise SettingsError(f"{_FORMS}, not {text[:40]!r}.")
    start, stop, step = map(_degrees, parts)
    if not step or not 0 < (stop - start) / step <= MOST_ANGLES:
        raise SettingsError(f"{text.strip()} must give from 2 to {MOST_ANGLES:,} angles, as START:STOP:STEP.")
    return start + step * np.arange(math.ceil((stop - start) / step - 1e-3))


def _degrees(cell: str) -> float:
    try:
        return float(cell.strip().removesuffix("°").replace("−", "-"))
    except ValueError:
        raise SettingsError(f"{cell.strip()[:40]!r} is not an angle. {_FORMS}.") from None
