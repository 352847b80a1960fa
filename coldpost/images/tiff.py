"""TIFF files, with the conventions of ImageJ and tifffile for stacks, look-up tables and calibration."""

import io
import math
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from coldpost.errors import ImageError
from coldpost.images.image import Array, Image, Resolution, check_frame, check_size, from_samples
from coldpost.images.samples import through_palette, upright

_LENGTH_KEYS = ("unit", "yunit")
_VALUE_KEYS = ("cf", "c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7", "c8", "vunit", "zeroclip")


def read_tiff(data: bytes, name: str, frame: int) -> Image:
    with TiffFile(io.BytesIO(data)) as tiff:
        pages = [page for page in (page.aspage() for page in tiff.pages) if not page.is_reduced]
        if not pages:
            raise ImageError(f"{name} is a TIFF file without pixels, or a truncated one.")
        notices: list[str] = []
        planes = _planes(tiff, pages[0], data, name)
        if planes > 1 and pages[0].photometric == PHOTOMETRIC.RGB:
            notices.append(
                f"Its {planes} planes are marked as colours, as tifffile marks a short stack, but read as frames."
            )
        in_a_row = _frames_in_a_row(tiff, pages, len(data), notices)
        frames = len(pages) * planes * in_a_row
        check_frame(frame, frames, name)
        page = pages[frame // (planes * in_a_row)]
        if in_a_row > 1:
            _check_page(page, data, name)
            dtype = np.dtype(page.dtype).newbyteorder(tiff.byteorder)
            samples = np.frombuffer(data, dtype, page.size, page.dataoffsets[0] + frame * page.nbytes).reshape(
                page.shape
            )
        else:
            samples = _decode(page, data, name)
        if page.axes.startswith("S"):
            samples = samples[frame % planes] if planes > 1 else np.moveaxis(samples, 0, -1)
        inverted = page.photometric == PHOTOMETRIC.MINISWHITE
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            samples, inverted = through_palette(samples, _palette(page), notices, for_display=tiff.is_imagej)
        orientation = page.tags.valueof("Orientation", 1)
        return from_samples(
            upright(samples, orientation),
            name,
            "tiff",
            notices,
            inverted=inverted,
            frame=frame,
            frames=frames,
            resolution=_resolution(page, orientation),
            **_calibration(tiff.imagej_metadata or {}, notices),
        )


def _check_page(page: TiffPage, data: bytes, name: str) -> None:
    check_size((page.imagelength, page.imagewidth), name)
    if page.samplesperpixel > 4 or page.imagedepth > 1:
        raise ImageError(f"{name} holds a volume or more than four channels in one page; save one plane of it.")
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
        raise ImageError(f"{name} is truncated: its pixels run past the end of the file.")


def _decode(page: TiffPage, data: bytes, name: str) -> Array:
    _check_page(page, data, name)
    return page.asarray()


def _planes(tiff: TiffFile, page: TiffPage, data: bytes, name: str) -> int:
    """The frames in each page: tifffile stores an array of three or four slices as the planes of one colour image."""
    if not (tiff.is_shaped and page.axes.startswith("S")):
        return 1
    samples = _decode(page, data, name)
    is_grey = page.photometric == PHOTOMETRIC.RGB and len(samples) == 3 and (samples == samples[0]).all()
    return 1 if is_grey else len(samples)


def _frames_in_a_row(tiff: TiffFile, pages: list[TiffPage], size: int, notices: list[str]) -> int:
    """ImageJ may describe a stack's first frame alone, and put the others' pixels straight after it."""
    page = pages[0]
    if len(pages) > 1 or not page.is_final or page.axes.startswith("S"):
        return 1
    claimed = int((tiff.imagej_metadata or {}).get("images", 1))
    if tiff.is_shaped and tiff.series[0].is_truncated:
        claimed = tiff.series[0].size // page.size
    present = max(1, min(claimed, (size - page.dataoffsets[0]) // max(page.nbytes, 1)))
    if present < claimed:
        notices.append(f"It holds only {present} of the {claimed} frames that its description counts.")
    return present


def _palette(page: TiffPage) -> Array:
    """(entries, 3). The table has 16 bits, of which an 8-bit image uses the high or, wrongly, the low ones."""
    colours = np.asarray(page.colormap).T
    if page.bitspersample > 8:
        return colours
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _resolution(page: TiffPage, orientation: int) -> Resolution | None:
    ratios = [page.tags.valueof(tag, (0, 0)) for tag in ("YResolution", "XResolution")]
    if not all(isinstance(ratio, tuple) and len(ratio) == 2 and min(ratio) > 0 for ratio in ratios):
        return None
    down, across = (pixels / length for pixels, length in ratios)
    return Resolution.of(down, across, {2: "inch", 3: "centimeter"}.get(page.resolutionunit, "none"), orientation)


def _calibration(metadata: dict[str, Any], notices: list[str]) -> dict[str, Any]:
    """The fields of `Image` that ImageJ's description fills. Its function 0 is the line c0 + c1 · stored."""
    kept = {key: str(metadata[key]) for key in (*_LENGTH_KEYS, *_VALUE_KEYS) if key in metadata}
    fields: dict[str, Any] = {"imagej": kept or None}
    slope, intercept = metadata.get("c1"), metadata.get("c0")
    is_line = all(isinstance(each, int | float) and math.isfinite(each) for each in (slope, intercept))
    if metadata.get("cf") == 0 and is_line and slope and intercept is not None:
        units = kept.get("vunit", "")
        fields |= {
            "slope": float(slope),
            "intercept": float(intercept),
            "units": "" if units == "Gray Value" else units,
        }
    elif "cf" in metadata:
        notices.append("Its calibration is not a straight line: it is kept on export, but numbers are stored values.")
    return fields


def encode_tiff(pixels: Array, source: Image, *, as_source: bool) -> bytes:
    """With the pixel size of `source`, and if `as_source` also its polarity and its values' calibration."""
    options: dict[str, Any] = {}
    if resolution := source.scaled_resolution:
        options |= {"resolution": (resolution.across, resolution.down), "resolutionunit": resolution.unit}
    kept = {key: value for key, value in (source.imagej or {}).items() if as_source or key in _LENGTH_KEYS}
    if kept:
        lines = "".join(f"{key}={value}\n" for key, value in ({"ImageJ": "1.11a"} | kept).items())
        options |= {"description": lines.encode("latin-1", "replace"), "metadata": None}
    file = io.BytesIO()
    tifffile.imwrite(
        file, pixels, photometric="miniswhite" if as_source and source.inverted else "minisblack", **options
    )
    return file.getvalue()
