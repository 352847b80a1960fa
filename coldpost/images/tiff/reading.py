"""TIFF files in, with the conventions of ImageJ, OME and tifffile for stacks, look-up tables and calibration."""

import json
from contextlib import suppress
from typing import BinaryIO

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from coldpost.errors import ImageError
from coldpost.images.image import (
    MAX_FRAMES,
    MAX_PIXELS,
    Array,
    Frames,
    Image,
    Resolution,
    check_size,
    check_stack,
    from_samples,
)
from coldpost.images.places import Place
from coldpost.images.raster.samples import through_palette, upright
from coldpost.images.tiff import imagej, ome
from coldpost.images.tiff.axes import makes_up, places_along
from coldpost.notices import Notice

_LONG = 10_000  # pages


def open_tiff(file: BinaryIO, name: str) -> Frames:
    tiff = TiffFile(file, name="image.tif")  # by another name, tifffile might look for companion files
    pages = _full_pages(tiff, name)
    if not pages:
        raise ImageError(f"{name} is a TIFF file without pixels, or a truncated one.")
    first, shared = tiff.pages[pages[0]].aspage(), list[Notice]()
    planes = _planes(tiff, first, name)
    if planes > 1 and first.photometric == PHOTOMETRIC.RGB:
        said = f"Its {planes} planes are marked as colours, as tifffile marks a short stack, but read as frames."
        shared.append(Notice("planes-as-frames", said))
    in_a_row = _frames_in_a_row(tiff, first, shared) if len(pages) == 1 else 1
    frames = len(pages) * planes * in_a_row
    is_turned = first.samplesperpixel > 4 and first.axes == "YXS"
    check_stack(first.shape if is_turned else (frames, first.imagelength, first.imagewidth), name)
    described = (tiff.ome_metadata or "").encode()
    volumes = ome.volumes_in(described, len(pages))
    resolutions = {page: volume.resolution for volume in volumes for page in volume.pages}
    if ome.are_whole(volumes, pages):
        pages = [page for volume in volumes for page in volume.pages]
    elif described:
        said = "Its OME description does not match the planes in this one file, so its axes are not kept."
        shared.append(Notice("ome-mismatch", said))
        described, volumes = b"", []
    axes, shape = _shaped(tiff, frames)
    if not described and axes not in ("", "Q"):  # which a plain stack has anyway
        described = json.dumps({"axes": axes, "shape": shape}).encode()

    def places() -> list[Place]:
        return [place for number, volume in enumerate(volumes) for place in volume.places(number)] or _places(
            tiff, frames
        )

    def read(frame: int) -> Image:
        index = pages[frame // (planes * in_a_row)]
        page, notices = tiff.pages[index].aspage(), shared.copy()
        if in_a_row > 1:
            _check_page(page, name)
            file.seek(page.dataoffsets[0] + frame * page.nbytes)
            dtype = np.dtype(page.dtype).newbyteorder(tiff.byteorder)
            samples = np.frombuffer(file.read(page.nbytes), dtype).reshape(page.shape)
        else:
            samples = _decode(page, name)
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
            header=described or None,
            resolution=resolutions.get(index) or _resolution(page, orientation),
            **imagej.calibration(tiff.imagej_metadata or {}, samples.dtype.kind == "f", notices),
        )

    return Frames(frames, read, places)


def _full_pages(tiff: TiffFile, name: str) -> list[int]:
    """The indices of the pages that are no thumbnails. Parsing is slow, so a long stack is judged by its start."""
    with suppress(IndexError):
        tiff.pages[MAX_FRAMES]
        raise ImageError(f"{name} has more than the limit of {MAX_FRAMES:,} pages.")
    pages = range(len(tiff.pages))
    if len(pages) > _LONG and not any(tiff.pages[index].aspage().is_reduced for index in range(100)):
        return list(pages)
    return [index for index in pages if not tiff.pages[index].aspage().is_reduced]


def _places(tiff: TiffFile, frames: int) -> list[Place]:
    """Each frame's position, by the axes in ImageJ's description or in tifffile's."""
    if tiff.imagej_metadata:
        return imagej.places(tiff.imagej_metadata, frames)
    axes, shape = _shaped(tiff, frames)
    return places_along(axes, shape, None) if shape else [Place()] * frames


def _shaped(tiff: TiffFile, frames: int) -> tuple[str, tuple[int, ...]]:
    """The letters and lengths of the axes before the rows, by tifffile's description. Empty if it does not fit."""
    try:
        stated = json.loads(tiff.pages.first.shaped_description or "")
    except ValueError:
        return "", ()
    shape = tuple(stated.get("shape", ()))[: -3 if tiff.pages.first.axes == "YXS" else -2]
    axes = str(stated.get("axes", "")).ljust(len(shape), "Q")[: len(shape)]
    return (axes, shape) if makes_up(shape, frames) else ("", ())


def _check_page(page: TiffPage, name: str) -> None:
    check_size((page.imagelength, page.imagewidth), name)
    if page.samplesperpixel > 4 or page.imagedepth > 1:
        raise ImageError(f"{name} holds a volume or more than four channels in one page; save one plane of it.")
    if page.tilelength * page.tilewidth * page.tiledepth > MAX_PIXELS:
        raise ImageError(f"{name} has tiles of over the limit of {MAX_PIXELS // 10**6} megapixels.")
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > page.parent.filehandle.size:
        raise ImageError(f"{name} is truncated: its pixels run past the end of the file.")


def _decode(page: TiffPage, name: str) -> Array:
    _check_page(page, name)
    return page.asarray()


def _planes(tiff: TiffFile, page: TiffPage, name: str) -> int:
    """The frames in each page: tifffile stores an array of three or four slices as the planes of one colour image."""
    if not (tiff.is_shaped and page.axes.startswith("S")):
        return 1
    samples = _decode(page, name)
    is_grey = page.photometric == PHOTOMETRIC.RGB and len(samples) == 3 and (samples == samples[0]).all()
    return 1 if is_grey else len(samples)


def _frames_in_a_row(tiff: TiffFile, page: TiffPage, notices: list[Notice]) -> int:
    """ImageJ may describe a stack's first frame alone, and put the others' pixels straight after it."""
    if not page.is_final or page.axes.startswith("S"):
        return 1
    claimed = int((tiff.imagej_metadata or {}).get("images", 1))
    if tiff.is_shaped and tiff.series[0].is_truncated:
        claimed = tiff.series[0].size // page.size
    present = max(1, min(claimed, (tiff.filehandle.size - page.dataoffsets[0]) // max(page.nbytes, 1)))
    if present < claimed:
        said = f"It holds only {present} of the {claimed} frames that its description counts."
        notices.append(Notice("frames-missing", said))
    return present


def _palette(page: TiffPage) -> Array:
    """The colours, (entries, 3). An 8-bit image uses the high byte of each entry or, wrongly, the low one."""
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
