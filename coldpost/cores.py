"""The processor cores that this process may use."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from coldpost.deferred import torch

_lock = threading.Lock()
_confined: set[int] = set()
_usual = 1


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def one_thread() -> Iterator[None]:
    """Make torch compute on the calling thread alone, and leave its thread count as it was found.

    torch keeps a count for each thread, but a thread first takes whichever count was set last anywhere.
    So that is taken before ours is set, and a 1 that came from another confined thread is not put back.
    """
    global _usual
    if (thread := threading.get_ident()) in _confined:
        yield
        return
    with _lock:
        own = torch.get_num_threads()
        _usual = _usual if _confined else own
        _confined.add(thread)
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            torch.set_num_threads(own if own > 1 else _usual)
            _confined.remove(thread)
