"""`coldpost.denoise_series`."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from coldpost.api.arguments import complete
from coldpost.fitting.loop import check_fits
from coldpost.images.series.series import Series, as_series
from coldpost.jobs.request import Request
from coldpost.jobs.series_result import SeriesResult
from coldpost.operators import Identity


def denoise_series(
    series: Series | ArrayLike,
    *,
    device: str | None = None,
    client: Any = None,
    progress: Callable[[SeriesResult], object] | None = None,
    **keywords: Any,
) -> SeriesResult:
    """Denoise every slice of a series.

    The result's maps lie in nameless temporary files, which go with it or with its process.

    Args:
        series: What `read_series` returned, or an array of (slices, rows, columns).
        client: A `distributed.Client`, to spread the slices over Dask workers.
        progress: Called with the result so far; its `done` counts the slices.

    The other arguments are those of `denoise`. `noise_level` is in the middle slice's stored values, and is rescaled
    for a slice with another slope. `noise_from` is a flat region of the middle slice.

    Returns:
        `mean` and `std`, (slices, rows, columns) in stored values. Indexing it gives one slice's `Result`.

    Example:
        >>> denoised = coldpost.denoise_series(coldpost.read_series("scan/"))
    """
    slices = as_series(series)
    work = Request.of_arguments(slices[slices.middle], Identity(), **keywords).work_on(slices)
    check_fits(work.problem, work.settings)
    return complete(work, device, client, progress)
