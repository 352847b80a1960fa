"""`coldpost.measure`."""

import os
from typing import Any

import numpy as np

from coldpost.api.arguments import Picture, runner_on
from coldpost.errors import ImageError, SettingsError
from coldpost.evaluation import bench
from coldpost.evaluation.edges import Line
from coldpost.evaluation.lesion import Lesion, function_lesion_test, lesion_test, repeated
from coldpost.evaluation.measurements import Measurements
from coldpost.evaluation.others import Function, Other, is_picture
from coldpost.fitting.learnt_prior import LearntPrior, as_prior
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.images.image import Image, Region, as_image
from coldpost.images.series.series import Series
from coldpost.images.spacing import Spacing, spacing_of
from coldpost.jobs.series_result import SeriesResult
from coldpost.noise.pattern import without_pattern
from coldpost.settings import Spec

_PIXEL_SIZE = Spec("Pixel size", "The side of a pixel in millimetres, in place of the file's.", bounds=(1e-9, 1e6))


def measure(
    image: Picture,
    result: Result | Picture | Function,
    *,
    region: tuple[int, int, int, int] | None = None,
    background: tuple[int, int, int, int] | None = None,
    line: tuple[float, float, float, float] | None = None,
    lesion: tuple[float, float, float, float] | None = None,
    reference: Picture | None = None,
    pixel_size: float | None = None,
    prior: LearntPrior | str | os.PathLike[str] | None = None,
    device: str | None = None,
) -> Measurements:
    """Measure an image, its result and any reference alike, in the image's units and in millimetres.

    Args:
        image: What was denoised, (rows, columns).
        result: What `denoise` made of it. Or another method: its result as an array or an image, or a function
            from the image's stored values, as floats, to its result.
        region: (top, left, height, width): its mean with a 95% interval, and its standard deviation.
        background: A second, flat region, for the contrast, the CNR and the noise power spectrum.
            Without one, the spectrum is that of `region`.
        line: (row, column, row, column): its profile, and the 10–90% width and MTF of an edge that it crosses.
        lesion: (row, column, diameter, contrast): plant this disc, and denoise again with and without it.
            It takes a result of `denoise`, or a function.
        reference: A clean image, to measure beside the two.
        pixel_size: In millimetres, in place of the file's. Without either, lengths are in pixels.
        prior: The learnt prior that `denoise` was given, if any.
        device: Where the lesion test runs.

    Returns:
        Quantities by name, each with a `unit`, an `input` and a `result`.

    Example:
        >>> coldpost.measure(image, result, region=(20, 16, 32, 32))["std"]
        >>> coldpost.measure(image, lambda pixels: ndimage.median_filter(pixels, 3), lesion=(32, 30, 40, 2000))
    """
    if isinstance(image, Series) or isinstance(result, SeriesResult):
        raise ImageError("A series is measured one slice at a time: measure(series[index], result[index], ...).")
    if all(each is None for each in (region, background, line, lesion)):
        raise SettingsError("Give a region, a background, a line or a lesion to measure.")
    learnt = None if prior is None else as_prior(prior)
    image = without_pattern(as_image(image), learnt.pattern if learnt else None)
    _check(image, result, has_lesion=lesion is not None)
    side = None if pixel_size is None else _PIXEL_SIZE.check("pixel_size", pixel_size)
    spacing = spacing_of(image) if side is None else Spacing(side, side, "mm", "as given")
    marks: dict[str, Any] = {
        "region": None if region is None else Region.of(region),
        "background": None if background is None else Region.of(background),
        "line": None if line is None else Line.of(line, image.pixels.shape),
    }
    bench.check_regions(image, marks["region"], marks["background"])  # before a slow function runs
    disc = None if lesion is None else Lesion.of(lesion)
    clean = None if reference is None else as_image(reference, "reference")
    problem = Problem.of(image, clean, noise=result.noise if isinstance(result, Result) else None)
    if isinstance(result, Result):
        found = bench.measure(problem, result, spacing, **marks)
        if disc is None:
            return found
        fit = repeated(result, image, learnt)
        with runner_on(device) as runner:
            return found.with_lesion(lesion_test(fit, result.strength, disc, spacing, runner), image)
    if not callable(result):
        return bench.measure(problem, Other.of_picture(result, problem), spacing, **marks)
    other = Other.of_function(result, image.pixels, problem)
    found = bench.measure(problem, other, spacing, **marks)
    assert other.pixels is not None
    return (
        found.with_lesion(function_lesion_test(result, other.pixels, problem, disc, spacing), image) if disc else found
    )


def _check(image: Image, result: object, has_lesion: bool) -> None:
    if isinstance(result, Result):
        if result.operator.restores:
            raise ImageError("measure compares an image with its denoised copy, so it takes no restoration.")
        noisy = image.pixels if result.noisy is None else result.noisy
        if image.pixels.shape != result.mean.shape or not np.array_equal(image.pixels, noisy, equal_nan=True):
            raise ImageError("The result is not of this image. If it was made under a learnt prior, give that too.")
    elif not callable(result):
        if not is_picture(result):
            found = type(result).__name__
            raise ImageError(f"The result must be what denoise returned, an array or a function, not a {found}.")
        if has_lesion:
            raise SettingsError("The lesion test denoises again, so it needs a function in place of an array.")
