"""Many fits of one image: a search, or a comparison."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from coldpost.api.arguments import Picture, complete
from coldpost.errors import MethodError, SettingsError
from coldpost.evaluation.comparison import Comparison, Table, variant_of
from coldpost.evaluation.others import Function, Other, is_picture, name_of
from coldpost.fitting.problem import Problem
from coldpost.images.image import Array, Image
from coldpost.inference.base import Box
from coldpost.jobs.request import Request, search_on
from coldpost.notices import Notice
from coldpost.operators import Operator, as_operator
from coldpost.settings import METHODS, SearchSettings, Settings
from coldpost.tuning.study import Study


def tune(
    image: Picture | Sequence[Picture],
    *,
    reference: Picture | Sequence[Picture] | None = None,
    acquisition: str = SearchSettings.acquisition,
    steps: int = SearchSettings.steps,
    box: Box | None = None,
    region: tuple[int, int, int, int] | None = None,
    operator: Operator | None = None,
    noise_level: float | None = None,
    noise_correlation: float | None = None,
    noise_from: tuple[int, int, int, int] | Picture | None = None,
    device: str | None = None,
    client: Any = None,
    progress: Callable[[Study], object] | None = None,
    **settings: Any,
) -> Study:
    """Search a method's two hyperparameters, T and σ by default, on one image or a list of them.

    Args:
        image: As in `denoise`, or a list of such images.
        reference: A clean image for each image, to score by PSNR. Without, held-out noise scores.
        acquisition: "ei" or "ucb".
        steps: Steps of up to four trials, after the four starting trials.
        box: Where to search, such as {"temperature": (1e-8, 1e-5)}, for either setting or both.
        region: (top, left, height, width), to tune on that part alone. On a large image, one is picked.
        operator: As in `restore`. Without a reference, held-out data then score.
        client: A `distributed.Client`, to run the trials on Dask workers.
        progress: Called with the study whenever it changes.

    The other arguments are those of `denoise`.

    Returns:
        The study, with the `best` trial and its picture in `result`.

    Example:
        >>> study = coldpost.tune(image, steps=1)
        >>> study.best.temperature, study.best.prior_scale, study.result.mean
    """
    operator = as_operator(operator)
    images = _listed(image)
    references = [None] * len(images) if reference is None else _listed(reference)
    if len(references) != len(images):
        raise SettingsError(f"There are {len(images)} images but {len(references)} references.")
    noise = {"noise_level": noise_level, "noise_correlation": noise_correlation, "noise_from": noise_from}
    requests = [
        Request.of_arguments(each, operator, clean, region=region, **noise | settings)
        for each, clean in zip(images, references, strict=True)
    ]
    search = search_on(requests, SearchSettings(acquisition, steps), box)
    return complete(search, device, client, progress)


def _listed(data: Any) -> list[Any]:
    """One measurement or a list of them, as a list. An image that is written as a list of rows is one."""
    is_list = isinstance(data, list | tuple) and all(isinstance(each, Image) or np.ndim(each) == 2 for each in data)
    return list(data) if is_list else [data]


def compare(
    image: Picture,
    *,
    reference: Picture | None = None,
    variants: Iterable[str | Mapping[str, Any] | Settings | Function | Picture] = METHODS,
    seeds: int = 3,
    operator: Operator | None = None,
    device: str | None = None,
    client: Any = None,
    progress: Callable[[Table], object] | None = None,
    **settings: Any,
) -> Table:
    """Fit one image with several methods or settings, and score each against the clean `reference`.

    Args:
        image: As in `denoise`.
        reference: The clean image, (rows, columns). With `add_noise`, `image` is the clean one.
        variants: Each is a method's name, or settings by name such as {"preset": "untrained"}. Or it is your own
            method, listed under its name: a function from the image's stored values, as floats, to its result, or
            that result as an array or an image.
        seeds: How many times each of coldpost's is run. A function runs once, here, before them.
        settings: What the variants share.

    The other arguments are those of `tune`.

    Returns:
        A table whose `summary()` has each variant's PSNR in dB, SSIM and calibration, over the seeds.
        A function that fails has an empty row, and its error is among the table's `warnings`.

    Example:
        >>> def median(pixels):
        ...     return ndimage.median_filter(pixels, 3)
        >>> coldpost.compare(image, reference=clean, variants=["mfvi", "dip", median], seeds=1).summary()
    """
    request = Request.of_arguments(image, as_operator(operator), reference, **settings)
    problem, shared = request.problem(), request.settings
    is_prepared = request.size or request.add_noise or request.region
    data = (problem.cropped if is_prepared else request).image.pixels
    choices: list[Any] = [variants] if isinstance(variants, str) or not isinstance(variants, Iterable) else [*variants]
    ours = tuple(variant_of(each, shared) for each in choices if not (callable(each) or is_picture(each)))
    theirs = [each for each in choices if callable(each) or is_picture(each)]
    unrun = Comparison(problem, ours, seeds, tuple(Other(name_of(each)) for each in theirs))  # checks the request
    others = tuple(_other(each, data, problem) for each in theirs)
    for other in others:
        for warning in other.warnings:
            warnings.warn(warning, stacklevel=2)
    return complete(replace(unrun, others=others), device, client, progress)


def _other(source: Function | Picture, data: Array, problem: Problem) -> Other:
    try:
        return Other.of_function(source, data, problem) if callable(source) else Other.of_picture(source, problem)
    except MethodError as error:
        return Other(name_of(source), warnings=(Notice("other-failed", str(error)),))
