"""A file from which an interrupted run continues."""

import time
import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from coldpost.atomic import replacing
from coldpost.fitting.result import Progress

_LEAST_INTERVAL = 3.0  # seconds


class Checkpoint:
    """Belongs to one problem and one set of settings; its owner sees to that."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._due = time.monotonic() + _LEAST_INTERVAL

    def save_if_due(self, state: dict[str, Tensor], progress: Progress) -> None:
        """Saving takes at most a twentieth of the run's time."""
        if (started := time.monotonic()) < self._due:
            return
        arrays = {name: tensor.cpu().numpy() for name, tensor in state.items()}
        with replacing(self._path) as file:
            np.savez(
                file, allow_pickle=False, at=progress.steps, scores=progress.scores, seconds=progress.seconds, **arrays
            )
        self._due = time.monotonic() + max(_LEAST_INTERVAL, 20 * (time.monotonic() - started))

    def restore(self, state: dict[str, Tensor], iterations: int) -> Progress | None:
        """Copy what was saved into `state`. A missing, damaged or foreign file changes nothing."""
        try:
            with self._path.open("rb") as file, np.load(file) as saved:
                tensors = {name: torch.from_numpy(saved[name]) for name in state}
                progress = Progress(
                    iterations, tuple(saved["at"].tolist()), tuple(saved["scores"].tolist()), float(saved["seconds"])
                )
        except (OSError, KeyError, ValueError, EOFError, NotImplementedError, zipfile.BadZipFile):
            return None
        if any(tensors[name].shape != tensor.shape for name, tensor in state.items()):
            return None
        for name, tensor in state.items():
            tensor.copy_(tensors[name])
        return progress
