"""Choosing a device, and using it from one thread among several."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from coldpost.errors import DeviceError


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


class Lane:
    """One run's share of a device: a CPU thread, and on a GPU also a stream of its own.

    One thread makes a seed give the same bits whatever else runs, and on networks this small a
    second run is a better use of another core than a second thread.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    @contextmanager
    def active(self) -> Iterator[None]:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.cuda.stream(self._stream) if self._stream else nullcontext(), torch.enable_grad():
                yield
        except (torch.OutOfMemoryError, MemoryError) as error:
            raise DeviceError(
                f"{self.device} ran out of memory; try a region, a smaller size or another device."
            ) from error
        finally:
            torch.set_num_threads(threads)
