"""Worker threads that share the local devices fairly.

A fit is a generator, so a worker advances it by one snapshot and then chooses again. The turn goes to
the owner, and then the job, that has waited longest, so nobody waits for another's long search.
"""

from __future__ import annotations

import atexit
import itertools
from collections import Counter
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Condition, Event, Thread
from typing import Any, TypeVar

from coldpost.cores import cpu_count
from coldpost.deferred import torch
from coldpost.errors import StoppedError
from coldpost.fitting.result import Result
from coldpost.fitting.runner import Fit
from coldpost.images.image import Array

Value = TypeVar("Value")

_WORKERS_PER_GPU = 4  # the candidates of a search step, each on its own stream
_MOST_CPU_WORKERS = 8
_JOBS_PER_WORKER = 3  # every started job holds memory
_JOBS_PER_OWNER = 2


@dataclass(eq=False)
class Share:
    """One job's `Runner`."""

    scheduler: Scheduler
    owner: str
    stop: Event = field(default_factory=Event)
    is_watched: bool = False
    preview: Array | None = None
    """If it is watched: the first pass of the fit in progress, as far as it has come."""
    last_turn: int = 0

    @property
    def capacity(self) -> int:
        return self.scheduler.capacity

    def submit(self, fit: Fit) -> Future[Result]:
        show = partial(setattr, self, "preview")
        fit = replace(fit, on_preview=show) if self.is_watched else fit
        future = self.scheduler.enqueue(_Task(self, partial(_turns_of_fit, fit, self.stop)))
        future.add_done_callback(lambda _: show(None))
        return future

    def call(self, function: Callable[[torch.device], Value]) -> Future[Value]:
        """Run something short on a device, in the owner's next turn."""

        def one_turn(device: torch.device) -> Generator[None, None, Value]:
            yield from ()
            return function(device)

        return self.scheduler.enqueue(_Task(self, one_turn, is_brief=True))


def _turns_of_fit(task: Fit, stop: Event, device: torch.device) -> Generator[None, None, Result]:
    with closing(task.snapshots(device, stop)) as snapshots:
        for result in snapshots:
            task.on_snapshot(result)
            task.on_progress(result.progress)
            if result.progress.fraction == 1:
                return result
            yield
    raise StoppedError("Stopped.")


@dataclass(eq=False)
class _Task:
    share: Share
    begin: Callable[[torch.device], Generator[None, None, Any]]
    """Gives a generator that yields after each turn, and returns the result."""
    is_brief: bool = False
    """It holds no memory between turns, so the limits on started jobs do not apply."""
    future: Future[Any] = field(default_factory=Future)
    device: torch.device | None = None
    turns: Generator[None, None, Any] | None = None
    busy: bool = False

    def advance(self, device: torch.device) -> Exception | None:
        """Take one turn. Returns how the task ended, if it has: a `StopIteration` holds the result."""
        self.turns = self.turns or self.begin(device)
        if self.share.stop.is_set():
            self.turns.close()
            return StoppedError("Stopped.")
        try:
            next(self.turns)
        except StopIteration as ending:
            return ending.with_traceback(None)  # whose frames hold the result in a cycle
        except Exception as ending:
            return ending
        return None


class Scheduler:
    def __init__(self, devices: list[torch.device]) -> None:
        self.devices = devices
        self._tasks: list[_Task] = []
        self._changed = Condition()
        self._clock = itertools.count(1)
        self._owner_turns: Counter[str] = Counter()
        self._closed = False
        each = _WORKERS_PER_GPU if devices[0].type == "cuda" else min(cpu_count(), _MOST_CPU_WORKERS)
        self._workers = [
            Thread(target=self._work, args=(device,), name="coldpost-worker", daemon=True) for device in devices * each
        ]
        for worker in self._workers:
            worker.start()
        atexit.register(self.close)  # a thread that is inside torch at exit aborts the process

    @property
    def capacity(self) -> int:
        """How many fits run at the same moment."""
        return len(self._workers)

    def runner(self, owner: str = "", stop: Event | None = None, is_watched: bool = False) -> Share:
        return Share(self, owner, stop or Event(), is_watched)

    def enqueue(self, task: _Task) -> Future[Any]:
        with self._changed:
            if self._closed:
                raise StoppedError("Stopped.")
            self._tasks.append(task)
            self._changed.notify()
        return task.future

    def place(self, runner: object) -> int | None:
        """A job's place, from 1, among those that wait to start; None if it is not waiting."""
        with self._changed:
            started = {task.share for task in self._tasks if task.device}
            waiting = dict.fromkeys(
                task.share for task in sorted(self._tasks, key=self._priority) if task.share not in started
            )
        return next((place for place, share in enumerate(waiting, 1) if share is runner), None)

    def close(self) -> None:
        """Stop every fit and wait for the workers."""
        atexit.unregister(self.close)
        with self._changed:
            self._closed = True
            for task in self._tasks:
                task.share.stop.set()
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()

    def _priority(self, task: _Task) -> tuple[int, int, bool]:
        return self._owner_turns[task.share.owner], task.share.last_turn, task.device is None

    def _choose(self, device: torch.device) -> _Task | None:
        idle = [task for task in self._tasks if not task.busy]
        started = [task for task in self._tasks if task.device]
        jobs = {task.share for task in started}
        jobs_of = Counter(share.owner for share in jobs)
        on_device = sum(task.device == device for task in started)
        workers = self.capacity // len(self.devices)

        def may_run(task: _Task) -> bool:
            if task.device:
                return task.device == device
            if on_device < workers or task.is_brief:
                return True
            has_room = on_device < _JOBS_PER_WORKER * workers and jobs_of[task.share.owner] < _JOBS_PER_OWNER
            return has_room and task.share not in jobs

        stopped = (task for task in idle if task.share.stop.is_set())
        return next(stopped, None) or min(filter(may_run, idle), key=self._priority, default=None)

    def _work(self, device: torch.device) -> None:
        while self._take_turn(device):
            pass

    def _take_turn(self, device: torch.device) -> bool:
        with self._changed:
            while (task := self._choose(device)) is None:
                if self._closed:
                    return False
                self._changed.wait(0.2 if self._tasks else None)  # setting `stop` notifies nobody
            task.busy, task.device = True, task.device or device
            self._owner_turns[task.share.owner] = task.share.last_turn = next(self._clock)
        ending = task.advance(device)
        with self._changed:
            task.busy = False
            if ending is not None:
                self._tasks.remove(task)
            self._changed.notify_all()
        if isinstance(ending, StopIteration):
            task.future.set_result(ending.value)
        elif ending is not None:
            task.future.set_exception(ending)
        return True
