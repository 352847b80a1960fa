"""Fan-beam CT with a flat detector."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy import ndimage

from coldpost.deferred import torch
from coldpost.errors import SettingsError
from coldpost.images.image import Array, Image, as_array
from coldpost.images.spacing import Spacing
from coldpost.notices import Notice
from coldpost.operators import sinograms
from coldpost.operators.axis import ORDER, RotationAxis, inconsistency, likely_axis
from coldpost.operators.base import Words
from coldpost.operators.detector import whole
from coldpost.operators.projection import ray_projector
from coldpost.operators.radon import Radon
from coldpost.operators.repairs import Corrected
from coldpost.operators.solver.least_squares import Map
from coldpost.settings import LENGTH

_MOST_VIEWS, _MOST_BINS = 90, 64  # that the geometry is judged on
_MOST_INCONSISTENCY = 0.003
_BELOW = -1


@dataclass(frozen=True)
class FanBeam(Radon):
    """Line integrals, (views, bins), from a point source. It becomes `Radon` as the source recedes.

    The result has bins × bins pixels, each of pitch × source_to_axis / source_to_detector.

    Args:
        angles: (views,), in degrees.
        source_to_axis: In millimetres, like the next two.
        source_to_detector: At least as far.
        pitch: The width of a bin.
        centre: The bin that the axis falls on. By default it is found in the data.
        sense: 1 if at 0° the source is above the picture, and −1 if below. The one stands for the other with the
            rotation reversed and the picture mirrored. By default the data decide, or else it is −1.
        mend: As in `Radon`.
        skip: As in `Radon`.

    Example:
        >>> fan = FanBeam(range(0, 360, 8), source_to_axis=110, source_to_detector=300, pitch=0.35)
        >>> result = coldpost.restore(sinogram, fan)
    """

    source_to_axis: float = 1.0
    source_to_detector: float = 1.0
    pitch: float = 1.0
    sense: int | None = None

    def __init__(
        self,
        angles: ArrayLike,
        source_to_axis: ArrayLike,
        source_to_detector: ArrayLike,
        pitch: ArrayLike,
        centre: ArrayLike | None = None,
        sense: int | None = None,
        mend: bool = True,
        margin: int = 0,
        skip: Iterable[str] = (),
    ) -> None:
        super().__init__(angles, centre, mend, margin, skip)
        lengths = {"source_to_axis": source_to_axis, "source_to_detector": source_to_detector, "pitch": pitch}
        for name, length in lengths.items():
            object.__setattr__(self, name, LENGTH.check(name, as_array(length, name).squeeze()[()]))
        if self.source_to_detector < self.source_to_axis:
            raise SettingsError("source_to_detector must be at least source_to_axis: both count from the source.")
        if sense not in (None, 1, -1):
            raise SettingsError(f"sense must be 1 or -1, not {sense!r}.")
        object.__setattr__(self, "sense", sense)

    @property
    def pixel(self) -> float:
        """The side of one of the result's, in millimetres."""
        return self.pitch * self.source_to_axis / self.source_to_detector

    def _rays(self, degrees: Array, places: Array, sense: int) -> tuple[Array, Array]:
        """θ and the offset in pixels of the rays to `places`, which are in bins from the axis."""
        distance = self.source_to_detector / self.pitch
        fan = np.arctan(places / distance)
        return np.radians(degrees)[:, None] + sense * fan, distance * np.sin(fan)

    def _projector(self, bins: int, degrees: Array, device: torch.device) -> Map:
        return ray_projector(
            bins, *self._rays(degrees, np.arange(bins) - self.axis(bins), self.sense or _BELOW), device
        )

    def _with_opposites(self, sinogram: Array) -> Array:
        return sinogram

    def _inconsistency(self, views: Array) -> Callable[[float, int], float]:
        """The share of the views that no object explains, as a function of the centre and the sense."""
        bins, rows = views.shape[1], np.flatnonzero(np.isfinite(views).mean(1) > 0.5)
        rows, places = rows[:: 1 + len(rows) // _MOST_VIEWS], np.arange(0, bins, 1 + bins // _MOST_BINS)
        blurred = ndimage.gaussian_filter1d(whole(views[rows]), 1.1 * bins / ORDER, mode="nearest")[:, places]

        def judged(centre: float, sense: int) -> float:
            radians, offsets = self._rays(np.array(self.angles)[rows], places - centre, sense)
            return inconsistency(blurred, radians, offsets / (0.65 * bins))

        return judged

    def _located(self, mended: Corrected) -> tuple[Self, Corrected]:
        views, notices = mended
        bins, judged = views.shape[1], self._inconsistency(views)

        def best(sense: int) -> tuple[float, float, int]:
            if self.centre is not None:
                return judged(self.centre, sense), self.centre, sense
            bounds, options = (0.35 * bins, 0.65 * bins), {"xatol": 0.02}
            found = scipy.optimize.minimize_scalar(judged, bounds=bounds, args=(sense,), options=options)
            return found.fun, found.x, sense

        fits = sorted(map(best, (self.sense,) if self.sense else (_BELOW, -_BELOW)))
        is_told = self.wedge[1] < 20 and fits[0][0] < 0.8 * fits[-1][0]
        least, centre, sense = fits[0] if is_told else min(fits, key=lambda fit: fit[2])
        if self.centre is None:
            # How far the axis must move to add a tenth to what no object explains.
            error = np.sqrt(0.1 * least / max(judged(centre + 1, sense) - least, 1e-30))
            centre, notice = likely_axis(RotationAxis(float(centre), float(error) / 2), bins)
            notices += (notice,)
        if self.sense is None:
            place = f"{'below' if sense == _BELOW else 'above'} the picture at 0°."
            notices += (
                Notice("sense-found", f"The data put the source {place}")
                if is_told
                else Notice("sense-assumed", f"The data do not tell the sense, so the source was taken to be {place}"),
            )
        return self._with(centre=centre, sense=sense), Corrected(views, notices)

    def diagnose(self, data: Image) -> tuple[Notice, ...]:
        air, centre = sinograms.air_of(data.pixels), self.axis(data.pixels.shape[1])
        if air is None or air.is_near.mean() < 0.9:
            said = "The sinogram is not zero at its ends, so the object may be wider than the fan and the result wrong."
            return (Notice("truncated", said),)
        if self._inconsistency(data.pixels)(centre, self.sense or _BELOW) > _MOST_INCONSISTENCY:
            said = "No object gives these views in this geometry. Check the angles, the distances and the centre."
            return (Notice("geometry-disagrees", said),)
        return ()

    def _projected(self, values: Array) -> Array:
        return self(torch.tensor(values)).numpy()

    def canvas(self, data: Image, pixels: Array) -> Image:
        return replace(super().canvas(data, pixels), resolution=Spacing(self.pixel, self.pixel, "mm", "").resolution)

    @property
    def words(self) -> Words:
        words, fan = super().words, f"in a fan from {self.source_to_axis:g} mm, with pixels of {self.pixel:.3g} mm"
        return words._replace(facts=f"{words.facts}, {fan}")
