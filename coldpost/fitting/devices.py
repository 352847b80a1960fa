"""Choosing a device, and using it from one thread among several."""

import weakref
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import Lock

import torch

from coldpost.cores import one_thread
from coldpost.errors import DeviceError

_STREAMS_IN_TORCH = 32


def find_devices(name: str | torch.device | None = None) -> list[torch.device]:
    """What `name` stands for: "cpu", "cuda:1", every GPU for "cuda", and the GPUs or else the CPU for None."""
    gpus = [
        torch.device("cuda", index) for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    ]
    known = {"cpu": [torch.device("cpu")], **({"cuda": gpus} if gpus else {}), **{str(gpu): [gpu] for gpu in gpus}}
    if name is None:
        return gpus or known["cpu"]
    if str(name) not in known:
        raise DeviceError(f"There is no device {str(name)!r} here; choose from {', '.join(known)}.")
    return known[str(name)]


class _Streams:
    """One GPU's. torch hands out the same few in turn, and a fit on another's would be captured into its graph."""

    def __init__(self) -> None:
        self.free: deque[torch.cuda.Stream] = deque()
        self._known: set[int] = set()

    def take(self, device: torch.device) -> torch.cuda.Stream:
        if self.free:
            return self.free.pop()
        for _ in range(_STREAMS_IN_TORCH):
            if (stream := torch.cuda.Stream(device)).cuda_stream not in self._known:
                self._known.add(stream.cuda_stream)
                return stream
        raise DeviceError(f"{device} cannot run more than {_STREAMS_IN_TORCH} fits at once.")


_streams: defaultdict[torch.device, _Streams] = defaultdict(_Streams)
_streams_lock = Lock()


class Lane:
    """One run's share of a device: a CPU thread, and on a GPU also a stream of its own, for as long as it lives.

    One thread makes a seed give the same bits whatever else runs, and on networks this small a
    second run is a better use of another core than a second thread.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, None
        if device.type == "cuda":
            with _streams_lock:
                streams = _streams[device]
                self.stream = streams.take(device)
            weakref.finalize(self, streams.free.append, self.stream)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Whatever the caller has switched off or on, training gets gradients and full precision."""
        try:
            with (
                one_thread(),
                nullcontext() if self.stream is None else torch.cuda.stream(self.stream),
                torch.inference_mode(False),
                torch.enable_grad(),
                torch.autocast(self.device.type, enabled=False),
            ):
                yield
        except (torch.OutOfMemoryError, MemoryError) as error:
            raise DeviceError(
                f"{self.device} ran out of memory; try a region, a smaller size or another device."
            ) from error
