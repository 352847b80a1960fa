"""A denoised series as files: a derived DICOM series, or a stack in its own format."""

import hashlib
import io
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from coldpost.atomic import Content, refuse_to_overwrite
from coldpost.caching import cached_property
from coldpost.errors import ImageError
from coldpost.export.folder import write_files
from coldpost.export.leftovers import remove_leftovers
from coldpost.export.result import derivation, describe, file_names, request_of
from coldpost.fitting.result import Result
from coldpost.images.image import Image
from coldpost.images.saving.writing import write_like, write_map
from coldpost.images.series.series import Series, as_series
from coldpost.jobs.series_result import SeriesResult
from coldpost.notices import Notice, codes
from coldpost.settings import STRENGTH

_OF_A_FRAME = ("noise", "score", "warnings", "warning_codes", "seconds")


class SeriesFiles:
    """Sets of the three files of `export.file_names`: one set for each file of the series."""

    def __init__(self, result: SeriesResult, series: Series, strength: float = 1.0) -> None:
        if len(result) != len(series):
            raise ImageError("The result is not of this series: their lengths differ.")
        self._result, self._series, self._strength = result, series, STRENGTH.check("strength", strength)

    def names(self) -> list[dict[str, str]]:
        """Each set's file names, by part. Where two files share a name, all are numbered."""
        first, precision = replace(self._pair(0)[1], frames=1), self._series.precision
        given = [file.name for file in self._series.files] or [first.name]
        names = [file_names(replace(first, name=name), precision=precision) for name in given]
        if len({each["settings"].casefold() for each in names}) == len(names):
            return names
        return [file_names(replace(first, name=f"{index:04}"), precision=precision) for index in range(len(names))]

    def contents(self, index: int) -> dict[str, Content]:
        """The contents of one set's files, by part."""
        slices = self._series.slices_by_file[index]
        result, first = self._pair(slices[0])
        description = derivation(replace(result, warnings=self._warnings(slices)), first)
        described = self._describe(slices)
        # One slope must serve the errors of all frames, though each may have its own.
        errors = (each.std * abs(image.slope / described["input"]["slope"]) for each, image in map(self._pair, slices))
        means = ((each.mean, image) for each, image in map(self._pair, slices))
        precision, is_stack = self._series.precision, len(slices) > 1
        # A stack is one instance, and shares its derived series with the other stacks of its source's.
        key = request_of(result, first, self._result.hints) if self._series.is_stack else self._key
        return {
            "denoised": lambda file: write_like(file, means, first, description, key, precision, is_stack=is_stack),
            "std": lambda file: write_map(file, errors, first, description, is_stack=is_stack),
            "settings": json.dumps(
                described | {"series": described["series"] | self._origin(index)}, indent=2
            ).encode(),
        }

    def archive(self, zipped: ZipFile) -> None:
        """Write all sets into it, without a copy on disk."""
        for index, names in enumerate(self.names()):
            for part, content in self.contents(index).items():
                file = io.BytesIO()  # which can seek, as a TIFF writer must
                content(file) if callable(content) else file.write(content)
                zipped.writestr(names[part], file.getbuffer())

    @cached_property
    def _key(self) -> str:
        """A digest of the series and the request, so that a rerun gives the same UIDs."""
        fitted = self._result.keys[0].index
        asked = request_of(*self._pair(fitted), self._result.hints)
        return hashlib.sha256(json.dumps([self._result.digest, fitted, asked]).encode()).hexdigest()[:32]

    def _pair(self, index: int) -> tuple[Result, Image]:
        result, image, region = self._result[index], self._series[index], self._result.region
        image = image.cropped(region) if region else image
        is_same = result.noisy is not None and np.array_equal(result.noisy, image.pixels, equal_nan=True)
        # A slice that lost a learnt prior's fixed pattern has other pixels, so it is known by the series' digest.
        if not (is_same or (result.mean.shape == image.pixels.shape and self._series.digest == self._result.digest)):
            raise ImageError(f"The result is not of this series: slice {index} of {self._series.name} differs.")
        return result.blended(self._strength), image

    def _warnings(self, slices: range) -> tuple[Notice, ...]:
        return self._result[slices[0]].warnings if len(slices) == 1 else self._result.warnings

    def _describe(self, slices: range) -> dict[str, Any]:
        """A stack is described as its fitted frame, with what differs between the frames listed."""

        def of_slice(index: int) -> dict[str, Any]:
            return describe(*self._pair(index), self._result.hints)

        series: dict[str, Any] = {"key": self._key, "sha256": self._result.digest, "slices": len(self._series)}
        if len(slices) > 1:
            series["frames"] = [{name: each[name] for name in _OF_A_FRAME} for each in map(of_slice, slices)]
        fitted = self._result.keys[0].index
        described = of_slice(fitted if fitted in slices else slices[0])
        warnings = self._warnings(slices)
        return described | {"warnings": warnings, "warning_codes": codes(warnings), "series": series}

    def _origin(self, index: int) -> dict[str, Any]:
        files = self._series.files
        return {"index": index, "file_sha256": files[index].digest if files else None}


def save_series(
    result: SeriesResult,
    series: Series,
    folder: str | os.PathLike[str],
    *,
    strength: float = 1.0,
    overwrite: bool = False,
) -> list[Path]:
    """Write three files, as `save_result` does, for each file of the series.

    Args:
        result: What `denoise_series` returned.
        series: What it was given.
        folder: It is made if need be.
        strength: From 0, the input, to 1, the full estimate.
        overwrite: Whether to replace files of these names, and remove the other slices of their result.

    Returns:
        The paths that were written.

    Example:
        >>> coldpost.save_series(coldpost.denoise_series(series), series, "denoised-series")
    """
    files = SeriesFiles(result, as_series(series), strength)
    sets = files.names()
    paths = [Path(folder) / name for names in sets for name in names.values()]
    if overwrite:
        remove_leftovers([Path(folder) / names["settings"] for names in sets])
    else:
        refuse_to_overwrite(paths)
    for index, names in enumerate(sets):
        write_files(Path(folder), {names[part]: each for part, each in files.contents(index).items()}, overwrite)
    return paths
