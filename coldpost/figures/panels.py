"""What the figure of a result shows: its panels in the image's units, and the part that is magnified."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from coldpost.errors import ImageError, SettingsError
from coldpost.figures.scales import Greys, map_limit, thinned
from coldpost.images.display import Display
from coldpost.images.image import Array, Region

_INSET_SIDES = 16, 128  # pixels; the noise of a larger part would be too fine to see
_SEARCHED = 256  # pixels a side


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    stored: Array
    display: Display
    """Its slope and intercept bring `stored` to the units of the colour bar."""
    low: float
    high: float
    brightness: Array | None = None
    """The grey levels at even steps from `low` to `high`. Without them, the panel is in colour."""
    is_picture: bool = True
    """A sinogram is none: it has no lengths, and no place that an inset could show."""

    @classmethod
    def grey(cls, title: str, stored: Array, display: Display, greys: Greys, is_picture: bool = True) -> "Panel":
        return cls(title, stored, display, greys.low, greys.high, greys.brightness, is_picture)

    @classmethod
    def residual(cls, title: str, stored: Array, display: Display, is_picture: bool = True) -> "Panel":
        limit = abs(display.slope) * map_limit([stored[stored != 0]], signed=True)
        greys = Greys.linear(-limit, limit, display.inverted)
        return cls.grey(title, stored, replace(display, intercept=0.0), greys, is_picture)

    @classmethod
    def error(cls, title: str, stored: Array, display: Display) -> "Panel":
        """A panel for an error map. Its scale reaches toward the top, as a reader looks for a small hole's error."""
        scale, known = abs(display.slope), thinned(stored[stored > 0])
        usual = map_limit([known])
        high = float(np.clip(np.quantile(known, 0.998), usual, 2 * usual)) if known.size else usual
        return cls(title, stored, replace(display, slope=scale, intercept=0.0), 0, scale * high)

    def values(self, part: Region, stride: int = 1) -> Array:
        return self.display.slope * self.stored[part.slices][::stride, ::stride].astype(float) + self.display.intercept


class Plate(NamedTuple):
    panels: tuple[Panel, ...]
    """The panels, of which the pictures lie on one grid. The last is a picture."""
    inset: Region | None


def greys_of(picture: Array, display: Display, window: Any = None) -> Greys:
    """The grey scale for the stored values `picture`. A user's `window` is (low, high) in the image's units."""
    if window is None:
        known = picture[np.isfinite(picture)]
        low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
        return Greys.suiting(display, known, (low, high if high > low else low + max(1, abs(low))))
    try:
        low, high = map(float, window)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise SettingsError("A window is a lowest and a highest value in the image's units, such as (-160, 240).")
    return Greys.linear(low, high, display.inverted)


def inset_of(given: Any, estimate: Panel) -> Region | None:
    """What a user gave: a region, False for none, or True for the square that is fullest of detail."""
    if given is None or isinstance(given, bool):
        return _most_detailed(estimate) if given else None
    region, (rows, columns) = Region.of(given), estimate.stored.shape
    if min(region) < 0 or not (0 < region.height <= rows - region.top and 0 < region.width <= columns - region.left):
        raise ImageError(f"The inset does not lie inside the result of {rows}x{columns} pixels.")
    return region


def _most_detailed(panel: Panel) -> Region:
    """The most detailed part within the window and near the middle, away from labels and the table."""
    shape = np.array(panel.stored.shape)
    side, stride = int(np.clip(shape.min() // 6, *_INSET_SIDES)), math.ceil(shape.max() / _SEARCHED)
    values = np.nan_to_num(panel.values(Region(0, 0, *shape), stride), nan=panel.low).clip(panel.low, panel.high)
    slopes = ndimage.gaussian_gradient_magnitude(values, 1) / (panel.high - panel.low)
    detail = ndimage.uniform_filter(np.sqrt(slopes), math.ceil(side / stride))  # much of it outweighs one hard edge
    down, across = (np.hanning(size + 2)[1:-1] for size in detail.shape)
    middle = stride * np.array(np.unravel_index(np.argmax(detail * np.outer(down, across)), detail.shape))
    return Region.of([*np.clip(middle - side // 2, 0, shape - side), side, side])
