"""A file from which an interrupted run continues."""

import time
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path

import cattrs
import numpy as np

from coldpost.atomic import replacing
from coldpost.deferred import Tensor, torch
from coldpost.fitting.result import Progress
from coldpost.images.image import Array
from coldpost.networks.priors import PriorId
from coldpost.notices import Notice

_LEAST_INTERVAL = 3.0  # seconds
_STATE = "state/"


class Checkpoint:
    """Belongs to one problem and one set of settings; its owner sees to that.

    It names its priors, as the weights are stored as offsets from their means, and its kind of device,
    as each kind draws other random numbers from a seed.
    """

    def __init__(self, path: Path, priors: Iterable[PriorId]) -> None:
        self.notice: Notice | None = None
        """Why `restore` could not use the file that it found."""
        self.folder = path.parent
        """The run's folder, in which work may keep what is too large for memory."""
        self._path = path
        self._priors = " ".join(sorted(f"{prior.name}:{prior.digest}" for prior in priors))
        self._due = time.monotonic() + _LEAST_INTERVAL

    def save_if_due(self, state: Mapping[str, Tensor], progress: Progress) -> None:
        """Saving takes at most a twentieth of the run's time."""
        if (started := time.monotonic()) < self._due:
            return
        arrays = {_STATE + name: tensor.cpu().numpy() for name, tensor in state.items()}
        with replacing(self._path, make_folder=False) as file:
            np.savez(file, allow_pickle=False, priors=self._priors, device=_device(state), **asdict(progress), **arrays)
        self._due = time.monotonic() + max(_LEAST_INTERVAL, 20 * (time.monotonic() - started))

    def restore(self, state: Mapping[str, Tensor], iterations: int) -> Progress | None:
        """Copy what was saved into `state`. A file that does not fit changes nothing, and leaves a `notice`."""
        try:
            saved = self._read(_device(state))
            return None if saved is None else self._apply(saved, state, iterations)
        except (OSError, KeyError, ValueError, EOFError, NotImplementedError, zipfile.BadZipFile):
            self.notice = Notice("checkpoint-damaged", "It started again, as its checkpoint is damaged.")
            return None

    def discard(self) -> None:
        for path in self.folder.glob(f"{self._path.stem}*.npz"):
            with suppress(OSError):
                path.unlink()

    def _read(self, device: str) -> dict[str, Array] | None:
        """The checkpoint of this kind of device. Another kind's is set aside, for when the run returns to it."""
        if self._path.exists():
            with self._path.open("rb") as file, np.load(file) as arrays:
                saved = dict(arrays)
            if (other := str(saved.get("device", device))) == device:
                return saved
            self._path.replace(self._aside(other))
            if not self._aside(device).exists():
                said = f"It started again on {device}, as its checkpoint is from {other}. That one is kept."
                self.notice = Notice("checkpoint-of-other-device", said)
        if not self._aside(device).exists():
            return None
        self._aside(device).replace(self._path)
        return self._read(device)

    def _apply(self, saved: dict[str, Array], state: Mapping[str, Tensor], iterations: int) -> Progress | None:
        shapes = {name: array.shape for name, array in saved.items() if name.startswith(_STATE)}
        wanted = {_STATE + name: tuple(tensor.shape) for name, tensor in state.items()}
        if (str(saved.get("priors")), shapes, int(saved.get("iterations", 0))) != (self._priors, wanted, iterations):
            said = "It started again, as its checkpoint is of another prior or another version of coldpost."
            self.notice = Notice("checkpoint-outdated", said)
            return None
        curve = {field.name: saved[field.name].tolist() for field in fields(Progress) if field.name in saved}
        progress = cattrs.structure(curve, Progress)
        for name, tensor in state.items():
            tensor.copy_(torch.from_numpy(saved[_STATE + name]))
        return progress

    def _aside(self, device: str) -> Path:
        return self._path.with_suffix(f".{device}.npz")


def _device(state: Mapping[str, Tensor]) -> str:
    return "cuda" if any(tensor.is_cuda for tensor in state.values()) else "cpu"
