"""Runs on disk, a folder each. docs/runs.md describes the format."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from coldpost.atomic import replacing
from coldpost.errors import RunError
from coldpost.images.image import Array
from coldpost.images.series.series import Series
from coldpost.jobs import codec, migration
from coldpost.jobs.catalogue import FORMAT, PARTS, UPLOADS, Catalogue
from coldpost.jobs.run import Run
from coldpost.jobs.work import KINDS
from coldpost.networks.priors import PriorId


class Store(Catalogue):
    def save(self, run: Run[Any]) -> None:
        """Write a run into its claimed folder. run.json is renamed in last, so a crash leaves the old or the new."""
        folder = self.folder(run.record.id)
        arrays: dict[str, Array] = {}

        def adopt(own: Path) -> str:
            if own.parent != folder:  # the run is being copied
                shutil.copytree(own, folder / own.name, dirs_exist_ok=True)
            return own.name

        try:
            (folder / "arrays").mkdir(exist_ok=True)
            parts = {name: codec.encode(getattr(run, name), arrays, adopt) for name in PARTS}
        except FileNotFoundError as error:
            raise RunError(f"The folder of run {run.record.id} was deleted, so the run is not stored.") from error
        except OSError as error:
            raise RunError(f"Cannot write {folder}: {error.strerror}.") from error
        codec.save_arrays(arrays, folder / "arrays")
        with replacing(folder / "run.json", make_folder=False) as file:
            file.write(codec.dumps({"format": FORMAT, **parts}).encode())
        self._index.forget(run.record.id)
        for path in [*folder.glob("arrays/*"), *folder.glob(".*.partial")]:
            if path.name not in arrays and (path.parent != folder or run.record.state != "running"):
                with suppress(OSError):  # Windows keeps a file that is being read; the next save removes it
                    path.unlink()

    def keep_upload(self, run_id: str, key: str, uploaded: tuple[Series, ...]) -> None:
        """Store an upload beside a run. The runs of one `key` hold hard links to one file, which goes with the last."""
        path = self.folder(run_id) / UPLOADS / f"{key}.npz"
        try:
            path.parent.mkdir(exist_ok=True)
        except OSError as error:
            raise RunError(f"Cannot write {path.parent}: {error.strerror}.") from error
        if kept := self._upload(key):
            with suppress(OSError):  # where there are no links, the other run's file serves while it lasts
                os.link(kept, path)
            return
        packed = codec.Packed.of(uploaded)
        if self.quota and self.usage().used + sum(each.nbytes for each in packed.arrays.values()) > self.quota:
            raise RunError("The quota leaves no room for the upload.")
        with replacing(path, make_folder=False) as file:
            np.savez(file, allow_pickle=False, text=packed.text, **packed.arrays)

    def open_upload(self, key: str) -> tuple[Series, ...]:
        """The series of a stored upload; none if no run keeps it, or it is damaged."""
        if path := self._upload(key):
            damage = OSError, ValueError, KeyError, EOFError, BadZipFile, RunError
            with suppress(*damage), path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                arrays = {name.removesuffix(".npy"): stored[name] for name in stored.zip.namelist()}
                return codec.Packed(str(arrays.pop("text")), arrays).unpack(tuple[Series, ...])
        return ()

    def _upload(self, key: str) -> Path | None:
        return next(self.root.glob(f"runs/*/{UPLOADS}/{key}.npz"), None)

    def discard_if_unsaved(self, run_id: str) -> None:
        """Give back the space of a run whose first save failed."""
        if not (self.folder(run_id) / "run.json").exists():
            shutil.rmtree(self.folder(run_id), ignore_errors=True)

    def open(self, run_id: str) -> Run[Any]:
        with suppress(RunError):  # a save in another process may have replaced the arrays meanwhile
            return self._open(run_id)
        self._index.forget(run_id)
        return self._open(run_id)

    def _open(self, run_id: str) -> Run[Any]:
        folder = self.folder(run_id)
        load = cache(partial(codec.load_array, folder / "arrays"))
        with self._reading(run_id) as (record, data):
            kind = KINDS[record.kind]
            outcome = (
                None if data["outcome"] is None else codec.decode(data["outcome"], kind.outcome_type, load, folder)
            )
            run = Run(record, codec.decode(data["work"], kind, load), outcome)
            run = migration.with_displays(run) if data["format"] < 3 else run
            if data["format"] == 1:
                return migration.from_format_1(run)
            setup = None if data["setup"] is None else codec.decode(data["setup"], codec.Packed, load)
            return replace(run, priors=codec.decode(data["priors"], tuple[PriorId, ...]), setup=setup)
