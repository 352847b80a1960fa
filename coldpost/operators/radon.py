"""Parallel-beam CT."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import skimage
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from coldpost.deferred import torch
from coldpost.errors import ImageError, SettingsError, TransposedError
from coldpost.images.image import Array, Image, as_array, from_samples, not_blank
from coldpost.images.spacing import spacing_of
from coldpost.noise.filters import filled
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise
from coldpost.noise.white_floor import hinted, noise_of_sinogram
from coldpost.notices import Notice
from coldpost.operators import sinograms
from coldpost.operators.axis import likely_axis, opposite_pairs
from coldpost.operators.base import HELD_OUT, Operator, Shape, Words, kind_of, sides
from coldpost.operators.hardening import hardening
from coldpost.operators.projection import field_of_view, filtered_back_projection, projector
from coldpost.operators.repairs import REPAIRS, Corrected, corrected
from coldpost.operators.solver.inversion import Bias, Inversion
from coldpost.operators.solver.least_squares import Map
from coldpost.settings import ADDED_NOISE, AXIS

_MOST_RAYS = 2048**2  # the projector keeps some 220 bytes for each
_MOST_SCANNED = 10**9  # views times pixels: some 20 s, which cannot be stopped
_LEAST_WEDGE = 10  # degrees
_AIR = -1000  # HU


class _ScanInversion(Inversion):
    operator: Radon

    @property
    def shown(self) -> Image:
        """A sinogram's tags hold the units of its slice, of which its values are sums."""
        units = self.image.units
        return replace(self.image, intercept=0.0, units=units and f"{units} × px", inverted=False)

    @property
    def floor(self) -> float:
        """Attenuation is not negative, which fills in part of a missing wedge. Data can show that theirs is."""
        smooth = ndimage.uniform_filter1d(self.data.values, 9)
        return 0.0 if self.operator.wedge[1] >= _LEAST_WEDGE and smooth.min() > -0.1 * smooth.max() else -np.inf

    def bias(self, estimate: Array) -> Bias | None:
        if self.noise.doubts:  # a wrong geometry would pass for it
            return None
        forward = self.operator.on(self.shape, torch.device("cpu"))
        return hardening(self.data.values, self.data.valid, estimate, forward, self.operator.classical)

    def unseen(self, estimate: Array) -> tuple[Array, Array] | None:
        """Attenuation is not negative, so what a missing wedge can hide is in proportion to the local level."""
        (middle, width), side = self.operator.wedge, len(estimate)
        if width < _LEAST_WEDGE:
            return None
        down, across = fft.fftfreq(2 * side)[:, None], fft.rfftfreq(2 * side)
        is_missing = abs((np.degrees(np.arctan2(-down, across)) - middle + 90) % 180 - 90) < width / 2
        gain = is_missing * -np.expm1(-((np.hypot(down, across) * side / 2) ** 2))  # the support settles the coarsest
        drawn = fft.irfft2(fft.rfft2(estimate, (2 * side, 2 * side)) * gain)[:side, :side]
        level = (width / 180) ** 2 * ndimage.gaussian_filter(abs(estimate), side / 24)
        return level**2, ndimage.gaussian_filter(drawn**2, 1.5)


@dataclass(frozen=True)
class Radon(Operator):
    """Parallel-beam line integrals, (views, bins), as `skimage.transform.radon(image, angles).T`.

    The result has bins × bins pixels about the axis, and is zero outside their circle.

    Args:
        angles: (views,), in degrees, in any order and over any range.
        centre: The bin that the axis falls on. By default it is found in the data, and bins // 2 in a simulation.
        mend: Whether to mend a measured sinogram: its logarithm, sign, air level and detector faults.
        skip: The names of single repairs to leave out, such as ["rings"]. `result.notices` names those that were made.

    Example:
        >>> result = coldpost.restore(sinogram, Radon(range(0, 180, 4)))
    """

    angles: tuple[float, ...] = field(repr=False)
    centre: float | None = None
    mend: bool = True
    margin: int = 0
    """How many unmeasured bins were put before the detector's first, to widen it. `centre` does not count them."""
    skip: tuple[str, ...] = field(default=(), metadata={"sparse": True})  # a scan keeps the identity that it had

    inversion_type = _ScanInversion

    def __init__(
        self,
        angles: ArrayLike,
        centre: ArrayLike | None = None,
        mend: bool = True,
        margin: int = 0,
        skip: Iterable[str] = (),
    ) -> None:
        degrees = as_array(angles, "list of angles")
        if degrees.ndim != 1 or degrees.dtype.kind not in "uif" or not np.isfinite(degrees).all():
            raise SettingsError(f"The angles must be a list of finite numbers, in degrees, not {kind_of(degrees)}.")
        if np.unique(degrees % 180).size < 2:
            raise SettingsError("The angles must hold at least two different directions.")
        if np.ptp(degrees) < 6.5:
            raise SettingsError(f"The angles span only {np.ptp(degrees):.3g}. Give them in degrees, not radians.")
        axis = None if centre is None else AXIS.check("centre", as_array(centre, "centre").squeeze()[()])
        vars(self).update(angles=tuple(degrees.astype(float).tolist()), centre=axis, mend=bool(mend), margin=margin)
        names = {skip} if isinstance(skip, str) or not isinstance(skip, Iterable) else set(map(str, skip))
        if unknown := names - REPAIRS.keys():
            raise SettingsError(f"There is no repair {min(unknown)!r}; the repairs are {', '.join(REPAIRS)}.")
        vars(self).update(skip=tuple(name for name in REPAIRS if name in names))

    def _with(self, **changes: object) -> Self:
        """Unlike `dataclasses.replace`, it asks nothing of a subclass's constructor."""
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def axis(self, bins: int) -> float:
        if self.centre is not None and self.centre > bins - 1:
            raise ImageError(f"The centre, {self.centre:g}, lies outside the sinogram's {bins} bins.")
        return bins // 2 if self.centre is None else self.centre + self.margin

    @property
    def wedge(self) -> tuple[float, float]:
        """The middle of the widest gap between the views, and how much wider it is than usual, in degrees."""
        directions = np.unique(np.round(self.angles, 6) % 180)
        gaps = np.diff(directions, append=directions[0] + 180)
        return directions[gaps.argmax()] + gaps.max() / 2, float(gaps.max() - np.quantile(gaps, 0.5, method="lower"))

    def image_shape(self, data: Shape) -> Shape:
        (views, bins), angles = data, len(self.angles)
        if views != angles == bins:
            raise TransposedError(f"it has {views} rows and {bins} columns, and there are {angles} angles")
        if views != angles:
            raise ImageError(f"The sinogram has {views} views (rows), which does not match its {angles} angles.")
        if views * bins > _MOST_RAYS:
            raise ImageError(
                f"The sinogram has {views}x{bins} values, over the limit of {_MOST_RAYS / 1e6:.1f} million. "
                "Use fewer views, or average neighbouring bins."
            )
        self.axis(bins)
        return bins, bins

    def on(self, shape: Shape, device: torch.device) -> Map:
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ImageError(f"{type(self).__name__} takes a square image, not one of {sides(shape)} pixels.")
        return self._projector(shape[0], np.array(self.angles), device)

    def classical(self, data: Array, known: Array) -> Array:
        sinogram, views = self._with_opposites(np.where(known, data, np.nan)), known.any(1)
        whole = filled(np.nan_to_num(sinogram[views]), np.isfinite(sinogram[views])).astype(np.float32)
        degrees = np.array(self.angles)[views]
        return filtered_back_projection(whole, degrees, self._projector(data.shape[1], degrees, torch.device("cpu")))

    def _projector(self, bins: int, degrees: Array, device: torch.device) -> Map:
        return projector(bins, degrees, self.axis(bins), device)

    def _with_opposites(self, sinogram: Array) -> Array:
        """What one view lacks, its opposite may hold in mirror image."""
        (views, opposites), bins = opposite_pairs(np.array(self.angles)).T, np.arange(sinogram.shape[1])
        mirrored = sinogram[opposites][:, np.rint(2 * self.axis(len(bins)) - bins).astype(int).clip(0, bins[-1])]
        sinogram[views] = np.where(np.isfinite(sinogram[views]), sinogram[views], mirrored)
        return sinogram

    def support(self, shape: Shape) -> Array:
        return field_of_view(shape[0])

    def as_data(self, data: Image | ArrayLike) -> Image:
        """One row of a stack of projections, (views, 1, bins), is a sinogram too."""
        return super().as_data(data if isinstance(data, Image) else as_array(data, "sinogram").squeeze())

    def prepared(self, data: Image) -> tuple[Self, Image]:
        """The operator with its axis found, and the data as mended line integrals."""
        sinograms.check_orientation(super().prepared(data)[1].pixels)
        if data.added_noise is not None:
            return self, data  # a simulation is exactly what its operator says
        if self.margin and np.isnan(data.pixels[:, : self.margin]).all():
            return self, data  # it has been widened already
        operator = self._with(margin=0)
        if self.mend:  # the axis tells the object's stripes from the detector's, which disturb the search for it
            rough = operator._located(corrected(data.pixels, self.centre, self.skip))[0]
            mended = corrected(data.pixels, rough.centre, self.skip)
        else:
            mended = Corrected(np.where(np.isfinite(data.pixels), data.pixels, np.nan), ())
        operator, (views, notices) = operator._located(mended)
        known = from_samples(views.astype(np.result_type(data.pixels, np.float32)), data.name, data.format)
        changes: dict[str, Any] = {name: getattr(known, name) for name in ("pixels", "padding", "limits")}
        return operator, not_blank(replace(data, notices=(*data.notices, *notices), **changes))

    def _located(self, mended: Corrected) -> tuple[Self, Corrected]:
        (views, notices), degrees = mended, np.array(self.angles)
        centre, bins, before = self.centre, views.shape[1], 0
        if centre is None:
            centre, notice = likely_axis(sinograms.find_axis(views, degrees), bins)
            notices += (notice,)
        if abs(2 * centre - bins) > bins / 4 and len(opposite_pairs(degrees)) > len(degrees) / 2:
            half = max(round(centre), bins - round(centre))
            before = half - round(centre)
            views = np.pad(views, [(0, 0), (before, 2 * half - bins - before)], constant_values=np.nan)
            said = f"A full turn about an axis so far aside covers {2 * half} bins, and so does the result."
            notices += (Notice("widened", said),)
        return self._with(centre=centre, margin=before), Corrected(views, notices)

    def simulate(self, clean: Image, deviation: float) -> tuple[Image, Image]:
        """The slice is centred in a square, with air at zero and outside the circle."""
        deviation = ADDED_NOISE.check("add_noise", deviation)
        air = (_AIR - clean.intercept) / clean.slope if clean.units == "HU" else clean.limits[0]
        values = np.maximum(clean.pixels.astype(np.float32) - np.float32(air), 0)
        if clean.padding is not None:
            values[clean.padding] = 0
        side = max(values.shape)
        if len(self.angles) * side**2 > _MOST_SCANNED:
            raise ImageError(
                f"At {side} px, a simulated scan has at most {_MOST_SCANNED // side**2} views. "
                "Choose fewer angles, or a smaller working size."
            )
        values = np.pad(values, [((side - each) // 2, (side - each + 1) // 2) for each in values.shape])
        values *= self.support(values.shape)
        sinogram = self._projected(values)
        sinogram += np.random.default_rng(1).normal(0, deviation * sinogram.max(), sinogram.shape)
        shared: dict[str, Any] = {
            "slope": clean.slope,
            "intercept": clean.intercept + clean.slope * air,
            "units": clean.units,
            "inverted": clean.inverted,
            "resolution": spacing_of(clean).resolution,
        }
        data = from_samples(sinogram.astype(np.float32), clean.name, "tiff", added_noise=deviation, **shared)
        return not_blank(data), from_samples(values, clean.name, "tiff", window=clean.window, **shared)

    def _projected(self, values: Array) -> Array:
        """Project with scikit-image, as data from the very projector that reconstructs would flatter the result."""
        sinogram = skimage.transform.radon(values, self.angles, preserve_range=True).T
        return ndimage.shift(sinogram, (0, self.axis(len(values)) - len(values) // 2))

    def noise_of(self, data: Image, hints: Hints) -> Noise:
        return hinted(noise_of_sinogram, data, hints)

    def diagnose(self, data: Image) -> tuple[Notice, ...]:
        return sinograms.doubts(data.pixels, np.array(self.angles), self.axis(data.pixels.shape[1]))

    def canvas(self, data: Image, pixels: Array) -> Image:
        """The result's pixels are as large as the bins."""
        spacing = spacing_of(data)
        return replace(super().canvas(data, pixels), resolution=spacing._replace(down=spacing.across).resolution)

    def held_out(self, known: Array, rng: np.random.Generator) -> Array:
        """Whole views, evenly spread, as a view's neighbouring bins would give each other away."""
        views = np.array([view for view in np.argsort(np.mod(self.angles, 180)) if known[view].any()])
        chosen = views[rng.integers(min(HELD_OUT, len(views))) :: HELD_OUT]
        return known & np.isin(np.arange(len(known)), chosen)[:, None]

    @property
    def words(self) -> Words:
        views = f"{len(self.angles)} views from {min(self.angles):g}° to {max(self.angles):g}°"
        facts = views if self.centre is None else f"{views}, with the axis at bin {self.centre:g}"
        caution = f"It was reconstructed from {len(self.angles)} views: what they did not measure was filled in."
        return Words("CT reconstruction", "FBP", facts, caution)
