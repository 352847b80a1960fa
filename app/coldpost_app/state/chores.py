"""A page's slow steps, kept off the event loop that all pages share."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

PATIENCE = 0.02  # seconds: what is done by then shows in the same redraw


def _submit(thread: ThreadPoolExecutor, compute: Callable[..., Value], *arguments: Any) -> Future[Value]:
    future = thread.submit(compute, *arguments)
    wait([future], PATIENCE)
    return future


@dataclass
class _Chore:
    label: str
    compute: Callable[[], Any]
    finish: Callable[[Future[Any]], object]
    future: Future[Any] | None = None


class Chores:
    """Steps in strict order: each is computed in a thread once the one before it has finished on the event loop."""

    def __init__(self) -> None:
        self.finished = 0
        self._waiting: deque[_Chore] = deque()
        self._thread = ThreadPoolExecutor(1, "coldpost-page")

    @property
    def labels(self) -> list[str]:
        return [chore.label for chore in self._waiting]

    def add(self, label: str, compute: Callable[[], Value], finish: Callable[[Future[Value]], object]) -> None:
        self._waiting.append(_Chore(label, compute, finish))

    def cancel(self, label: str) -> None:
        self._waiting = deque(chore for chore in self._waiting if chore.label != label)

    def advance(self) -> None:
        while self._waiting:
            chore = self._waiting[0]
            chore.future = chore.future or _submit(self._thread, chore.compute)
            if not chore.future.done():
                return
            self._waiting.popleft()
            self.finished += 1
            chore.finish(chore.future)


class Follower(Generic[Key, Value]):
    """A slow function of a changing argument. Arguments that are overtaken while they wait are skipped."""

    def __init__(self, compute: Callable[[Key], Value]) -> None:
        self._compute, self._thread = compute, ThreadPoolExecutor(1, "coldpost-page")
        self._pending: tuple[Key, Future[Value]] | None = None
        self._done: tuple[Key, Future[Value]] | None = None

    @property
    def busy(self) -> bool:
        return self._pending is not None

    def follow(self, key: Key) -> tuple[Key, Future[Value]] | None:
        """The latest answer, and the argument that it is for, which may be an earlier one."""
        self._collect()
        if self._pending is None and (self._done is None or self._done[0] != key):
            self._pending = key, _submit(self._thread, self._compute, key)
            self._collect()
        return self._done

    def _collect(self) -> None:
        if self._pending and self._pending[1].done():
            self._done, self._pending = self._pending, None
