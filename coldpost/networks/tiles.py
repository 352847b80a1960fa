"""A denoising network applied to an image of any size, in overlapping tiles."""

import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import ClassVar, NamedTuple, Protocol

from coldpost.cores import cpu_count, one_thread
from coldpost.deferred import Tensor, no_grad, torch
from coldpost.errors import StoppedError

_CORE = 512
_MARGIN = 48  # pixels further away move the estimate by under a hundredth of the noise

Watcher = Callable[[tuple[slice, slice], Tensor], None]
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    """Have `predict` call it, from any thread, with each tile's place and estimate, if an image has several."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


class Denoiser(Protocol):
    stride: ClassVar[int]

    def forward(self, weights: Tensor, noisy: Tensor, deviation: Tensor, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        """The noise, and the log variance of the error that is left, both in units of `deviation`."""


class NetworkInput(NamedTuple):
    """What the network is shown: an image and its noise's deviation, (rows, columns), and the noise's spectrum.

    A network with conditioning or further spectra has them stacked behind `noisy` and `spectrum`.
    """

    noisy: Tensor
    deviation: Tensor
    spectrum: Tensor

    def cropped(self, rows: slice, columns: slice) -> "NetworkInput":
        return NetworkInput(self.noisy[..., rows, columns], self.deviation[rows, columns], self.spectrum)

    def padded(self, stride: int) -> "NetworkInput":
        """Mirrored at the bottom and the right, up to sides that are multiples of `stride`, and at least twice it."""

        def mirrored(size: int) -> Tensor | slice:
            positions = torch.arange(max(math.ceil(size / stride), 2) * stride, device=self.noisy.device)
            return slice(None) if len(positions) == size else torch.minimum(positions, 2 * size - 1 - positions)

        rows, columns = map(mirrored, self.deviation.shape)
        return NetworkInput(self.noisy[..., rows, :][..., columns], self.deviation[rows][:, columns], self.spectrum)

    def turned(self, orientation: int) -> "NetworkInput":
        return NetworkInput(*(orient(part, orientation) for part in self))

    def batched(self) -> "NetworkInput":
        """The input as a network takes it: each part (1, channels, height, width)."""
        return NetworkInput(*(part.reshape(1, -1, *part.shape[-2:]) for part in self))


def orient(image: Tensor, orientation: int) -> Tensor:
    """One of the eight flips and turns of the last two axes."""
    flipped = image.flip([axis for axis in (-1, -2) if orientation & -axis])
    return flipped.mT if orientation & 4 else flipped


def _restore(image: Tensor, orientation: int) -> Tensor:
    return orient(image.mT if orientation & 4 else image, orientation & 3)


def _spans(size: int, stride: int) -> list[slice]:
    step = math.ceil(size / math.ceil(size / _CORE) / stride) * stride
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def predict(network: Denoiser, weights: Tensor, shown: NetworkInput, orientation: int, stop: Event) -> Tensor:
    """The network's estimate of the clean image and the variance of its error, (2, rows, columns).

    Tiles are independent and each takes one thread, so the result does not depend on their order.
    """
    result, watcher = shown.noisy.new_empty(2, *shown.deviation.shape), _watcher.get()
    tiles = list(itertools.product(*(_spans(size, network.stride) for size in shown.deviation.shape)))

    @one_thread()
    @no_grad()
    def fill(rows: slice, columns: slice) -> None:
        if stop.is_set():
            raise StoppedError("Stopped before there was a result.")
        top, left = max(rows.start - _MARGIN, 0), max(columns.start - _MARGIN, 0)
        tile = shown.cropped(slice(top, rows.stop + _MARGIN), slice(left, columns.stop + _MARGIN))
        batch = tile.padded(network.stride).turned(orientation).batched()
        outputs = _restore(torch.cat(network.forward(weights, *batch), 1)[0], orientation)
        noise, log_variance = outputs[:, rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
        noisy, deviation, _ = shown.cropped(rows, columns)
        image = noisy if noisy.ndim == 2 else noisy[0]
        result[:, rows, columns] = torch.stack([image - deviation * noise, deviation**2 * log_variance.exp()])
        if watcher and len(tiles) > 1:
            watcher((rows, columns), result[0, rows, columns])

    if len(tiles) == 1 or weights.device.type != "cpu":
        for tile in tiles:
            fill(*tile)
    else:
        with ThreadPoolExecutor(min(cpu_count(), 8)) as pool:
            list(pool.map(lambda tile: fill(*tile), tiles))
    return result
