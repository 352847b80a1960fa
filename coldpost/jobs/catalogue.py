"""The folders of the stored runs: their records, locks and sizes. It loads no fitting code, so a list is quick."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import cattrs
import filelock
import platformdirs

from coldpost.errors import RunError, explain, raise_lack_of_memory
from coldpost.jobs import space
from coldpost.jobs.index import Damage, Index
from coldpost.jobs.record import KINDS, Record
from coldpost.notices import Notice

Value = TypeVar("Value")

FORMAT = 4
PARTS = ("record", "work", "outcome", "priors", "setup")
UPLOADS = "uploads"
"""The folder, in a run's, of the files that it may share with other runs."""
_RECORDS = cattrs.Converter(detailed_validation=False, forbid_extra_keys=True)
_RECORDS.register_structure_hook(Notice, lambda said, _: Notice.of(said))
_PATIENCE = 0.5  # seconds to wait for a lock, which `is_claimed` takes for a moment


class NewerRunError(RunError):
    """A run that a later version may have written, and that this one must not replace."""


class UnknownKeyError(RunError):
    """Stored data has a key that no field stands for. Ignoring it could change what the rest means."""

    def __init__(self, key: str) -> None:
        super().__init__(f"the unknown name {key!r}")


def structure(converter: cattrs.Converter, data: Any, kind: type[Value]) -> Value:
    try:
        return converter.structure(data, kind)
    except cattrs.ForbiddenExtraKeysError as error:
        raise UnknownKeyError(min(error.extra_fields)) from error


class Catalogue:
    def __init__(self, data_dir: str | os.PathLike[str] | None = None, quota: str | None = None) -> None:
        """`quota` is a size such as "50GB", beyond which no new run starts."""
        quota = quota or os.environ.get("COLDPOST_QUOTA")
        self.quota = space.parse_size(quota) if quota else None
        self._sizes: dict[tuple[str, str], int] = {}
        self.root = Path(data_dir or os.environ.get("COLDPOST_DATA_DIR") or platformdirs.user_data_dir("coldpost"))
        self._index = Index(self.root / "runs", self._entry)

    def folder(self, run_id: str) -> Path:
        if not re.fullmatch(r"[^/\\:\0]{1,255}", run_id) or not run_id.strip(". "):
            raise RunError("There is no such run.")
        return self.root / "runs" / run_id

    def exists(self, run_id: str) -> bool:
        return os.path.isdir(self.folder(run_id))  # noqa: PTH112  (false for a name that the system refuses)

    def claim(self, run_id: str) -> filelock.BaseFileLock:
        """Make a run's folder, and lock it against other processes. The lock dies with its process."""
        lock = self._lock(run_id)
        try:
            (self.root / "runs").mkdir(0o700, parents=True, exist_ok=True)  # runs hold patients' images
            self.folder(run_id).mkdir(0o770, exist_ok=True)
            lock.acquire(_PATIENCE)
        except filelock.Timeout as error:
            raise RunError(f"Run {run_id} is in progress in another process.") from error
        except OSError as error:
            raise RunError(f"Cannot store runs in {self.root}: {error.strerror}.") from error
        return lock

    def is_claimed(self, run_id: str) -> bool:
        """Whether some process is at work on the run."""
        try:
            if (self.folder(run_id) / "lock").exists():
                self._lock(run_id).acquire(blocking=False).lock.release()
        except OSError as error:
            return isinstance(error, filelock.Timeout)
        return False

    def record(self, run_id: str) -> Record:
        with self._reading(run_id) as (record, _):
            return record

    def owner(self, run_id: str) -> str | None:
        """Even of a run that is damaged or too new. None if not that much can be read."""
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError, RunError):
            return str(json.loads((self.folder(run_id) / "run.json").read_bytes())["record"]["owner"])
        return None

    def scan(self, owner: str | None = None) -> tuple[list[Record], dict[str, str]]:
        """One owner's records or everyone's, newest first, and what is wrong with each damaged folder.

        A folder of which not even the owner can be read counts as everyone's.
        """
        entries = {
            run_id: entry
            for run_id, entry in self._index.scan().items()
            if owner is None or entry.owner in (owner, None)
        }
        records = [entry for entry in entries.values() if isinstance(entry, Record)]
        damaged = {run_id: entry.problem for run_id, entry in entries.items() if isinstance(entry, Damage)}
        return sorted(records, key=lambda record: record.created, reverse=True), damaged

    def size(self, record: Record) -> int:
        """A run's size in bytes, with its share of the uploads that it keeps."""
        return self._own_size(record) + sum(each.st_size // each.st_nlink for each in self._uploads(record))

    def usage(self) -> space.Usage:
        """The room that everyone's runs take, damaged ones included."""
        records, damaged = self.scan()
        wasted = sum(space.folder_size(self.root / "runs" / name) for name in damaged)
        return space.Usage(sum(map(self.size, records)) + wasted, self.quota)

    def prunable(self, older_than: float | None = None, keep: str | None = None) -> list[Record]:
        """The runs to delete so that none is `older_than` so many days, and the rest fit into the size `keep`."""
        records = self.scan()[0]
        freed = {record.id: self._own_size(record) for record in records}
        # The oldest go first, so an upload goes with the newest run that keeps it.
        last = {each.st_ino: (record.id, each.st_size) for record in records[::-1] for each in self._uploads(record)}
        for run_id, size in last.values():
            freed[run_id] += size
        most = None if keep is None else space.parse_size(keep)
        return space.surplus(records, lambda record: freed[record.id], older_than, most)

    def delete(self, run_id: str) -> None:
        """The lock is held until all else is gone, so nobody can take up a run that is half deleted."""
        if not self.exists(run_id):
            raise RunError("There is no such run.")
        folder, lock = self.folder(run_id), self.claim(run_id)
        try:
            (folder / "run.json").unlink(missing_ok=True)
            for path in [] if folder.is_symlink() else set(folder.iterdir()) - {folder / "lock"}:
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        except OSError as error:
            raise RunError(f"Cannot delete run {run_id}: {error.strerror}.") from error
        finally:
            lock.release()
        with suppress(OSError):
            (folder / "lock").unlink(missing_ok=True)
            folder.unlink() if folder.is_symlink() else folder.rmdir()

    def _own_size(self, record: Record) -> int:
        """A run's size without its uploads. That of a finished run is measured once."""
        key = record.id, record.created
        if key in self._sizes:
            return self._sizes[key]
        size = space.folder_size(self.folder(record.id), but=UPLOADS)
        if record.state == "finished" and not self.is_claimed(record.id):
            self._sizes[key] = size
        return size

    def _uploads(self, record: Record) -> list[os.stat_result]:
        with suppress(OSError):  # most runs have none
            return [path.stat() for path in (self.folder(record.id) / UPLOADS).iterdir()]
        return []

    def _lock(self, run_id: str) -> filelock.BaseFileLock:
        return filelock.FileLock(self.folder(run_id) / "lock", thread_local=False)

    def _entry(self, run_id: str) -> Record | Damage | None:
        try:
            return self.record(run_id)
        except RunError as error:
            with suppress(RunError):
                if not self.exists(run_id) or self.is_claimed(run_id):
                    return None
            return Damage(str(error), self.owner(run_id))

    @contextmanager
    def _reading(self, run_id: str) -> Iterator[tuple[Record, Any]]:
        if not self.exists(run_id):
            raise RunError("There is no such run.")
        try:
            data = json.loads((self.folder(run_id) / "run.json").read_bytes())
            if data["format"] > FORMAT:
                raise NewerRunError(f"Run {run_id} has format {data['format']}, which needs a newer coldpost.")
            if unknown := data.keys() - {"format", *PARTS} or {data["record"]["kind"]} - KINDS.keys():
                raise UnknownKeyError(min(unknown))
            record = structure(_RECORDS, data["record"] | {"id": run_id}, Record)
            yield replace(record, fraction=1) if record.state == "finished" else record, data
        except UnknownKeyError as error:
            raise NewerRunError(f"Run {run_id} holds {error}: it is damaged, or needs a newer coldpost.") from error
        except RunError:
            raise
        except Exception as error:  # damaged data can fail in any way
            raise_lack_of_memory(error)
            cause = (
                f"{Path(error.filename).name} is missing" if isinstance(error, FileNotFoundError) else explain(error)
            )
            raise RunError(f"Run {run_id} is damaged: {cause}.") from error
