"""`coldpost.denoise_series`."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from coldpost.api.arguments import callback, hints_of, runner_on
from coldpost.errors import SettingsError
from coldpost.fitting.loop import check_fits
from coldpost.images.series.series import Series, as_series
from coldpost.jobs.series_result import SeriesResult
from coldpost.jobs.series_work import SeriesDenoising
from coldpost.settings import Settings


def denoise_series(
    series: Series | ArrayLike,
    *,
    noise_level: float | None = None,
    noise_correlation: float | None = None,
    noise_from: tuple[int, int, int, int] | None = None,
    device: str | None = None,
    client: Any = None,
    progress: Callable[[SeriesResult], object] | None = None,
    **settings: Any,
) -> SeriesResult:
    """Denoise every slice of a series.

    The result's maps lie in nameless temporary files, which go with it or with its process.

    Args:
        series: What `read_series` returned, or an array of (slices, rows, columns).
        noise_level: In the middle slice's stored values. It is rescaled for a slice with another slope.
        noise_from: A flat region (top, left, height, width) of the middle slice.
        client: A `distributed.Client`, to spread the slices over Dask workers.
        progress: Called with the result so far; its `done` counts the slices.

    The other arguments are those of `denoise`.

    Returns:
        `mean` and `std`, (slices, rows, columns) in stored values. Indexing it gives one slice's `Result`.

    Example:
        >>> denoised = coldpost.denoise_series(coldpost.read_series("scan/"))
    """
    checked, report, hints = (
        Settings.of(settings),
        callback(progress),
        hints_of(noise_level, noise_correlation, noise_from),
    )
    if hints.repeat is not None:
        raise SettingsError("A repeat exposure goes with one image, not a series.")
    work = SeriesDenoising.of(as_series(series), checked, hints)
    check_fits(work.problem, work.settings)
    with runner_on(device, client) as runner:
        for result in work.run(runner, None, None):
            report(result)
    return result
