"""A bounded, evenly spread sample of any number of images, which are read one at a time."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from natsort import natsorted

from coldpost.errors import ImageError
from coldpost.images.image import Image, as_image
from coldpost.images.series.folders import files_at
from coldpost.images.series.grouping import series_among
from coldpost.images.series.series import Series, SeriesFile, as_series

Item = TypeVar("Item")

MOST_SAMPLED = 48


@dataclass(frozen=True)
class Sample:
    readers: Sequence[Callable[[], Image]]
    total: int
    """How many images it stands for. A file that was not opened counts as one."""

    @classmethod
    def of(cls, source: Any) -> "Sample":
        """From a series, a 3-D array, the path of a folder or a stack, or any number of arrays, images or paths."""
        if isinstance(source, Series) or getattr(source, "ndim", 0) == 3:
            return cls.of_series([as_series(source)])
        if isinstance(source, str | os.PathLike | Image) or getattr(source, "ndim", 0) == 2:
            source = [source]
        if not isinstance(source, Iterable):
            raise ImageError(f"Give arrays, images, a series or a folder, not a {type(source).__name__}.")
        items, total = _thinned(source)
        if items and all(isinstance(each, str | os.PathLike) for each in items):
            sample = cls.of_files([file for each in items for file in files_at(Path(each))])
            return cls(sample.readers, sample.total + total - len(items))
        if items and all(isinstance(each, Series) for each in items):
            return cls.of_series(items)
        return cls([partial(as_image, each) for each in _spread(items)], total)

    @classmethod
    def of_files(cls, files: Sequence[SeriesFile]) -> "Sample":
        """What is no image is left out."""
        opened = _spread(natsorted(files, key=lambda file: file.path or file.name))
        found = natsorted(series_among(opened)[0], key=lambda series: series.files[0].path or series.name)
        sample = cls.of_series(found)
        return cls(sample.readers, sample.total + len(files) - len(opened))

    @classmethod
    def of_series(cls, found: Sequence[Series]) -> "Sample":
        readers = [partial(series.__getitem__, index) for series in found for index in range(len(series))]
        return cls(_spread(readers), len(readers))


def _spread(items: Sequence[Item]) -> list[Item]:
    return [items[index] for index in np.linspace(0, len(items) - 1, min(len(items), MOST_SAMPLED)).round().astype(int)]


def _thinned(source: Iterable[Item]) -> tuple[list[Item], int]:
    """Every first, second, fourth... item, whichever leaves few enough, and how many there were."""
    kept: list[Item] = []
    stride, count = 1, 0
    for count, item in enumerate(source, 1):
        if (count - 1) % stride == 0:
            kept.append(item)
        if len(kept) > 3 * MOST_SAMPLED // 2:
            kept, stride = kept[::2], 2 * stride
    return kept, count
