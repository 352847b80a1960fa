"""A denoised series as files: a derived DICOM series, or a stack in its own format."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from coldpost.atomic import Content, holding, refuse_to_overwrite
from coldpost.caching import cached_property
from coldpost.errors import ImageError
from coldpost.export.result import (
    ANY_DEPTH,
    ROUNDED,
    derivation,
    describe,
    describe_hints,
    encode_part,
    file_names,
    is_coarse,
)
from coldpost.fitting.result import Result
from coldpost.images.files import write_stack_like
from coldpost.images.image import Image
from coldpost.images.series import Series, as_series
from coldpost.images.tiff import write_tiff_stack
from coldpost.jobs.series_result import SeriesResult
from coldpost.settings import STRENGTH

_OF_A_FRAME = ("noise", "score", "warnings", "seconds")


def stack_names(image: Image) -> dict[str, str]:
    """As `export.file_names`, for all frames of the file of `image`."""
    return file_names(replace(image, frames=1))


class SeriesFiles:
    """Sets of the three files of `export.file_names`: one set for each slice, or one for a whole stack."""

    def __init__(self, result: SeriesResult, series: Series, strength: float = 1.0) -> None:
        if len(result) != len(series):
            raise ImageError("The result is not of this series: their lengths differ.")
        self._result, self._series, self._strength = result, series, STRENGTH.check("strength", strength)

    def names(self) -> list[dict[str, str]]:
        """For each set, by part. Where two slices share a name, all are numbered."""
        if self._series.is_stack:
            return [stack_names(self._pair(0)[1])]
        first = self._pair(0)[1]
        names = [file_names(replace(first, name=file.name)) for file in self._series.files]
        if len({each["settings"].casefold() for each in names}) == len(names):
            return names
        return [file_names(replace(first, name=f"{index:04}.dcm")) for index in range(len(names))]

    def contents(self, index: int) -> dict[str, Content]:
        """Of one set, by part."""
        if self._series.is_stack:
            return {"denoised": self._write_stack, "std": self._write_errors, "settings": self._describe_stack()}
        result, image = self._pair(index)
        return {
            "denoised": encode_part("denoised", result, image, place=(self._key, index)),
            "std": encode_part("std", result, image),
            "settings": _json(self._describe(result, image), index=index),
        }

    @cached_property
    def _key(self) -> str:
        """The same for the same request of the same series, so that a rerun gives the same UIDs."""
        result, image = self._pair(0)
        asked = derivation(replace(result, warnings=()), image), describe_hints(self._result.hints)
        fitted = self._result.keys[0].index
        return hashlib.sha256(json.dumps([self._result.digest, fitted, *asked]).encode()).hexdigest()[:32]

    def _pair(self, index: int) -> tuple[Result, Image]:
        result, image, region = self._result[index], self._series[index], self._result.region
        image = image.cropped(region) if region else image
        if result.noisy is None or not np.array_equal(result.noisy, image.pixels, equal_nan=True):
            raise ImageError(f"The result is not of this series: slice {index} of {self._series.name} differs.")
        return result.blended(self._strength), image

    def _pairs(self) -> Iterator[tuple[Result, Image]]:
        return map(self._pair, range(len(self._series)))

    @cached_property
    def _is_coarse(self) -> bool:
        """Whether rounding would spoil any frame. They all share one depth."""
        return any(is_coarse(*pair) for pair in self._pairs())

    @cached_property
    def _warnings(self) -> tuple[str, ...]:
        is_spoilt = self._pair(0)[1].format not in ANY_DEPTH and self._is_coarse
        return (*self._result.warnings, *[ROUNDED] * is_spoilt)

    def _describe(self, result: Result, image: Image) -> dict[str, Any]:
        series = {"key": self._key, "sha256": self._result.digest, "slices": len(self._series)}
        return describe(result, image, self._result.hints) | {"series": series}

    def _describe_stack(self) -> bytes:
        """As its fitted frame, with what differs between the frames listed."""
        described = (describe(*pair) for pair in self._pairs())
        frames = [{name: each[name] for name in _OF_A_FRAME} for each in described]
        whole = self._describe(*self._pair(self._result.keys[0].index)) | {"warnings": self._warnings}
        return _json(whole, frames=frames)

    def _write_stack(self, file: BinaryIO) -> None:
        result, first = self._pair(0)
        description = derivation(replace(result, warnings=self._warnings), first)
        depth = "float32" if first.format in ANY_DEPTH and self._is_coarse else first.depth
        frames = ((each.mean, replace(image, depth=depth)) for each, image in self._pairs())
        write_stack_like(file, frames, replace(first, depth=depth), description, self._key)

    def _write_errors(self, file: BinaryIO) -> None:
        result, first = self._pair(0)
        errors = (each.std for each, _ in self._pairs())
        write_tiff_stack(file, errors, first, derivation(result, first), as_source=False)


def _json(description: dict[str, Any], **of_series: object) -> bytes:
    return json.dumps(description | {"series": description["series"] | of_series}, indent=2).encode()


def save_series(
    result: SeriesResult,
    series: Series,
    folder: str | os.PathLike[str],
    *,
    strength: float = 1.0,
    overwrite: bool = False,
) -> list[Path]:
    """As `save_result`: three files for each slice of a DICOM series, or for a whole stack.

    Args:
        result: What `denoise_series` returned.
        series: What it was given.
        folder: It is made if need be.
        strength: From 0, the input, to 1, the full estimate.
        overwrite: Whether to replace files of these names.

    Returns:
        The paths that were written.

    Example:
        >>> coldpost.save_series(coldpost.denoise_series(series), series, "denoised")
    """
    files = SeriesFiles(result, as_series(series), strength)
    sets = files.names()
    paths = [Path(folder) / name for names in sets for name in names.values()]
    with holding(Path(folder)) as held:
        if not overwrite:
            refuse_to_overwrite(paths)
        for index, names in enumerate(sets):
            held.write({names[part]: content for part, content in files.contents(index).items()})
    return paths
