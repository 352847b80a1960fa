"""What the picture formats share between decoding and `from_samples`: orientation and palettes."""

import numpy as np

from coldpost.images.image import Array
from coldpost.notices import Notice


def upright(samples: Array, orientation: int) -> Array:
    """Apply an EXIF or TIFF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    return samples[::-1] if orientation in (3, 4, 7, 8) else samples


def through_palette(
    indices: Array, palette: Array, notices: list[Notice], *, for_display: bool = False
) -> tuple[Array, bool]:
    """The samples that an indexed image stands for, and whether low ones are white. `palette` is (entries, 3).

    A palette either lists the picture's colours, or is a scale that only shows measured values, as
    ImageJ's always is. A scale is told by its small steps. An 8-bit grey one is the picture either way.
    """
    indices = indices.astype(np.uint8) if indices.dtype == bool else indices
    used = palette[int(indices.min()) : int(indices.max()) + 1].astype(int)
    is_grey = bool((used == used[:, :1]).all())
    is_scale = len(used) > 16 and abs(np.diff(used, axis=0)).max() <= np.iinfo(palette.dtype).max / 8
    if not (for_display or (is_scale and (indices.itemsize > 1 or not is_grey))):
        return palette[indices], False
    if not is_grey:
        notices.append(Notice("palette", "Its colours are a look-up table for display; the stored values were read."))
    return indices, is_grey and bool(used[0, 0] > used[-1, 0])
