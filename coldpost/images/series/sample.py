"""A bounded, evenly spread sample of any number of images, which are read one at a time."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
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
    def of(cls, source: Any, is_paired: bool = False) -> "Sample":
        """From a series, a 3-D array, the path of a folder or a stack, or any number of arrays, images or paths.

        Two that are paired, and of one total, take the same places. For that every file is opened, as names need not
        be in the order of the slices.
        """
        if isinstance(source, Series) or getattr(source, "ndim", 0) == 3:
            return cls.of_series([as_series(source)])
        if isinstance(source, str | os.PathLike | Image) or getattr(source, "ndim", 0) == 2:
            source = [source]
        if not isinstance(source, Iterable):
            raise ImageError(f"Give arrays, images, a series or a folder, not a {type(source).__name__}.")
        first = list(islice(rest := iter(source), 1))
        if not (first and isinstance(first[0], str | os.PathLike | Series)):
            return cls(*_spread(partial(as_image, each) for each in chain(first, rest)))
        items = [*first, *rest]
        if all(isinstance(each, Series) for each in items):
            return cls.of_series(items)
        if not all(isinstance(each, str | os.PathLike) for each in items):
            raise ImageError("Give either paths, or series, or arrays and images.")
        return cls.of_files([file for each in items for file in files_at(Path(each))], is_paired)

    @classmethod
    def of_files(cls, files: Sequence[SeriesFile], is_paired: bool = False) -> "Sample":
        """What is no image is left out."""
        named = natsorted(files, key=lambda file: file.path or file.name)
        opened = named if is_paired else _spread(named)[0]
        found = natsorted(series_among(opened)[0], key=lambda series: series.files[0].path or series.name)
        sample = cls.of_series(found)
        return cls(sample.readers, sample.total + len(files) - len(opened))

    @classmethod
    def of_series(cls, found: Sequence[Series]) -> "Sample":
        return cls(*_spread(partial(series.__getitem__, index) for series in found for index in range(len(series))))


def _spread(source: Iterable[Item]) -> tuple[list[Item], int]:
    """Some items, whose places depend on their count alone, and that count. Few more are held at any time."""
    kept: list[Item] = []
    stride, count = 1, 0
    for count, item in enumerate(source, 1):
        if (count - 1) % stride == 0:
            kept.append(item)
        if len(kept) > 2 * MOST_SAMPLED - 8:
            kept, stride = kept[::2], 2 * stride
    places = np.linspace(0, len(kept) - 1, min(len(kept), MOST_SAMPLED)).round().astype(int)
    return [kept[place] for place in places], count
