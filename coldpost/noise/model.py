"""What an image's noise is like, and noise drawn to order."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from coldpost.caching import cached_property
from coldpost.images.image import Array, Image, Region
from coldpost.noise.filters import local_mean, stretched
from coldpost.noise.spectrum import blurred_spectrum, coloured_noise
from coldpost.noise.usable import measured
from coldpost.notices import Notice
from coldpost.settings import ADDED_NOISE

_MOST_GAINS = 48  # cells a side
_AIR = -500  # HU; anything lower

Grid = tuple[tuple[float, ...], ...]


def as_grid(values: Array) -> Grid:
    """A small 2-D array in a form that compares, hashes and is stored as text."""
    return tuple(tuple(float(f"{value:.4g}") for value in row) for row in values)


def three_digits(level: float) -> str:
    """Such as 2560, where the format ".3g" gives 2.56e+03."""
    return f"{float(f'{level:.3g}'):g}"


@dataclass(frozen=True)
class Noise:
    """y = x + curve(x) · gain(position) · n + row and column offsets, in stored values.

    n has variance 1 and the spectrum `power`. The curve's square is piecewise linear: one knot is
    constant noise, two are Poisson-Gaussian noise, and more follow speckle or a device's tone
    curve. Beyond the outer knots it stays as it is there.
    """

    levels: tuple[float, ...]
    deviations: tuple[float, ...]
    """The curve at each of `levels`."""
    correlation: float = 0.0
    """Between neighbouring pixels."""
    floor: float | None = None
    """The value at which the image was clipped from below, if it was."""
    ceiling: float | None = None
    spectrum: Grid | None = field(default=None, repr=False)
    """As measured. Without one, the noise is white noise under the Gaussian filter that gives `correlation`."""
    gains: Grid | None = field(default=None, repr=False)
    """At the centres of equal cells that cover the image. Without them, 1."""
    stripes: tuple[float, float] = (0.0, 0.0)
    """The standard deviation of an offset that each row has, and of one that each column has."""
    doubts: tuple[Notice, ...] = ()
    """Why this model may be wrong, as sentences for the user."""
    unexplained: float = 0.0
    """The standard deviation of further noise that the image may hold if those doubts are right."""

    @cached_property
    def power(self) -> Array:
        """The spectrum, on the grid of `noise.spectrum`."""
        return blurred_spectrum(self.correlation) if self.spectrum is None else np.array(self.spectrum)

    def deviation(self, clean: Array) -> Array:
        """The curve alone, for values of any shape."""
        return np.sqrt(np.interp(clean, self.levels, np.square(self.deviations)))

    def deviation_map(self, clean: Array) -> Array:
        """The standard deviation without the stripes, float32, at each pixel of the image `clean`."""
        curve = np.empty(clean.shape, np.float32)
        for rows, values in zip(np.array_split(curve, 16), np.array_split(clean, 16), strict=True):
            rows[:] = self.deviation(values)  # in parts, as interpolation works in float64
        return curve if self.gains is None else curve * stretched(np.array(self.gains), clean.shape)

    def total_map(self, clean: Array) -> Array:
        """The same with the stripes."""
        return np.hypot(self.deviation_map(clean), np.float32(np.hypot(*self.stripes)))

    def typical(self, image: Image) -> float:
        """The root-mean-square deviation over the picture, in stored values.

        CT noise is by custom quoted at the centre, so there it is over the body in the middle half of each side.
        """
        deviations, central = self._sampled(image)
        return float(np.sqrt(np.mean(np.square(deviations[central], dtype=float))))

    def _sampled(self, image: Image) -> tuple[Array, Array]:
        """The deviation at a sample of the measured pixels, and which of those are typical."""
        sample = (slice(None, None, max(1, min(image.pixels.shape) // 256)),) * 2
        pixels, where = image.pixels[sample], measured(image)[sample]
        if not where.any():
            return np.array(self.deviations), np.ones(len(self.deviations), bool)
        central = np.zeros_like(where)
        central[tuple(slice(side // 4, -(side // 4)) for side in where.shape)] = image.units == "HU"
        central &= where & (image.slope * pixels + image.intercept > _AIR)
        if len(self.levels) > 1:  # one pixel says little of its brightness where counts are few
            pixels = local_mean(pixels, where, 1.5)
        return self.total_map(pixels)[where], (central if central.mean() > 0.02 else where)[where]

    def scaled(self, factor: float) -> "Noise":
        rows, columns = self.stripes
        deviations = tuple(float(factor * deviation) for deviation in self.deviations)
        return replace(self, deviations=deviations, stripes=(factor * rows, factor * columns))

    def cropped(self, region: Region, shape: tuple[int, ...]) -> "Noise":
        """The noise of `region` in an image of `shape`."""
        if self.gains is None:
            return self
        gains = stretched(np.array(self.gains), shape)[region.slices]
        return replace(self, gains=as_grid(stretched(gains, np.minimum(gains.shape, _MOST_GAINS).tolist())))

    def draw(self, clean: Array, rng: np.random.Generator) -> Array:
        """One realisation for the image `clean`, before any clipping."""
        rows, columns = (rng.normal(0, *axis) for axis in zip(self.stripes, clean.shape, strict=True))
        return coloured_noise(self.power, clean.shape, rng) * self.deviation_map(clean) + rows[:, None] + columns

    def summary(self, image: Image) -> dict[str, Any]:
        """For a JSON file: all but the two grids."""
        names = ("levels", "deviations", "correlation", "floor", "ceiling", "stripes")
        gains = 1.0 if self.gains is None else self.gains
        return {
            "typical": self.typical(image),
            **{name: getattr(self, name) for name in names},
            "gain_range": (float(np.min(gains)), float(np.max(gains))),
        }

    def describe(self, image: Image) -> str:
        """In words, and in the image's units."""

        def amount(deviation: float) -> str:
            return three_digits(deviation * abs(image.slope))

        varying = {"brightness": len(self.levels) > 1, "position": self.gains is not None}
        causes = " and ".join(cause for cause, holds in varying.items() if holds)
        traits = {
            f"correlation {self.correlation:.2f}": abs(self.correlation) >= 0.03,
            "uncorrelated": abs(self.correlation) < 0.03,
            f"row offsets of {amount(self.stripes[0])}": self.stripes[0] > 0,
            f"column offsets of {amount(self.stripes[1])}": self.stripes[1] > 0,
            "clipped": self.floor is not None or self.ceiling is not None,
        }
        level = f"{amount(self.typical(image))} {image.units}".strip()
        if causes:
            low, high = np.quantile(self._sampled(image)[0], [0.01, 0.99])
            level += f" ({amount(low)} to {amount(high)} with {causes})"
        return ", ".join([level, *(trait for trait, holds in traits.items() if holds)])


def add_noise(clean: Image, deviation: float, seed: int = 1) -> Image:
    """The paper's noise: Gaussian, with `deviation` as a share of the range, then clipped."""
    deviation = ADDED_NOISE.check("add_noise", deviation)
    noise = np.random.default_rng(seed).normal(0, deviation * clean.span, clean.pixels.shape)
    pixels = (clean.pixels + noise).clip(*clean.limits)
    if clean.padding is not None:
        pixels[clean.padding] = clean.pixels[clean.padding]
    return replace(clean, pixels=pixels.astype(np.result_type(clean.pixels, np.float32)), added_noise=deviation)
