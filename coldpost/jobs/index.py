"""The records of all stored runs, each read once."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from coldpost.jobs.record import Record

_CLOCK_TICK = 2.0  # seconds: on some file systems, two changes this close leave one time stamp


class Damage(NamedTuple):
    """Why a folder cannot be read, and whose it is, if that much can."""

    problem: str
    owner: str | None


class _Entry(NamedTuple):
    stamp: tuple[int, ...] | None
    content: Record | Damage | None


class Index:
    """A finished run never changes. So while no folder comes or goes, a scan looks at the other runs alone."""

    def __init__(self, folder: Path, read: Callable[[str], Record | Damage | None]) -> None:
        """`read` gives None for a run that is just being made or deleted."""
        self._folder, self._read = folder, read
        self._entries: dict[str, _Entry] = {}
        self._listed: tuple[int, ...] | None = None
        self._lock = Lock()

    def scan(self) -> dict[str, Record | Damage]:
        with self._lock:
            stamp = _stamp(self._folder)
            if stamp is not None and stamp == self._listed:
                self._entries |= {
                    name: self._checked(name)
                    for name, (_, content) in self._entries.items()
                    if not (isinstance(content, Record) and content.state == "finished")
                }
            else:
                self._listed = stamp if stamp and time.time() - stamp[0] / 1e9 > _CLOCK_TICK else None
                self._entries = {name: self._checked(name) for name in self._names()}
            return {name: content for name, (_, content) in self._entries.items() if content is not None}

    def forget(self, run_id: str) -> None:
        """Have the next scan read this run again."""
        with self._lock:
            if run_id in self._entries:
                self._entries[run_id] = _Entry(None, None)

    def _names(self) -> list[str]:
        try:
            with os.scandir(self._folder) as entries:
                return [entry.name for entry in entries if entry.is_dir()]
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []

    def _checked(self, name: str) -> _Entry:
        stamp, known = _stamp(f"{self._folder}/{name}/run.json"), self._entries.get(name)
        if known and known.content and stamp and known.stamp == stamp:
            return known
        return _Entry(stamp, self._read(name))


def _stamp(path: Path | str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)  # noqa: PTH116  (making thousands of `Path`s takes longer than the calls)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
