"""Fits that are kept on disk, so that benchmarks share them and an interrupted one carries on."""

import hashlib
import os
import pickle
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from coldpost.api.arguments import runner_on
from coldpost.fitting.presets import PRESETS, resolve
from coldpost.fitting.result import Result
from coldpost.fitting.runner import Fit, Runner


class _Remembering:
    """A fit is known by its data, settings and design, not by its code: empty the folder when that changes."""

    def __init__(self, runner: Runner, folder: Path) -> None:
        self._runner, self._folder, self.stop = runner, folder, runner.stop

    @property
    def capacity(self) -> int:
        return self._runner.capacity

    def submit(self, fit: Fit) -> Future[Result]:
        problem, settings = fit.problem, resolve(fit.settings)
        key = repr((settings, PRESETS[settings.preset].design, problem.score.name)).encode()
        path = self._folder / f"{hashlib.sha256(key + problem.image.pixels.tobytes()).hexdigest()[:24]}.pickle"
        if path.exists():
            future: Future[Result] = Future()
            future.set_result(pickle.loads(path.read_bytes()))
            return future

        def keep(done: Future[Result]) -> None:
            if done.exception() is None and done.result().progress.fraction == 1:
                path.write_bytes(pickle.dumps(done.result()))

        future = self._runner.submit(fit)
        future.add_done_callback(keep)
        return future


@contextmanager
def remembering() -> Iterator[Runner]:
    """The local devices, which keep their fits in the folder that COLDPOST_FITS names, if it is set."""
    with runner_on(None) as runner:
        if folder := os.environ.get("COLDPOST_FITS"):
            Path(folder).mkdir(parents=True, exist_ok=True)
        yield _Remembering(runner, Path(folder)) if folder else runner
