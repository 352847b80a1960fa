"""What has come of a series. Its slices lie on disk, so its memory does not grow with their number."""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from coldpost.atomic import replacing
from coldpost.errors import RunError
from coldpost.fitting.posterior import Posterior
from coldpost.fitting.result import Result
from coldpost.images.image import Array, Region
from coldpost.jobs import codec
from coldpost.noise.hints import Hints
from coldpost.noise.series import Key

MAPS = ("noisy", "mean", "std", "epistemic", "aleatoric")


@dataclass(frozen=True, eq=False)
class SeriesResult:
    """`result[index]` is one slice's `Result`. The maps are read-only, (slices, rows, columns), in stored values.

    `folder` has a `.npy` file for each of `MAPS`, and INDEX.json for each slice that is whole in all of them.
    """

    folder: Path = field(repr=False)
    length: int
    digest: str = field(repr=False)
    """Of the series."""
    region: Region | None = field(repr=False)
    hints: Hints = field(repr=False)
    keys: tuple[Key, ...] = field(repr=False)
    posterior: Posterior | None = field(default=None, repr=False)
    """Of the one fit that predicts all slices, under a preset that can do so."""
    done: int = 0

    @property
    def mean(self) -> Array:
        return self._whole("mean")

    @property
    def std(self) -> Array:
        return self._whole("std")

    @property
    def epistemic(self) -> Array:
        return self._whole("epistemic")

    @property
    def aleatoric(self) -> Array:
        return self._whole("aleatoric")

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each kind of warning once, with the slices that have it, and the figures of the first."""
        kinds: dict[str, dict[int, str]] = defaultdict(dict)
        for index in filter(self.has, range(self.length)):
            with self._disk("read"):
                for warning in json.loads(self._mark(index).read_bytes())["warnings"]:
                    kinds[re.sub(r"[\d.,]+", "", warning)][index] = warning
        return tuple(f"{_listed(list(found))}: {next(iter(found.values()))}" for found in kinds.values())

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Result]:
        return map(self.__getitem__, range(self.length))

    def __getitem__(self, index: int) -> Result:
        index = range(self.length)[index]
        if not self.has(index):
            raise RunError(f"Slice {index} is not denoised yet.")
        with self._disk("read"):
            data = json.loads(self._mark(index).read_bytes())
            result = codec.decode(data, Result, lambda name: np.array(self._map(MAPS[MAPS.index(name)])[index]))
        return replace(result, weights=self.posterior.weights if self.posterior else None)

    def has(self, index: int) -> bool:
        return self._mark(index).exists()

    def so_far(self, name: str) -> Array:
        """One of `MAPS`, finished or not. Only the slices that it `has` mean anything."""
        with self._disk("read"):
            return np.asarray(self._map(name))

    def clear(self, like: Array) -> None:
        """Make room for slices of the shape and precision of `like`, in place of any earlier ones."""
        with self._disk("write"):
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir()
            for name in MAPS:
                dtype = np.result_type(like, np.float32) if name in MAPS[:2] else np.float32
                np.lib.format.open_memmap(self.folder / f"{name}.npy", "w+", dtype, (self.length, *like.shape))

    def keep(self, index: int, result: Result) -> None:
        """Written, not mapped: a full disk is then an error, and not a crash."""
        with self._disk("write"):
            for name in MAPS:
                stack = self._map(name)
                with (self.folder / f"{name}.npy").open("r+b") as file:
                    file.seek(stack.offset + index * stack[0].nbytes)
                    file.write(getattr(result, name).astype(stack.dtype).tobytes())
                    file.flush()
                    os.fsync(file.fileno())
        # The codec would hash each map, and hold on to it until the garbage is next collected.
        no_maps: dict[str, Any] = dict.fromkeys(MAPS, np.empty(0))
        data = codec.encode(replace(result, weights=None, **no_maps), {}) | {name: name for name in MAPS}
        with replacing(self._mark(index), make_folder=False) as mark:
            mark.write(codec.dumps(data).encode())

    def _mark(self, index: int) -> Path:
        return self.folder / f"{index}.json"

    def _map(self, name: str) -> np.memmap[tuple[int, ...], np.dtype[np.floating]]:
        return np.lib.format.open_memmap(self.folder / f"{name}.npy", "r")

    def _whole(self, name: str) -> Array:
        if self.done < self.length:
            raise RunError(f"Only {self.done} of {self.length} slices are denoised; take them one by one.")
        return self.so_far(name)

    @contextmanager
    def _disk(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, LookupError) as error:
            cause = getattr(error, "strerror", None) or "they are damaged"
            raise RunError(f"Cannot {verb} the slices in {self.folder}: {cause}.") from error


def _listed(indices: list[int]) -> str:
    more = f" and {len(indices) - 5} more" if len(indices) > 5 else ""
    return f"Slice{'s' * (len(indices) > 1)} {', '.join(map(str, indices[:5]))}{more}"
