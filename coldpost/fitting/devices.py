"""Choosing a device, and using it from one thread among several."""

from __future__ import annotations

import warnings
import weakref
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from coldpost.cores import one_thread
from coldpost.deferred import enable_grad, functional, torch
from coldpost.errors import DeviceError, raise_lack_of_memory
from coldpost.precision import full_precision

_STREAMS_IN_TORCH = 32


def find_devices(name: str | torch.device | None = None) -> list[torch.device]:
    """What `name` stands for: "cpu", "cuda:1", every usable GPU for "cuda", and those or else the CPU for None."""
    return list(_usable(name))


def find_device(name: str | torch.device | None = None) -> torch.device:
    """The first of those. The other GPUs are not tried, as that takes memory on each."""
    return next(_usable(name))


def gpus() -> list[torch.device]:
    """All that the driver shows, usable or not."""
    return [torch.device("cuda", i) for i in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]


def check_usable(gpu: torch.device) -> None:
    """torch also lists a GPU that its build has no kernels for, or that another program has taken."""
    try:
        ones = torch.ones(1, 1, 2, 2, device=gpu)
        functional.conv2d(ones, ones).item()
    except Exception as error:  # torch raises several kinds as it sets CUDA up
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise DeviceError(f"torch {torch.__version__} cannot compute on {gpu}: {cause}.") from error


def _usable(name: str | torch.device | None) -> Iterator[torch.device]:
    if str(name) == "cpu":
        yield torch.device("cpu")
        return
    present = gpus()
    known = {**({"cuda": present} if present else {}), **{str(gpu): [gpu] for gpu in present}}
    if name is not None and str(name) not in known:
        raise DeviceError(f"There is no device {str(name)!r} here; choose from {', '.join(['cpu', *known])}.")
    wanted, failures = known.get(str(name), present), 0
    for gpu in wanted:
        try:
            check_usable(gpu)
        except DeviceError as error:
            failures += 1
            if name is not None and failures == len(wanted):
                raise
            warnings.warn(f"{error} It is left out.", stacklevel=2)
        else:
            yield gpu
    if failures == len(wanted):
        yield torch.device("cpu")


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
                self._on_stream(),
                enable_grad(),
                torch.autocast(self.device.type, enabled=False),
                full_precision(),
            ):
                yield
        except torch.OutOfMemoryError as error:
            raise DeviceError(
                f"{self.device} ran out of memory; try a region, a smaller size or another device."
            ) from error
        except Exception as error:
            raise_lack_of_memory(error)
            raise

    @contextmanager
    def _on_stream(self) -> Iterator[None]:
        if self.stream is None:
            yield
            return
        # The device first: leaving a stream selects the one before it, which would open a context on cuda:0.
        with torch.cuda.device(self.device), torch.cuda.stream(self.stream):
            yield
            self.stream.synchronize()  # the caller may read a tensor on any other stream
