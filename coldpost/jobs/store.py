"""Runs on disk, a folder each. docs/files.md describes the format."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import filelock
import platformdirs

from coldpost.atomic import replacing
from coldpost.errors import RunError, explain
from coldpost.images.image import Array
from coldpost.jobs import codec
from coldpost.jobs.work import KINDS, Work

FORMAT = 1
VERSIONS = {package: version(package) for package in ("coldpost", "torch", "numpy", "gpytorch")}

State = Literal["running", "finished", "stopped", "failed"]


@dataclass(frozen=True)
class Record:
    """What a list of runs shows. A run whose process died is still "running"."""

    id: str
    kind: Literal["denoise", "tune", "compare"]
    owner: str
    origin: Literal["dashboard", "command"]
    created: str
    name: str
    input_hash: str
    state: State = "running"
    summary: str = ""
    versions: dict[str, str] = field(default_factory=VERSIONS.copy)


@dataclass(frozen=True)
class Run:
    record: Record
    work: Work = field(repr=False)
    outcome: Any = field(default=None, repr=False)
    """A `Result`, a `Study` or a comparison's `Table`; None if the run has none yet."""


def fingerprint(work: Work) -> str:
    """The same for the same input and settings, so that a repeated command finds its run."""
    described = [type(work).__name__, codec.encode(work, {}), VERSIONS["coldpost"]]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


class Store:
    def __init__(self, data_dir: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(data_dir or os.environ.get("COLDPOST_DATA_DIR") or platformdirs.user_data_dir("coldpost"))

    def folder(self, run_id: str) -> Path:
        if not re.fullmatch(r"[\w-][\w .()-]{0,99}", run_id):
            raise RunError("There is no such run.")
        return self.root / "runs" / run_id

    def claim(self, run_id: str) -> filelock.BaseFileLock:
        """Lock a run against other processes. The lock dies with its process."""
        lock = filelock.FileLock(self.folder(run_id) / "lock", thread_local=False)
        try:
            (self.root / "runs").mkdir(0o700, parents=True, exist_ok=True)  # runs hold patients' images
            self.folder(run_id).mkdir(exist_ok=True)
            lock.acquire(blocking=False)
        except filelock.Timeout as error:
            raise RunError(f"Run {run_id} is in progress in another process.") from error
        except OSError as error:
            raise RunError(f"Cannot store runs in {self.root}: {error.strerror}.") from error
        return lock

    def save(self, run: Run) -> None:
        """Arrays first, then run.json in one rename, so a crash leaves the old run or the new."""
        folder = self.folder(run.record.id)
        arrays: dict[str, Array] = {}
        parts = {name: codec.encode(getattr(run, name), arrays) for name in ("record", "work", "outcome")}
        codec.save_arrays(arrays, folder / "arrays")
        with replacing(folder / "run.json") as file:
            file.write(json.dumps({"format": FORMAT, **parts}).encode())
        for path in [*(folder / "arrays").iterdir(), *folder.glob(".*.partial")]:
            if path.name not in arrays and (path.parent != folder or run.record.state != "running"):
                path.unlink(missing_ok=True)

    def discard_if_unsaved(self, run_id: str) -> None:
        """Give back the space of a run whose first save failed."""
        if not (self.folder(run_id) / "run.json").exists():
            shutil.rmtree(self.folder(run_id), ignore_errors=True)

    def record(self, run_id: str) -> Record:
        with self._reading(run_id) as (record, _):
            return record

    def open(self, run_id: str) -> Run:
        with suppress(RunError):  # a save in another process may have replaced the arrays meanwhile
            return self._open(run_id)
        return self._open(run_id)

    def scan(self) -> tuple[list[Record], dict[str, str]]:
        """The records, newest first, and what is wrong with each damaged folder."""
        records, damaged = [], {}
        for path in (self.root / "runs").glob("*/"):
            try:
                records.append(self.record(path.name))
            except RunError as error:
                damaged[path.name] = str(error)
        return sorted(records, key=lambda record: record.created, reverse=True), damaged

    def delete(self, run_id: str) -> None:
        if not self.folder(run_id).is_dir():
            raise RunError("There is no such run.")
        self.claim(run_id).release()
        shutil.rmtree(self.folder(run_id))

    def _open(self, run_id: str) -> Run:
        load = partial(codec.load_array, self.folder(run_id) / "arrays")
        with self._reading(run_id) as (record, data):
            kind = KINDS[record.kind]
            outcome = None if data["outcome"] is None else codec.decode(data["outcome"], kind.outcome, load)
            return Run(record, codec.decode(data["work"], kind.work, load), outcome)

    @contextmanager
    def _reading(self, run_id: str) -> Iterator[tuple[Record, Any]]:
        folder = self.folder(run_id)
        if not folder.is_dir():
            raise RunError("There is no such run.")
        try:
            data = json.loads((folder / "run.json").read_bytes())
            if data["format"] > FORMAT:
                raise RunError(f"Run {run_id} has format {data['format']}, which needs a newer coldpost.")
            yield codec.decode(data["record"] | {"id": run_id}, Record, partial(codec.load_array, folder)), data
        except RunError:
            raise
        except Exception as error:  # damaged data can fail in any way
            cause = (
                f"{Path(error.filename).name} is missing" if isinstance(error, FileNotFoundError) else explain(error)
            )
            raise RunError(f"Run {run_id} is damaged: {cause}.") from error
