"""The functions that `coldpost` exports."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from coldpost.arguments import Picture, callback, checked_operator, hints_of, runner_on
from coldpost.errors import SettingsError
from coldpost.evaluation.comparison import Comparison, Table, variant_of
from coldpost.fitting.devices import find_devices
from coldpost.fitting.loop import fit
from coldpost.fitting.presets import resolve
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.fitting.stages import Origin, check_continues, continued, hyperparameters
from coldpost.images.image import Image, Region, as_array, as_image
from coldpost.inference.base import Box
from coldpost.jobs.run import Record, Run
from coldpost.jobs.store import Store
from coldpost.jobs.work import Work
from coldpost.physics import noise
from coldpost.physics.grids import data_image
from coldpost.physics.hints import Hints
from coldpost.physics.operators import Operator
from coldpost.physics.user_operator import Linear
from coldpost.settings import METHODS, SearchSettings, Settings
from coldpost.tuning.search import Search
from coldpost.tuning.study import Study

Outcome = TypeVar("Outcome")


def denoise(
    image: Picture,
    *,
    reference: Picture | None = None,
    noise_level: float | None = None,
    noise_correlation: float | None = None,
    noise_from: tuple[int, int, int, int] | Picture | None = None,
    device: str | None = None,
    progress: Callable[[Result], object] | None = None,
    start: Result | None = None,
    **settings: Any,
) -> Result:
    """Denoise one image: what `read_image` returned, or a 2-D array.

    Args:
        reference: A clean image. It is only used to score the result.
        noise_level: The noise's standard deviation in stored values, in place of the estimate.
        noise_correlation: Its correlation between neighbouring pixels, in place of the estimate.
        noise_from: Where to measure the noise: a flat region (top, left, height, width), or a repeat exposure.
        device: "cpu", "cuda" or "cuda:N". By default a GPU if there is one.
        progress: Called with every snapshot.
        start: A result or snapshot of this image, whose fit goes on under another temperature or prior scale, in
            a fraction of the time. The settings that are not given, and its noise, stay.
        settings: The fields of `Settings`: temperature, prior_scale, seed, method, preset, iterations, ...
    """
    hints = hints_of(noise_level, noise_correlation, noise_from)
    return _fitted(partial(_problem, image, reference, hints, None), settings, start, device, progress)


def restore(
    data: Picture,
    operator: Operator,
    *,
    reference: Picture | None = None,
    noise_level: float | None = None,
    noise_correlation: float | None = None,
    noise_from: tuple[int, int, int, int] | Picture | None = None,
    device: str | None = None,
    progress: Callable[[Result], object] | None = None,
    start: Result | None = None,
    **settings: Any,
) -> Result:
    """Recover the image behind `data` = operator(image) + noise: fill holes, enlarge, or reconstruct a sinogram.

    Args:
        operator: One of `coldpost.operators`.
        reference: A clean image of the result's size. It is only used to score the result.

    The other arguments are those of `denoise`. Those about noise speak of `data`.
    """
    hints = hints_of(noise_level, noise_correlation, noise_from)
    return _fitted(
        partial(_problem, data, reference, hints, checked_operator(operator)), settings, start, device, progress
    )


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
        reference: A clean image for each image, to score by PSNR. Without, held-out noise scores.
        acquisition: "ei" or "ucb".
        steps: Steps of up to four trials, after the four starting trials.
        box: Where to search, such as {"temperature": (1e-8, 1e-5)}, for either setting or both.
        region: (top, left, height, width), to tune on that part alone. On a large image, one is picked.
        operator: As in `restore`. Without a reference, held-out data then score.
        client: A `distributed.Client`, to run the trials on Dask workers.
        progress: Called with the study whenever it changes.

    The other arguments are those of `denoise`.
    """
    images: list[Any] = [image] if isinstance(operator, Linear) else _several(image)
    references = [None] * len(images) if reference is None else _several(reference)
    if len(references) != len(images):
        raise SettingsError(f"There are {len(images)} images but {len(references)} references.")
    hints = hints_of(noise_level, noise_correlation, noise_from)
    if hints.repeat is not None and len(images) > 1:
        raise SettingsError("A repeat exposure goes with one image, not several.")
    problems = tuple(
        replace(
            _problem(*pair, hints, operator),
            region=None if region is None else Region.of(region),
        )
        for pair in zip(images, references, strict=True)
    )
    search = Search(problems, Settings.of(settings), SearchSettings(acquisition, steps), box)
    return _complete(search, device, client, progress)


def compare(
    image: Picture,
    *,
    reference: Picture,
    variants: Iterable[str | Mapping[str, Any] | Settings] = METHODS,
    seeds: int = 3,
    operator: Operator | None = None,
    noise_level: float | None = None,
    noise_correlation: float | None = None,
    noise_from: tuple[int, int, int, int] | Picture | None = None,
    device: str | None = None,
    client: Any = None,
    progress: Callable[[Table], object] | None = None,
    **settings: Any,
) -> Table:
    """Fit one image with several methods or settings, and score each against the clean `reference`.

    Args:
        variants: Each is a method's name, or settings by name such as {"preset": "untrained"}.
        seeds: How many times each is run.
        settings: What the variants share.

    The other arguments are those of `tune`.
    """
    shared, problem = (
        Settings.of(settings),
        _problem(image, reference, hints_of(noise_level, noise_correlation, noise_from), operator),
    )
    chosen = tuple(variant_of(variant, shared) for variant in ([variants] if isinstance(variants, str) else variants))
    return _complete(Comparison(problem, chosen, seeds), device, client, progress)


def add_noise(image: Picture, deviation: float = 0.1, *, seed: int = 1) -> Image:
    """A copy with the paper's noise: Gaussian, with `deviation` as a share of the image's range, then clipped."""
    return noise.add_noise(as_image(image), deviation, Settings(seed=seed).seed)


def list_runs(data_dir: str | os.PathLike[str] | None = None) -> list[Record]:
    """The stored runs, newest first. Each damaged one gives a warning."""
    records, damaged = Store(data_dir).scan()
    for problem in damaged.values():
        warnings.warn(problem, stacklevel=2)
    return records


def open_run(run_id: str, data_dir: str | os.PathLike[str] | None = None) -> Run:
    """A run that the dashboard or the command line stored. Its `outcome` is the result or the study."""
    return Store(data_dir).open(run_id)


def _complete(
    work: Work[Outcome], device: str | None, client: Any, progress: Callable[[Outcome], object] | None
) -> Outcome:
    report = callback(progress)
    with runner_on(device, client) as runner:
        for outcome in work.run(runner, None, None):
            report(outcome)
    return outcome


def _fitted(
    problem_with: Callable[[noise.Noise | None], Problem],
    given: dict[str, Any],
    start: Result | None,
    device: str | None,
    progress: Callable[[Result], object] | None,
) -> Result:
    settings, report = Settings.of(given), callback(progress)
    if not isinstance(start, Result | None):
        raise SettingsError(f"start must be a Result, as denoise returns it, not a {type(start).__name__}.")
    problem = problem_with(start.noise if start else None)
    if start is not None:
        settings = resolve(Settings.of(vars(start.settings) | given), problem.restores)
        check_continues(start, problem, settings)
        settings = continued(start, hyperparameters(settings))
        if start.score_name != problem.score_name:  # only one of the two has a reference
            start = replace(start, progress=replace(start.progress, scores=(np.nan,) * len(start.progress.steps)))
    for result in fit(problem, settings, find_devices(device)[0], origin=Origin.of(start)):
        report(result)
    return result


def _problem(
    image: Picture, reference: Picture | None, hints: Hints, operator: Operator | None, known: noise.Noise | None = None
) -> Problem:
    """The `known` noise spares an estimate, unless there are `hints`."""
    if operator is not None:
        checked_operator(operator)
    if isinstance(operator, Linear) and not (reference is None or isinstance(reference, Image)):
        reference = as_array(reference, "reference").squeeze()
    clean = None if reference is None else as_image(reference, "reference")
    return Problem.of(data_image(image, operator), clean, hints, operator, known if hints == Hints() else None)


def _several(pictures: Any) -> list[Any]:
    """A list of images, as against one image written as a list of rows."""
    is_list = isinstance(pictures, list | tuple) and all(
        isinstance(each, Image) or np.ndim(each) == 2 for each in pictures
    )
    return list(pictures) if is_list else [pictures]
