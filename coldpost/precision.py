"""Full float32 while any fit computes. TF32, torch's default on a GPU, keeps 10 bits of a pixel that has up to 16."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock
from typing import Any

from coldpost.deferred import torch

_lock, _undo = Lock(), ExitStack()
_users = 0


@contextmanager
def full_precision() -> Iterator[None]:
    """torch's switches are the whole process's, so the first user sets them and the last puts them back."""
    global _users
    with _lock:
        if not _users:
            _switch()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()


def _switch() -> None:
    """torch also has two older switches, and raises for whoever reads one that disagrees with the newer."""
    backends: Any = torch.backends
    mkldnn, cudnn = backends.mkldnn, backends.cudnn
    switches = mkldnn.conv, mkldnn.matmul, cudnn.conv, cudnn.rnn, backends.cuda.matmul
    for switch in switches:
        _undo.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
    with suppress(RuntimeError):
        _undo.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
        cudnn.allow_tf32 = False
    with suppress(RuntimeError):
        _undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
    for switch in switches:
        switch.fp32_precision = "ieee"
