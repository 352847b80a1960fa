"""A large image's first pass, tile by tile. It is only to be looked at: it has no error bars, and is never stored."""

from collections.abc import Callable

import numpy as np

from coldpost.deferred import Tensor
from coldpost.images.image import Array
from coldpost.networks.tiles import Watcher
from coldpost.noise.measurement import Measurement

Preview = Callable[[Array], None]
"""Gets the picture so far: (rows, columns) in stored values, and NaN where no tile has come yet."""


def assembling(data: Measurement, preview: Preview) -> Watcher:
    """Put the tiles into one picture. Each call of `preview` gets a new view of it, so later tiles show there too."""
    pixels = data.image.pixels
    picture = np.full(pixels.shape, np.nan, np.result_type(pixels, np.float32))

    def add(place: tuple[slice, slice], estimate: Tensor) -> None:
        picture[place] = np.where(data.valid[place], data.stored(estimate.cpu().numpy()), pixels[place])
        preview(picture.view())

    return add
