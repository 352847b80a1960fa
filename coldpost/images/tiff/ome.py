"""An OME-TIFF's description: its axes, voxel size, time step and channels, read and written again."""

import math
import uuid
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import tifffile

from coldpost.images.image import Image, Resolution
from coldpost.images.places import Place
from coldpost.images.spacing import millimetres
from coldpost.images.tiff.axes import places_along

_MOST_BYTES = 2**25
_MOST_PLANES = 10**6  # with those in other files
_KEPT = tuple(
    name + ending
    for name in ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement")
    for ending in ("", "Unit")
)


class OmeImage(NamedTuple):
    """One of the description's images."""

    axes: str
    """Z, T and C, the slowest first."""
    shape: tuple[int, ...]
    sizes: dict[str, str]
    """The voxel size and time step, as the attributes in `_KEPT`."""
    channels: list[dict[str, str]]
    pages: list[int]
    """The index of each plane's page, in the order of `axes`. Planes in other files are missing."""

    @property
    def resolution(self) -> Resolution | None:
        down, across = self._length("Y"), self._length("X")
        return Resolution(10 / down, 10 / across, "centimeter") if down and across else None

    def places(self, number: int) -> list[Place]:
        return places_along(self.axes, self.shape, self._length("Z"), number)

    def _length(self, axis: str) -> float | None:
        return millimetres(self.sizes.get(f"PhysicalSize{axis}"), self.sizes.get(f"PhysicalSize{axis}Unit", "µm"))


def volumes_in(description: bytes, pages: int) -> list[OmeImage]:
    """The images that the description of a file of so many `pages` lists. Empty if it cannot be read."""
    if len(description) > _MOST_BYTES:
        return []
    try:
        images = ElementTree.fromstring(description).findall("{*}Image/{*}Pixels")
        if sum(_count(data, pages) for pixels in images for data in pixels.iterfind("{*}TiffData")) > _MOST_PLANES:
            return []
        return [_volume(each, pages) for each in images]
    except (ElementTree.ParseError, ValueError, LookupError, ZeroDivisionError):
        return []


def _volume(pixels: ElementTree.Element, pages: int) -> OmeImage:
    channels = [dict(each.attrib) for each in pixels.iterfind("{*}Channel")]
    samples = int(channels[0].get("SamplesPerPixel", 1)) if channels else 1
    axes = pixels.attrib["DimensionOrder"][:1:-1]
    shape = tuple(int(pixels.attrib[f"Size{axis}"]) // (samples if axis == "C" else 1) for axis in axes)
    planes: dict[int, int] = {}
    for data in pixels.iterfind("{*}TiffData"):
        first = int(np.ravel_multi_index(tuple(int(data.get(f"First{axis}", 0)) for axis in axes), shape))
        planes |= {first + step: int(data.get("IFD", 0)) + step for step in range(_count(data, pages))}
    sizes = {name: value for name, value in pixels.attrib.items() if name in _KEPT}
    return OmeImage(axes, shape, sizes, channels, [planes[plane] for plane in sorted(planes)])


def _count(data: ElementTree.Element, pages: int) -> int:
    """The planes that a TiffData element stands for."""
    return max(0, min(int(data.get("PlaneCount", 1 if "IFD" in data.attrib else pages)), pages))


def are_whole(volumes: list[OmeImage], pages: list[int]) -> bool:
    """Whether their planes are exactly these pages."""
    described = sorted(page for volume in volumes for page in volume.pages)
    return described == pages and all(len(volume.pages) == math.prod(volume.shape) for volume in volumes)


def description_for(source: Image, *, is_stack: bool) -> bytes:
    """The OME-XML for all frames of the file of `source`, or for its own alone, at its present size and depth."""
    assert source.header is not None
    volumes, (rows, columns) = volumes_in(source.header, source.frames), source.pixels.shape
    down, across = np.divide(source.covered[2:], (rows, columns)).tolist()
    xml = tifffile.OmeXml(UUID=str(uuid.uuid4()))  # by default it would hold this machine's network address
    for volume in volumes if is_stack else [_one_frame(volumes, source.frame)]:
        facts: dict[str, Any] = dict(volume.sizes)
        for name, scale in ("PhysicalSizeY", down), ("PhysicalSizeX", across):
            if name in facts and scale != 1:
                facts[name] = float(facts[name]) * scale
        if len(volume.channels) == volume.shape[volume.axes.index("C")]:
            facts["Channel"] = volume.channels
        shape, stored = (*volume.shape, rows, columns), (math.prod(volume.shape), 1, 1, rows, columns, 1)
        xml.addimage(source.depth, shape, stored, axes=f"{volume.axes}YX", **facts)
    return xml.tostring(declaration=True).encode()


def _one_frame(volumes: list[OmeImage], frame: int) -> OmeImage:
    volume, index = [(volume, index) for volume in volumes for index in np.ndindex(volume.shape)][frame]
    channel = index[volume.axes.index("C")]
    return volume._replace(shape=(1, 1, 1), channels=volume.channels[channel : channel + 1])
