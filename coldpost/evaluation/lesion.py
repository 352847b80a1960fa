"""The lesion test: how much of a disc that is planted in an image survives its denoising."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from coldpost.errors import ImageError, SettingsError
from coldpost.fitting.posterior import Posterior
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.fitting.runner import Fit, Runner
from coldpost.images.image import Array, Image, Region
from coldpost.images.spacing import Spacing

_RING = 2, 5  # pixels outside the disc, between which its background lies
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
    """That part of the input with the disc, in stored values."""
    after: Array


def repeated(result: Result, image: Image) -> Fit:
    """What made `result`, for `image`: its fit, or for a slice of a series a prediction with the series' posterior."""
    if result.progress.fraction < 1:
        raise SettingsError("The lesion test repeats a whole fit, so it needs a run that has finished.")
    posterior = Posterior.of(result) if result.is_predicted else None
    return Fit.applying(posterior, Problem(image, result.noise), result.settings)


def lesion_test(fit: Fit, strength: float, lesion: Lesion, spacing: Spacing, runner: Runner) -> Survival:
    """Denoise with and without the disc. The noise and the seed are the same, so the difference is the disc's."""
    problem = fit.problem
    image = problem.image
    box, cover, ring = _disc(lesion, spacing, image.pixels.shape)
    if not problem.measurement.valid[box.slices][cover > 0].any() or (
        image.padding is not None and image.padding[box.slices][(cover > 0) | ring].any()
    ):
        raise ImageError("The lesion lies on padding or a constant area; put it inside the picture.")
    plain = image.pixels.astype(np.result_type(image.pixels, np.float32))
    planted = plain.copy()
    planted[box.slices] += cover * lesion.contrast / image.slope
    futures = [
        runner.submit(replace(fit, problem=Problem(replace(image, pixels=pixels), problem.noise)))
        for pixels in (plain, planted)
    ]
    without, within = (future.result().blended(strength).mean[box.slices] for future in futures)

    def contrast(values: Array) -> float:
        return float(values[cover >= cover.max() / 2].mean() - values[ring].mean())

    kept = contrast(within.astype(float) - without) / contrast(cover * lesion.contrast / image.slope)
    return Survival(lesion, kept, box, planted[box.slices].copy(), within.copy())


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
