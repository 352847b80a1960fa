"""What has come of a series. Its slices lie on disk, so its memory does not grow with their number."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from coldpost.caching import cached_property
from coldpost.errors import RunError
from coldpost.fitting.posterior import Posterior
from coldpost.fitting.result import Result
from coldpost.images.image import Array, Region
from coldpost.jobs import codec
from coldpost.jobs.slice_files import NamedFiles, NamelessFiles
from coldpost.noise.hints import Hints
from coldpost.noise.series import Key
from coldpost.notices import UNCODED, Notice

MAPS = ("noisy", "mean", "std", "epistemic", "aleatoric")


@dataclass(frozen=True, eq=False)
class SeriesResult:
    """`result[index]` is one slice's `Result`. The maps are read-only, (slices, rows, columns), in stored values."""

    folder: Path | None = field(repr=False)
    """The folder of its slices. If it is not to be stored it has none, and `nameless` holds them."""
    length: int
    digest: str = field(repr=False)
    """The SHA-256 of the series."""
    region: Region | None = field(repr=False)
    hints: Hints = field(repr=False)
    keys: tuple[Key, ...] = field(repr=False)
    posterior: Posterior | None = field(default=None, repr=False)
    """The posterior of the one fit that predicts all slices, under a preset that can do so."""
    done: int = 0
    nameless: NamelessFiles = field(default_factory=NamelessFiles, repr=False)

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
    def warnings(self) -> tuple[Notice, ...]:
        """Each kind of warning once, with the slices that have it, and the figures of the first."""
        kinds: dict[str, dict[int, Notice]] = defaultdict(dict)
        for index in filter(self.has, range(self.length)):
            with self._disk("read"):
                for warning in map(Notice.of, json.loads(self._files.read_mark(index))["warnings"]):
                    # Before format 4 there were no codes, and a kind is a sentence without its figures.
                    kinds[re.sub(r"[\d.,]+", "", warning) if warning.code == UNCODED else warning.code][index] = warning
        return tuple(next(iter(found.values())).about(_listed(list(found))) for found in kinds.values())

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Result]:
        return map(self.__getitem__, range(self.length))

    def __getitem__(self, index: int) -> Result:
        index = range(self.length)[index]
        if not self.has(index):
            raise RunError(f"Slice {index} is not denoised yet.")
        with self._disk("read"):
            data = json.loads(self._files.read_mark(index))
            result = codec.decode(data, Result, lambda name: np.array(self.so_far(MAPS[MAPS.index(name)])[index]))
        neighbours = tuple(
            replace(each, noisy=self._noisy[index + each.offset]) if self.has(index + each.offset) else each
            for each in result.neighbours
        )
        return replace(result, neighbours=neighbours, weights=self.posterior.weights if self.posterior else None)

    def has(self, index: int) -> bool:
        return self._files.has_mark(index)

    def so_far(self, name: str) -> Array:
        """One of `MAPS`, finished or not. Only the slices that it `has` mean anything."""
        with self._disk("read"), self._files.open(name) as file:
            return np.asarray(_mapped(file))

    def clear(self, like: Array) -> None:
        """Make room for slices of the shape and precision of `like`, in place of any earlier ones."""
        with self._disk("write"):
            self._files.clear(MAPS)
            for name in MAPS:
                dtype = np.result_type(like, np.float32) if name in MAPS[:2] else np.float32
                with self._files.open(name, to_write=True) as file:
                    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (self.length, *like.shape)}
                    np.lib.format.write_array_header_1_0(file, header)
                    file.truncate(file.tell() + self.length * like.size * np.dtype(dtype).itemsize)

    def keep(self, index: int, result: Result) -> None:
        """Store one slice. It is written, not mapped, so that a full disk is an error and not a crash."""
        with self._disk("write"):
            for name in MAPS:
                with self._files.open(name, to_write=True) as file:
                    stack = _mapped(file)
                    file.seek(stack.offset + index * stack[0].nbytes)
                    file.write(getattr(result, name).astype(stack.dtype).tobytes())
                    file.flush()
                    os.fsync(file.fileno())
        # The codec would hash each map, and hold on to it until the garbage is next collected.
        no_maps: dict[str, Any] = dict.fromkeys(MAPS, np.empty(0))
        data = codec.encode(replace(result, weights=None, **no_maps), {}) | {name: name for name in MAPS}
        self._files.write_mark(index, codec.dumps(data).encode())

    @cached_property
    def _noisy(self) -> Array:
        """Mapped once for all slices' neighbours, as each mapping holds a file descriptor."""
        return self.so_far("noisy")

    @property
    def _files(self) -> NamedFiles | NamelessFiles:
        return self.nameless if self.folder is None else NamedFiles(self.folder)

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
            raise RunError(f"Cannot {verb} the slices in {self._files.folder}: {cause}.") from error


def _mapped(file: BinaryIO) -> np.memmap[tuple[int, ...], np.dtype[np.floating]]:
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind != "f":
        raise ValueError("a map holds floats")
    return np.memmap(file, dtype, "r", file.tell(), shape)


def _listed(indices: list[int]) -> str:
    more = f" and {len(indices) - 5} more" if len(indices) > 5 else ""
    return f"Slice{'s' * (len(indices) > 1)} {', '.join(map(str, indices[:5]))}{more}"
