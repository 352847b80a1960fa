"""The noise of a collection: which readings of single images to believe, and whether they are of one protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from coldpost.errors import ImageError
from coldpost.fitting.problem import Problem
from coldpost.images.image import Image
from coldpost.learning.references import measured_noise
from coldpost.noise.estimation import estimate_noise
from coldpost.noise.model import three_digits
from coldpost.noise.series import Key, noise_at

_MIXED_LEVELS, _MIXED_CORRELATIONS = 3.0, 0.35


@dataclass(frozen=True, eq=False)
class ImageNoise:
    name: str
    shape: tuple[int, int]
    units: str
    level: float
    """The typical noise, in `units`."""
    key: Key

    def settled(self, tile: Problem, believed: Sequence["ImageNoise"]) -> Problem:
        """A tile of this image, with the collection's noise if its own is not believed."""
        keys = tuple(each.key for each in believed)
        return tile if self in believed else replace(tile, noise=replace(noise_at(0, tile.image, keys), gains=None))


def read(name: str, image: Image, reference: Image | None) -> ImageNoise:
    noise = estimate_noise(image) if reference is None else measured_noise(image, reference, name)
    rows, columns = image.pixels.shape
    level = noise.typical(image) * abs(image.slope)
    return ImageNoise(name, (rows, columns), image.units, level, Key.of(0, image, noise))


def pooled(readings: Sequence[ImageNoise]) -> list[ImageNoise]:
    """Those to believe. Noise is in every image of a protocol, so coarse grain that a quarter lack is texture."""
    sure = [each for each in readings if not each.key.noise.doubts]
    believed = sure if 3 * len(sure) >= len(readings) else [each for each in readings if each not in sure]
    white = [each for each in believed if each.key.noise.spectrum is None]
    coloured = [each.key.noise.correlation for each in believed if each not in white]
    is_texture = 4 * len(white) >= len(believed) and np.median(coloured or [0]) < _MIXED_CORRELATIONS
    return white if is_texture else believed


def check_alike(readings: Sequence[ImageNoise], believed: Sequence[ImageNoise]) -> None:
    """Refuse two protocols in one collection. A tenth at either end may be odd, as the ends of a scan are."""

    def refuse(difference: str) -> ImageError:
        return ImageError(f"The images are not of one protocol: {difference}. Learn a prior for each kind.")

    first = readings[0]
    if other := next((each for each in readings if each.units != first.units), None):
        units = (f"{each.name} is in {each.units or 'no units'}" for each in (first, other))
        raise refuse(", and ".join(units))
    ends = len(believed) // 10, -1 - len(believed) // 10
    low, high = (sorted(believed, key=lambda each: each.level)[end] for end in ends)
    if high.level > _MIXED_LEVELS * low.level:
        raise refuse(
            "the noise is " + ", and ".join(f"{three_digits(each.level)} in {each.name}" for each in (low, high))
        )
    low, high = (sorted(believed, key=lambda each: each.key.noise.correlation)[end] for end in ends)
    if high.key.noise.correlation > low.key.noise.correlation + _MIXED_CORRELATIONS:
        raise refuse(f"the noise is fine in {low.name}, and coarse in {high.name}")
