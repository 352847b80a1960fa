"""A stored run's pictures as files: the three of an image, or an archive of a series."""

import io
from collections.abc import Callable
from functools import partial
from os.path import commonprefix
from typing import Any
from zipfile import ZipFile

from coldpost.export.result import encode_part, file_names
from coldpost.export.series import SeriesFiles
from coldpost.fitting.learnt_prior import LearntPrior
from coldpost.fitting.result import Result
from coldpost.images.files import base_name, shortened, stem_of
from coldpost.images.series.series import Series
from coldpost.jobs.run import Run
from coldpost.jobs.series_result import SeriesResult
from coldpost.jobs.series_work import SeriesDenoising

_ARCHIVE = ".denoised.zip"

Files = dict[str, Callable[[], bytes]]
"""Functions that make each file's content, by its name."""


def pictures_of(run: Run[Any]) -> Files:
    """The files of a denoising, a restoration or a series, or a learnt prior. Other runs have none."""
    if isinstance(run.outcome, LearntPrior):
        return {"prior.npz": run.outcome.encoded}
    if not isinstance(run.outcome, Result):
        return dict(filter(None, [archive_of(run)]))
    (problem,) = run.work.problems
    image = problem.cropped.image
    return {
        name: partial(encode_part, part, run.outcome, image, problem.hints)
        for part, name in file_names(image, problem.operator).items()
    }


def archive_of(run: Run[SeriesResult], strength: float = 1.0) -> tuple[str, Callable[[], bytes]] | None:
    """A series' files as one archive: its name, and a function that makes it. None before the first slice is done.

    Of an unfinished series it holds the finished slices, each as if it had been downloaded alone.
    """
    work, result = run.work, run.outcome
    if not isinstance(work, SeriesDenoising) or result is None or not result.done:
        return None
    is_whole = result.done == len(result)
    done = [] if is_whole else list(filter(result.has, range(len(result))))

    def content() -> bytes:
        archive = io.BytesIO()
        with ZipFile(archive, "w") as zipped:
            if is_whole:
                SeriesFiles(result, work.series, strength).archive(zipped)
            for index in done:
                image, blended = work.series[index], result[index].blended(strength)
                image = image.cropped(result.region) if result.region else image
                for part, name in file_names(image).items():  # two files of a series may share a name
                    zipped.writestr(f"{index:04}-{name}", encode_part(part, blended, image, result.hints))
        return archive.getvalue()

    ending = _ARCHIVE if is_whole else f".{len(done)}-of-{len(result)}{_ARCHIVE}"
    return shortened(_shared_stem(work.series), ending) + ending, content


def _shared_stem(series: Series) -> str:
    """A stack's own, or what the names of the slices' files share before their numbers."""
    stems = [stem_of(base_name(file.name)) for file in series.files]
    if len(stems) < 2:
        return stem_of(base_name(series.name))
    shared = commonprefix(stems)  # noqa: RUF071  (of letters, not of folders)
    return f"{shared.rstrip('0123456789._- ') or 'series'}.{len(series)}-slices"
