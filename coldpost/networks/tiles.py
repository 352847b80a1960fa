"""The pyramid network applied to an image of any size, in overlapping tiles."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import torch
from torch import Tensor
from torch.nn import functional

from coldpost.cores import cpu_count
from coldpost.errors import StoppedError
from coldpost.networks import pyramid

_CORE = 512
_MARGIN = 64  # pixels further away than this have no measurable say


def orient(image: Tensor, orientation: int) -> Tensor:
    """One of the eight flips and turns of the last two axes."""
    flipped = image.flip([axis for axis in (-1, -2) if orientation & -axis])
    return flipped.mT if orientation & 4 else flipped


def _restore(image: Tensor, orientation: int) -> Tensor:
    return orient(image.mT if orientation & 4 else image, orientation & 3)


def _spans(size: int) -> list[slice]:
    step = math.ceil(size / math.ceil(size / _CORE) / pyramid.STRIDE) * pyramid.STRIDE
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def predict(weights: Tensor, noisy: Tensor, correlation: Tensor, orientation: int, stop: Event) -> Tensor:
    """The network's estimate and log variance, (2, rows, columns), for `noisy`, (rows, columns).

    Tiles are independent and each takes one thread, so the result does not depend on their order.
    """
    result = noisy.new_empty(2, *noisy.shape)

    @torch.no_grad()
    def fill(rows: slice, columns: slice) -> None:
        if stop.is_set():
            raise StoppedError("Stopped before there was a result.")
        top, left = max(rows.start - _MARGIN, 0), max(columns.start - _MARGIN, 0)
        tile = noisy[None, None, top : rows.stop + _MARGIN, left : columns.stop + _MARGIN]
        tile = functional.pad(tile, (0, -tile.shape[3] % pyramid.STRIDE, 0, -tile.shape[2] % pyramid.STRIDE), "reflect")
        outputs = _restore(torch.cat(pyramid.forward(weights, orient(tile, orientation), correlation), 1), orientation)
        result[:, rows, columns] = outputs[
            0, :, rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
        ]

    tiles = list(itertools.product(*map(_spans, noisy.shape)))
    if len(tiles) == 1 or noisy.device.type != "cpu":
        for tile in tiles:
            fill(*tile)
    else:
        with ThreadPoolExecutor(min(cpu_count(), 8), initializer=torch.set_num_threads, initargs=(1,)) as pool:
            list(pool.map(lambda tile: fill(*tile), tiles))
    return result
