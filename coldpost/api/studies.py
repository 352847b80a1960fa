"""Many fits of one image: a search, or a comparison."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from coldpost.api.arguments import Picture, callback, hints_of, problem_of, runner_on
from coldpost.errors import SettingsError
from coldpost.evaluation.comparison import Comparison, Table, variant_of
from coldpost.images.image import Region
from coldpost.inference.base import Box
from coldpost.jobs.work import Work
from coldpost.operators import Identity, Operator, as_operator
from coldpost.settings import METHODS, SearchSettings, Settings
from coldpost.tuning.search import Search
from coldpost.tuning.study import Study

Outcome = TypeVar("Outcome")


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
        >>> study = coldpost.tune(image, preset="untrained")
        >>> study.best.temperature, study.best.prior_scale, study.result.mean
    """
    operator = as_operator(operator)
    images = operator.listed(image)
    references = [None] * len(images) if reference is None else Identity().listed(reference)
    if len(references) != len(images):
        raise SettingsError(f"There are {len(images)} images but {len(references)} references.")
    hints = hints_of(noise_level, noise_correlation, noise_from)
    if hints.repeat is not None and len(images) > 1:
        raise SettingsError("A repeat exposure goes with one image, not several.")
    problems = tuple(
        replace(
            problem_of(*pair, hints, operator),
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
        image: As in `denoise`.
        reference: The clean image, (rows, columns).
        variants: Each is a method's name, or settings by name such as {"preset": "untrained"}.
        seeds: How many times each is run.
        settings: What the variants share.

    The other arguments are those of `tune`.

    Returns:
        A table whose `summary()` has each variant's PSNR in dB, SSIM and calibration, over the seeds.

    Example:
        >>> coldpost.compare(noisy, reference=clean, variants=["mfvi", "dip"], preset="untrained").summary()
    """
    shared, problem = (
        Settings.of(settings),
        problem_of(image, reference, hints_of(noise_level, noise_correlation, noise_from), as_operator(operator)),
    )
    chosen = tuple(variant_of(variant, shared) for variant in ([variants] if isinstance(variants, str) else variants))
    return _complete(Comparison(problem, chosen, seeds), device, client, progress)


def _complete(
    work: Work[Outcome], device: str | None, client: Any, progress: Callable[[Outcome], object] | None
) -> Outcome:
    report = callback(progress)
    with runner_on(device, client) as runner:
        for outcome in work.run(runner, None, None):
            report(outcome)
    return outcome
