"""Files, and sets of files, that appear whole or not at all."""

import json
import math
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import filelock
import tenacity

from coldpost.errors import RunError

Content = bytes | Callable[[BinaryIO], None]
"""A file's bytes, or a function that writes them."""

_ABANDONED_AFTER = 600  # seconds without a write to a partial file


@contextmanager
def replacing(path: Path, *, make_folder: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is completely on disk."""
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with _writing(path):
            if make_folder:
                path.parent.mkdir(parents=True, exist_ok=True)
            _remove_partials(path.parent, _ABANDONED_AFTER)
            with _synced(partial) as file:
                yield file
            _move(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


def refuse_to_overwrite(paths: Iterable[Path]) -> None:
    """Raise a `RunError` if any of `paths` is taken."""
    if taken := next(filter(os.path.lexists, paths), None):
        raise RunError(
            f"{taken} already exists: the folder holds another result, or an earlier one. "
            "Choose another folder, or give --overwrite."
        )


def check_writable(folder: Path) -> None:
    """Refuse, before long work, a folder that files could not be put into. It is not made yet."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    with _writing(folder):
        tempfile.TemporaryFile(dir=nearest).close()


@contextmanager
def holding(folder: Path) -> Iterator["HeldFolder"]:
    """`folder`, against other processes and threads, and rid of whatever a killed one had half written."""
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder / ".coldpost.lock"):
            held = HeldFolder(folder)
            held.settle()
            _remove_partials(folder, -math.inf)
            yield held


class HeldFolder:
    """Writes sets of files: the new ones are staged, the old ones moved aside, and the new ones moved in.

    The last file of a set is the first to leave and the last to arrive. So old and new are never
    seen together, and a set is whole if its last file is there.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stage = path / ".coldpost.partial"
        self._new, self._old, self._plan = (self._stage / name for name in ("new", "old", "plan"))

    def write(self, files: Mapping[str, Content]) -> None:
        """Write one set of files, given by name. After a failure, the folder is as it was."""
        if taken := next((name for name in files if (self.path / name).is_dir()), None):
            raise RunError(f"Cannot write {self.path / taken}: it is a folder.")
        try:
            self._new.mkdir(parents=True)
            self._old.mkdir()
            for name, content in files.items():
                with _writing(self.path / name), _synced(self._new / name) as file:
                    content(file) if callable(content) else file.write(content)
            with replacing(self._plan) as file:
                file.write(json.dumps(list(files)).encode())
            for name in reversed(list(files)):
                if os.path.lexists(self.path / name):
                    _move(self.path / name, self._old / name)
            for name in files:
                _move(self._new / name, self.path / name)
        finally:
            self.settle()

    def settle(self) -> None:
        """Undo a set that has not wholly arrived, and clear the stage. This too may be cut short and repeated."""
        if self._plan.exists():
            names = [Path(name).name for name in json.loads(self._plan.read_bytes())]
            if (self._new / names[-1]).exists():
                for name in names:
                    if not (self._new / name).exists() and (self.path / name).exists():
                        _move(self.path / name, self._new / name)
                for name in names:
                    if os.path.lexists(self._old / name):
                        _move(self._old / name, self.path / name)
            self._plan.unlink()
        shutil.rmtree(self._stage, ignore_errors=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """A lock that dies with its process and leaves no file behind."""
    while True:
        with path.open("ab") as opened, filelock.FileLock(path):
            # The holder before may have removed the file that this one waited for.
            if path.exists() and os.fstat(opened.fileno()).st_nlink:
                try:
                    yield
                finally:
                    with suppress(OSError):
                        path.unlink()
                return


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(PermissionError),
    wait=tenacity.wait_exponential(0.01, exp_base=3),
    stop=tenacity.stop_after_attempt(6),
    reraise=True,
)
def _move(source: Path, target: Path) -> None:
    """Windows refuses to replace a file for as long as a reader has it open."""
    source.replace(target)


def _remove_partials(folder: Path, older_than: float) -> None:
    for partial in folder.glob(f".{'[0-9a-f]' * 12}.partial"):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > older_than:
                partial.unlink()
