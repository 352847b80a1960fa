"""The lesion test: how much of a disc that is planted in an image survives its denoising."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from coldpost.errors import ImageError, SettingsError
from coldpost.evaluation.others import Function, applied
from coldpost.fitting.learnt_prior import LearntPrior
from coldpost.fitting.posterior import Posterior
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.fitting.runner import Fit, Runner
from coldpost.images.image import Array, Image, Region
from coldpost.images.spacing import Spacing
from coldpost.networks.priors import LEARNT
from coldpost.notices import Notice

_RING = 2, 5  # pixels outside the disc, between which its background lies
_MOST_CHANCE = 0.01  # of the disc's contrast
_SUBPIXELS = (np.arange(8) - 3.5) / 8


class Lesion(NamedTuple):
    """A disc about a pixel. Its diameter is in the spacing's unit, and its contrast in the image's."""

    row: float
    column: float
    diameter: float
    contrast: float

    @classmethod
    def of(cls, numbers: Any) -> "Lesion":
        try:
            lesion = cls(*map(float, numbers))
        except (TypeError, ValueError) as error:
            raise ImageError("A lesion is four numbers: its row, column, diameter and contrast.") from error
        if not (np.isfinite(lesion).all() and lesion.diameter > 0 and lesion.contrast):
            raise ImageError("A lesion needs a diameter above 0, and a contrast other than 0.")
        return lesion


@dataclass(frozen=True)
class Survival:
    """A contrast is the mean over the disc less the mean over a ring around it."""

    lesion: Lesion
    kept: float
    """The contrast that the disc adds to the result, as a share of what it adds to the input."""
    box: Region
    """The disc and its surroundings."""
    before: Array
    """The input around the lesion, with the disc planted, in stored values."""
    after: Array
    warnings: tuple[Notice, ...] = ()


def repeated(result: Result, image: Image, prior: LearntPrior | None = None) -> Fit:
    """What made `result`, for `image`: its fit, or for a slice of a series a prediction with the series' posterior."""
    if result.progress.fraction < 1:
        raise SettingsError("The lesion test repeats a whole fit, so it needs a run that has finished.")
    if not (result.prior and result.prior.name == LEARNT):
        prior = None
    elif prior is None or prior.digest != result.prior.digest:
        raise SettingsError("The lesion test needs the learnt prior that made this result; give it as prior.")
    if prior and result.noisy is not None:  # which is rid of any fixed pattern
        image = replace(image, pixels=result.noisy)
    posterior = Posterior.of(result) if result.is_predicted else None
    neighbours = {}
    for each in result.neighbours:
        if each.noisy is None:
            raise SettingsError("The lesion test needs this slice's neighbours, which are not all denoised yet.")
        other = replace(image, pixels=each.noisy, slope=each.slope, intercept=each.intercept, smear=None)
        neighbours[each.offset] = Problem(other, each.noise, prior=prior)
    return Fit.applying(posterior, Problem(image, result.noise, neighbours=neighbours, prior=prior), result.settings)


def lesion_test(fit: Fit, strength: float, lesion: Lesion, spacing: Spacing, runner: Runner) -> Survival:
    """Denoise with and without the disc. The noise and the seed are the same, so the difference is the disc's."""
    problem = fit.problem
    disc = _Planted(problem, lesion, spacing)
    futures = [
        runner.submit(replace(fit, problem=replace(problem, image=replace(problem.image, pixels=pixels))))
        for pixels in (disc.without, disc.within)
    ]
    return disc.survival(*(future.result().blended(strength).mean for future in futures))


def function_lesion_test(
    function: Function, earlier: Array, problem: Problem, lesion: Lesion, spacing: Spacing
) -> Survival:
    """The lesion test of a user's function. Its `earlier` result tells whether it repeats itself."""
    disc = _Planted(problem, lesion, spacing)
    without, within = (applied(function, pixels, problem.image) for pixels in (disc.without, disc.within))
    if (chance := abs(disc.survival(earlier, without).kept)) <= _MOST_CHANCE:
        return disc.survival(without, within)
    said = f"The function is random: chance alone moved the lesion's share by {chance:.0%}. Fix its seed."
    doubt = Notice("other-random", said)
    return replace(disc.survival(without, within), warnings=(doubt,))


class _Planted:
    """An image's pixels `without` a disc, and with the disc `within` them."""

    def __init__(self, problem: Problem, lesion: Lesion, spacing: Spacing) -> None:
        image, self._lesion = problem.image, lesion
        self._box, self._cover, self._ring = box, cover, ring = _disc(lesion, spacing, image.pixels.shape)
        if not problem.measurement.valid[box.slices][cover > 0].any() or (
            image.padding is not None and image.padding[box.slices][(cover > 0) | ring].any()
        ):
            raise ImageError("The lesion lies on padding or a constant area; put it inside the picture.")
        if not (slope := image.slope_at(image.pixels[box.slices])[cover > 0].mean()):
            raise ImageError("The file's look-up table is flat there, so a lesion would have no contrast.")
        self._added = cover * lesion.contrast / slope
        self.without = image.pixels.astype(np.result_type(image.pixels, np.float32))
        self.within = self.without.copy()
        self.within[box.slices] += self._added

    def survival(self, without: Array, within: Array) -> Survival:
        """How much of the lesion is kept, from the results with and without it."""
        part = self._box.slices
        kept = self._contrast(within[part].astype(float) - without[part]) / self._contrast(self._added)
        return Survival(self._lesion, kept, self._box, self.within[part].copy(), within[part].copy())

    def _contrast(self, values: Array) -> float:
        return float(values[self._cover >= self._cover.max() / 2].mean() - values[self._ring].mean())


def _disc(lesion: Lesion, spacing: Spacing, shape: tuple[int, ...]) -> tuple[Region, Array, Array]:
    """A box around it, the share of each of its pixels that the disc covers, and which belong to the ring."""
    centre, sides = np.array(lesion[:2]), np.array([spacing.down, spacing.across])
    radius, pixel = lesion.diameter / 2, sides.max()
    if lesion.diameter < pixel:
        raise ImageError(f"The lesion is smaller than a pixel, which is {pixel:.3g} {spacing.unit}.")
    reach = (radius + _RING[1] * pixel) / sides
    if (centre < reach).any() or (centre + reach > np.subtract(shape, 1)).any():
        raise ImageError(f"The lesion and {_RING[1]} pixels around it must lie inside the image.")
    first = np.maximum(centre - 2 * reach, 0).astype(int)
    box = Region.of([*first, *(np.minimum(centre + 2 * reach + 1, shape).astype(int) - first)])
    rows, columns = (axis - middle for axis, middle in zip(np.ogrid[box.slices], centre, strict=True))

    def outside(down: float, across: float) -> Array:
        return np.asarray(np.hypot((rows + down) * sides[0], (columns + across) * sides[1]) - radius) / pixel

    cover = sum((outside(down, across) <= 0 for down in _SUBPIXELS for across in _SUBPIXELS), np.zeros(box[2:]))
    return box, cover / len(_SUBPIXELS) ** 2, (outside(0, 0) >= _RING[0]) & (outside(0, 0) <= _RING[1])
