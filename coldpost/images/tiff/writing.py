"""TIFF files out, with their source's description of its axes and calibration."""

import json
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile

from coldpost.images.image import Array, Image
from coldpost.images.tiff import imagej, ome

_LARGEST_PLAIN = 2**32 - 2**25  # bytes; beyond it, BigTIFF


def write_tiff(
    file: BinaryIO, frames: Iterator[Array], source: Image, description: str, *, as_source: bool, is_stack: bool
) -> None:
    """Write one frame, or all `source.frames`, with the depth and the pixel size of `source`.

    If `as_source`, it also has its polarity and its values' calibration.
    """
    shape, dtype = (*[source.frames] * is_stack, *source.pixels.shape), np.dtype(source.depth)
    options: dict[str, Any] = {"photometric": "miniswhite" if as_source and source.inverted else "minisblack"}
    if resolution := source.scaled_resolution:
        options |= {"resolution": (resolution.across, resolution.down), "resolutionunit": resolution.unit}
    if source.header and not source.header.startswith(b"{"):
        options |= {"description": ome.description_for(source, is_stack=is_stack), "metadata": None}
    elif source.header and is_stack:
        stated = json.loads(source.header)
        shape, options["metadata"] = (*stated["shape"], *source.pixels.shape), {"axes": stated["axes"] + "YX"}
    elif described := imagej.description_for(source, as_source=as_source, is_stack=is_stack):
        options |= {"description": described, "metadata": None}
    with tifffile.TiffWriter(file, bigtiff=math.prod(shape) * dtype.itemsize > _LARGEST_PLAIN, ome=False) as tiff:
        tiff.write(frames, shape=shape, dtype=dtype, software=description or None, **options)
