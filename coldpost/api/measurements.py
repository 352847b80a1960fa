"""`coldpost.measure`."""

import numpy as np

from coldpost.api.arguments import Picture, runner_on
from coldpost.errors import ImageError, SettingsError
from coldpost.evaluation import measurements
from coldpost.evaluation.edges import Line
from coldpost.evaluation.lesion import Lesion, lesion_test, repeated
from coldpost.fitting.result import Result
from coldpost.images.image import Region, as_image
from coldpost.images.reference import converted
from coldpost.images.series import Series
from coldpost.images.spacing import Spacing, spacing_of
from coldpost.jobs.series_result import SeriesResult
from coldpost.settings import Spec

_PIXEL_SIZE = Spec("Pixel size", "The side of a pixel in millimetres, in place of the file's.", bounds=(1e-9, 1e6))


def measure(
    image: Picture,
    result: Result,
    *,
    region: tuple[int, int, int, int] | None = None,
    background: tuple[int, int, int, int] | None = None,
    line: tuple[float, float, float, float] | None = None,
    lesion: tuple[float, float, float, float] | None = None,
    reference: Picture | None = None,
    pixel_size: float | None = None,
    device: str | None = None,
) -> measurements.Measurements:
    """Measure an image, its result and any reference alike, in the image's units and in millimetres.

    Args:
        image: What was denoised, (rows, columns).
        result: What `denoise` made of it.
        region: (top, left, height, width): its mean with a 95% interval, and its standard deviation.
        background: A second, flat region, for the contrast, the CNR and the noise power spectrum.
            Without one, the spectrum is that of `region`.
        line: (row, column, row, column): its profile, and the 10–90% width and MTF of an edge that it crosses.
        lesion: (row, column, diameter, contrast): plant this disc, and denoise again with and without it.
        reference: A clean image, to measure beside the two.
        pixel_size: In millimetres, in place of the file's. Without either, lengths are in pixels.
        device: Where the lesion test runs.

    Returns:
        Quantities by name, each with a `unit`, an `input` and a `result`.

    Example:
        >>> coldpost.measure(image, result, region=(200, 200, 64, 64))["std"]
    """
    if isinstance(image, Series) or isinstance(result, SeriesResult):
        raise ImageError("A series is measured one slice at a time: measure(series[index], result[index], ...).")
    image = as_image(image)
    if not isinstance(result, Result):
        raise ImageError("The result must be what denoise returned, or one slice of what denoise_series returned.")
    if result.operator.restores:
        raise ImageError("measure compares an image with its denoised copy, so it takes no restoration.")
    if not np.array_equal(image.pixels, image.pixels if result.noisy is None else result.noisy, equal_nan=True) or (
        image.pixels.shape != result.mean.shape
    ):
        raise ImageError("The result is not of this image.")
    if all(each is None for each in (region, background, line, lesion)):
        raise SettingsError("Give a region, a background, a line or a lesion to measure.")
    side = None if pixel_size is None else _PIXEL_SIZE.check("pixel_size", pixel_size)
    spacing = spacing_of(image) if side is None else Spacing(side, side, "mm", "as given")
    found = measurements.measure(
        image,
        result,
        None if reference is None else converted(as_image(reference, "reference"), image),
        spacing,
        region=None if region is None else Region.of(region),
        background=None if background is None else Region.of(background),
        line=None if line is None else Line.of(line, image.pixels.shape),
    )
    if lesion is None:
        return found
    fit, disc = repeated(result, image), Lesion.of(lesion)
    with runner_on(device) as runner:
        survival = lesion_test(fit, result.strength, disc, spacing, runner)
    return found.with_lesion(survival, image.units)
