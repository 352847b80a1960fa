"""Where a series' results lie: in a run's folder, or in files that no name leads to."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Lock
from typing import BinaryIO

from coldpost.atomic import replacing


class NamedFiles:
    """NAME.npy for each map, and a mark, INDEX.json, for each slice that is whole in all of them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def clear(self, maps: tuple[str, ...]) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        for name in maps:
            (self.folder / f"{name}.npy").touch()

    def open(self, name: str, *, to_write: bool = False) -> BinaryIO:
        path = self.folder / f"{name}.npy"
        return path.open("r+b") if to_write else path.open("rb")

    def has_mark(self, index: int) -> bool:
        return self._mark(index).exists()

    def read_mark(self, index: int) -> bytes:
        return self._mark(index).read_bytes()

    def write_mark(self, index: int, mark: bytes) -> None:
        with replacing(self._mark(index), make_folder=False) as file:
            file.write(mark)

    def _mark(self, index: int) -> Path:
        return self.folder / f"{index}.json"


class NamelessFiles:
    """The slices in temporary files that the system takes back, so a killed process leaves no patient's image."""

    def __init__(self) -> None:
        self._maps: dict[str, BinaryIO] = {}
        self._marks: dict[int, bytes] = {}
        self._lock, self._closer = Lock(), ExitStack()
        weakref.finalize(self, self._closer.close)

    @property
    def folder(self) -> Path:
        return Path(tempfile.gettempdir())

    def clear(self, maps: tuple[str, ...]) -> None:
        self._maps = {name: self._closer.enter_context(tempfile.TemporaryFile()) for name in maps}  # noqa: SIM115
        self._marks = {}

    @contextmanager
    def open(self, name: str, *, to_write: bool = False) -> Iterator[BinaryIO]:
        with self._lock:  # all users share the file's position
            self._maps[name].seek(0)
            yield self._maps[name]

    def has_mark(self, index: int) -> bool:
        return index in self._marks

    def read_mark(self, index: int) -> bytes:
        return self._marks[index]

    def write_mark(self, index: int, mark: bytes) -> None:
        self._marks[index] = mark
