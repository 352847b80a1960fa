"""An image as a recipe needs it: its data, its noise, and which pixels count."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from coldpost.caching import cached_property
from coldpost.images.image import Array, Image
from coldpost.noise.filters import local_mean
from coldpost.noise.model import Noise
from coldpost.noise.saturation import saturation_error
from coldpost.noise.screening import screen
from coldpost.noise.stripes import without_stripes


@dataclass(frozen=True, eq=False)
class Measurement:
    """Its arrays, and those that its methods take and give, are (rows, columns) and float32.

    They are in working units, (stored value − `origin`) / `unit`, in which the noise is typically 1.
    """

    image: Image
    noise: Noise
    origin: float
    unit: float
    values: Array
    """Without the rows' and columns' offsets, and filled in from around where they do not count."""
    valid: Array
    defects: Array
    stripe_error: float
    """The standard deviation of what remains of those offsets."""

    @classmethod
    def of(cls, image: Image, noise: Noise) -> "Measurement":
        values, origin, valid, defects = screen(image)
        values, stripe_error = without_stripes(values, valid, noise.stripes)
        unit = noise.typical(image)
        return cls(image, noise, origin, unit, values / np.float32(unit), valid, defects, stripe_error / unit)

    def working(self, stored: float) -> float:
        return (stored - self.origin) / self.unit

    def stored(self, working: Array) -> Array:
        """In the image's precision, or float32 if that is more."""
        stored = np.multiply(working, self.unit, dtype=np.result_type(self.image.pixels, np.float32))
        stored += self.origin
        return stored

    def deviation(self, clean: Array) -> Array:
        """The noise's standard deviation in `values`, if `clean` is the image behind them."""
        return np.maximum(self.noise.deviation_map(self.stored(clean)) / np.float32(self.unit), 1e-3)

    def blurred(self) -> Array:
        """A first idea of the clean image, good enough to read the noise's level from.

        Where the level rises steeply with the brightness, as under a count a pixel, that takes more pixels.
        """
        around = self.origin + self.unit * (self.values[::4, ::4].mean(dtype=float) + np.array([-0.25, 0.25]))
        slope = 2 * np.ptp(np.interp(around, self.noise.levels, self.noise.deviations)) / self.unit
        return local_mean(self.values, self.valid, max(2, 4.5 * slope))

    @cached_property
    def clipped(self) -> Array:
        """int8: −1 where a pixel was clipped from below, 1 from above, and 0 elsewhere."""
        sides = np.zeros(self.values.shape, np.int8)
        for end, side in (self.noise.floor, -1), (self.noise.ceiling, 1):
            if end is not None:
                sides[self.valid & (self.image.pixels == end)] = side
        return sides

    @property
    def is_complete(self) -> bool:
        """Whether every value is valid and none is clipped."""
        return bool(self.valid.all() and not self.clipped.any())

    @property
    def may_miss_noise(self) -> bool:
        """Whether the noise that was found is only a low guess, under half of what there may be."""
        return self.noise.unexplained > 2 * self.unit

    @cached_property
    def smeared(self) -> Array:
        """True where defects, which were shrunk with the image, add more than the noise: at most half of the pixels."""
        if (smear := self.image.smear) is None:
            return np.zeros_like(self.valid)
        return self.valid & (abs(smear) > np.median(abs(smear[self.valid])) + self.unit)

    @cached_property
    def saturation_error(self) -> Array:
        """How far beyond its limit the truth may lie in a saturated area, and 0 elsewhere."""
        plateaus, padding = ~(self.valid | self.defects), self.image.padding
        plateaus = plateaus if padding is None else plateaus & ~padding
        return saturation_error(self.image.pixels, plateaus, self.valid) / np.float32(self.unit)

    def completed(self, clean: Array) -> Array:
        """`values`, with what was clipped or does not count replaced by its expectation given `clean`."""
        values, where = np.where(self.valid, self.values, clean), self.clipped != 0
        if where.any():
            side, deviation = self.clipped[where], self.deviation(clean)[where]
            distance = np.maximum(side * (values[where] - clean[where]) / deviation, 0)
            mills_ratio = np.sqrt(2 / np.pi) / special.erfcx(distance / np.sqrt(2))
            values[where] += side * deviation * (mills_ratio - distance)
        return values

    def least_error(self, estimate: Array) -> Array:
        """How far `estimate` must locally be from the clean image, to leave a residual of the size that it does.

        With r the residual's size and s the noise's, it is √(r² − s²) if detail was removed, and s − r if
        noise was kept. A margin allows for chance and for what any fit takes of the noise.
        """
        deviation, where = self.deviation(estimate), self.valid & (self.clipped == 0)
        squared = local_mean(((self.values - estimate) / deviation) ** 2, where, 6)
        return deviation * np.maximum(np.sqrt(np.maximum(squared - 1.15, 0)), 0.9 - np.sqrt(squared))

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The range that was measured. No estimate leaves it, so that counts stay positive."""
        pixels = self.image.pixels if self.image.smear is None else self.image.pixels - self.image.smear
        pixels = pixels[self.valid] if self.valid.any() else np.array([self.origin])
        return self.working(float(pixels.min())), self.working(float(pixels.max()))
