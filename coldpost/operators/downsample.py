"""Super-resolution."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import PIL.Image
import scipy

from coldpost.deferred import Tensor, functional, torch
from coldpost.images.image import Array, Image, Region, check_size
from coldpost.noise.filters import filled
from coldpost.noise.model import add_noise
from coldpost.operators.base import Shape, Words
from coldpost.operators.picture import PictureOperator
from coldpost.operators.solver.least_squares import Map
from coldpost.settings import BLUR, FACTOR


@dataclass(frozen=True)
class Downsample(PictureOperator):
    """Each measured pixel is the mean of `factor` × `factor` of the result's.

    Args:
        factor: How many times to enlarge each side, from 2 to 8.
        blur: The standard deviation, in the result's pixels, of a Gaussian blur that comes before.

    Example:
        >>> result = coldpost.restore(image, Downsample(2))
    """

    factor: int
    blur: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "factor", FACTOR.check("factor", self.factor))
        object.__setattr__(self, "blur", BLUR.check("blur", self.blur))

    def image_shape(self, data: Shape) -> Shape:
        return tuple(side * self.factor for side in data)

    def on(self, shape: Shape, device: torch.device) -> Map:
        if not self.blur:
            return lambda image: functional.avg_pool2d(image[None], self.factor)[0]
        radius = int(4 * self.blur + 0.5)
        taps = np.convolve(scipy.signal.windows.gaussian(2 * radius + 1, self.blur), np.ones(self.factor))
        kernel = torch.tensor(taps / taps.sum(), dtype=torch.float32, device=device).view(1, 1, 1, -1)

        def shrink(image: Tensor) -> Tensor:
            padded = functional.pad(image[None], [radius] * 4, "replicate")
            narrow = functional.conv2d(padded, kernel, stride=(1, self.factor))
            return functional.conv2d(narrow, kernel.mT, stride=(self.factor, 1))[0]

        return shrink

    def classical(self, data: Array, known: Array) -> Array:
        rows, columns = self.image_shape(data.shape)
        picture = PIL.Image.fromarray(filled(data, known).astype(np.float32))
        return np.array(picture.resize((columns, rows), PIL.Image.Resampling.BICUBIC))

    def simulate(self, clean: Image, deviation: float) -> tuple[Image, Image]:
        rows, columns = (side // self.factor for side in clean.pixels.shape)
        check_size((rows, columns), f"{clean.name}, shrunk {self.factor} times,")
        if (shape := self.image_shape((rows, columns))) != clean.pixels.shape:
            clean = replace(clean.cropped(Region(0, 0, *shape)), region=clean.region)
        pixels, padding = self(torch.tensor(clean.pixels.astype(np.float32))).numpy(), None
        if clean.padding is not None:
            padding = self(torch.tensor(clean.padding)).numpy() > 0
            pixels[padding] = clean.pixels[clean.padding][:1]
        return add_noise(replace(clean, pixels=pixels, padding=padding, extent=clean.covered), deviation), clean

    @property
    def words(self) -> Words:
        caution = f"It was enlarged {self.factor} times: detail within a measured pixel was filled in."
        return Words("Super-resolution", "Bicubic", f"factor {self.factor}, blur {self.blur:g} px", caution)
