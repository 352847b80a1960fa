"""One fit of one image."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from coldpost.api.arguments import Picture, callback
from coldpost.errors import SettingsError
from coldpost.fitting.devices import find_device
from coldpost.fitting.learnt_prior import LearntPrior
from coldpost.fitting.posterior import Posterior, fit
from coldpost.fitting.presets import resolve
from coldpost.fitting.result import Result
from coldpost.fitting.stages import check_continues, continued, hyperparameters
from coldpost.images.image import Image, as_image
from coldpost.jobs.request import Request
from coldpost.noise import model
from coldpost.operators import Identity, Operator, as_operator
from coldpost.settings import Settings


def denoise(
    image: Picture,
    *,
    reference: Picture | None = None,
    noise_level: float | None = None,
    noise_correlation: float | None = None,
    noise_from: tuple[int, int, int, int] | Picture | None = None,
    prior: LearntPrior | str | os.PathLike[str] | None = None,
    device: str | None = None,
    progress: Callable[[Result], object] | None = None,
    start: Result | None = None,
    **settings: Any,
) -> Result:
    """Denoise one image.

    Args:
        image: What `read_image` returned, or an array of (rows, columns).
        reference: A clean image. It is only used to score the result.
        noise_level: The noise's standard deviation in stored values, in place of the estimate.
        noise_correlation: Its correlation between neighbouring pixels, in place of the estimate.
        noise_from: Where to measure the noise: a flat region (top, left, height, width), or a repeat exposure.
        prior: What `learn` returned, or its file. On an image that it does not suit, the general prior is used.
        device: "cpu", "cuda" or "cuda:N". By default a GPU if there is one.
        progress: Called with every snapshot.
        start: A result or snapshot of this image, whose fit goes on under another temperature or prior scale, in
            a fraction of the time. The settings that are not given, and its noise, stay.
        settings: The fields of `Settings`: temperature, prior_scale, seed, method, preset, iterations, ... And `size`,
            `add_noise`, `region` and `reference_units`, which prepare the image as the flags of those names do.

    Returns:
        The estimate `mean` and its expected error `std`, both (rows, columns) in the image's stored values.

    Example:
        >>> result = coldpost.denoise(image)
        >>> warmer = coldpost.denoise(image, temperature=1e-5, start=result)
    """
    noise = {"noise_level": noise_level, "noise_correlation": noise_correlation, "noise_from": noise_from}
    return _fitted(
        image, Identity(), {"reference": reference, "prior": prior, **noise, **settings}, start, device, progress
    )


def restore(
    data: Picture,
    operator: Operator,
    *,
    reference: Picture | None = None,
    device: str | None = None,
    progress: Callable[[Result], object] | None = None,
    start: Result | None = None,
    **keywords: Any,
) -> Result:
    """Recover the image behind `data` = operator(image) + noise: fill holes, enlarge, or reconstruct a sinogram.

    Args:
        data: An image or an array, of the shape that the operator gives.
        operator: One of `coldpost.operators`.
        reference: A clean image of the result's size. It is only used to score the result.

    The other arguments are those of `denoise`. Those about noise speak of `data`.

    Returns:
        As `denoise`, on the result's grid, with the textbook answer in `classical`.

    Example:
        >>> larger = coldpost.restore(image, coldpost.operators.Downsample(2))
    """
    return _fitted(data, as_operator(operator), {"reference": reference, **keywords}, start, device, progress)


def add_noise(image: Picture, deviation: float = 0.1, *, seed: int = 1) -> Image:
    """A copy of an image with the paper's noise: Gaussian, and then clipped to its range.

    Args:
        image: What `read_image` returned, or an array of (rows, columns).
        deviation: The noise's standard deviation, as a share of the image's range.
        seed: The same one gives the same noise.

    Example:
        >>> coldpost.denoise(coldpost.add_noise(clean, 0.1), reference=clean).score
    """
    return model.add_noise(as_image(image), deviation, Settings(seed=seed).seed)


def _fitted(
    data: Picture,
    operator: Operator,
    given: dict[str, Any],
    start: Result | None,
    device: str | None,
    progress: Callable[[Result], object] | None,
) -> Result:
    request, report = Request.of_arguments(data, operator, **given), callback(progress)
    if not isinstance(start, Result | None):
        raise SettingsError(f"start must be a Result, as denoise returns it, not a {type(start).__name__}.")
    problem = request.problem(start.noise if start else None)
    home = find_device(device)
    if start is None:
        snapshots = fit(problem, request.settings, home)
    else:
        changed = {name: given[name] for name in given.keys() & vars(start.settings).keys()}
        settings = resolve(replace(start.settings, **changed), problem)
        check_continues(start, problem, settings)
        if start.score_name != problem.score.name:  # only one of the two has a reference
            start = replace(start, progress=replace(start.progress, scores=(np.nan,) * len(start.progress.steps)))
        posterior, values = Posterior.of(start), hyperparameters(settings)
        snapshots = (
            posterior.train(problem, values, home) if posterior else fit(problem, continued(start, values), home)
        )
    for result in snapshots:
        report(result)
    return result
