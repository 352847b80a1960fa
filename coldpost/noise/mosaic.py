"""A pattern that repeats every few pixels, as colour filters and interleaved amplifiers give. It is no noise.

Each phase of such an image is a picture of its own. They are laid side by side and denoised like that, so nothing is
assumed of how they differ.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from coldpost.images.image import Array, Image, Region
from coldpost.noise.filters import robust_deviation
from coldpost.notices import Notice

_PERIODS = 2, 3, 4, 6, 8
_CELL, _MOST_CELLS = 24, 10  # pixels a side of the squares that are searched, and squares a side
_FAINTEST = 0.35  # of the noise. To lose a fainter pattern costs less than to part the phases.


@dataclass(frozen=True)
class Mosaic:
    period: int

    @property
    def notice(self) -> Notice:
        return Notice("mosaic", f"A pattern repeats every {self.period} pixels, so its phases were denoised apart.")

    def parted(self, image: Image) -> Image:
        """The same pixels, sorted by phase."""
        order = self._order(image.pixels.shape)
        padding, smear = (None if each is None else each[order] for each in (image.padding, image.smear))
        return replace(image, pixels=image.pixels[order], padding=padding, smear=smear)

    def joined(self, parted: Array) -> Array:
        joined = np.empty_like(parted)
        joined[self._order(parted.shape)] = parted
        return joined

    def first_phase(self, region: Region) -> Region:
        """Where the first phase of `region` lies in the parted image."""
        return Region(*(-(-corner // self.period) for corner in region[:2]), *(s // self.period for s in region[2:]))

    def _order(self, shape: tuple[int, ...]) -> tuple[Array, ...]:
        """Every other phase is mirrored, so that the anatomy runs on across the seams."""
        phases = range(self.period)
        return np.ix_(*(np.concatenate([np.arange(k, n, self.period)[:: (-1) ** k] for k in phases]) for n in shape))


def find_mosaic(pixels: Array) -> Mosaic | None:
    """With the shortest period that is about the strongest, of those on which squares all over the image agree."""
    is_small = min(pixels.shape) < 3 * _CELL
    strengths = {each: _strength(pixels, each, max(_CELL // 2, 4 * each) if is_small else _CELL) for each in _PERIODS}
    strongest = max(strengths.values())
    return next((Mosaic(period) for period, each in strengths.items() if each > 0.8 * strongest), None)


def _strength(pixels: Array, period: int, side: int) -> float:
    """The pattern's mean square, or 0 if it is faint or may be chance."""
    if min(pixels.shape) < side:
        return 0.0
    spaced = tuple(slice(None, None, side * -(-(length // side) // _MOST_CELLS)) for length in pixels.shape)
    cells = sliding_window_view(pixels, (side, side))[spaced].reshape(-1, side, side).astype(float)
    known = np.isfinite(cells)
    cells, known = (each[known.mean((1, 2)) > 0.6] for each in (np.where(known, cells, 0), known))
    cells = np.where(known, cells, cells.sum((1, 2), keepdims=True) / known.sum((1, 2), keepdims=True))
    if len(cells := cells[np.ptp(cells, (1, 2)) > 0]) < 4:
        return 0.0
    detail = cells - ndimage.uniform_filter(cells, (1, period, period), mode="mirror")
    detail = detail.reshape(len(cells), -1, period, side // period, period)
    patterns = detail.mean((1, 3), keepdims=True)
    noise = robust_deviation((detail - patterns)[::4])
    patterns -= patterns.mean((2, 4), keepdims=True)
    common = np.median(patterns, 0)
    scatter, strength = np.median(np.square(patterns - common).mean((2, 4))), float(np.mean(common**2))
    return strength if strength > max((1 + 30 / len(cells)) * scatter, (_FAINTEST * noise) ** 2) else 0.0
