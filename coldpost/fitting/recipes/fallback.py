"""The parts of an image that are unlike a learnt prior's collection. There it would draw its subject from the noise."""

from __future__ import annotations

from threading import Event

from coldpost.deferred import Tensor, functional
from coldpost.networks.priors import PHANTOMS
from coldpost.networks.tiles import NetworkInput, predict, watching

_CELL = 8  # pixels
_WHOLLY, _PARTLY = 0.3, 0.42  # of the usual ratio of the two errors
_MOST_USUAL = 2.0


def fallback(
    shown: NetworkInput, mean: Tensor, expected: Tensor, valid: Tensor, gain: float, stop: Event
) -> tuple[Tensor, Tensor] | None:
    """The general prior's mean and expected squared error, (2, rows, columns), and their share in each pixel, if any.

    It is where they err far less than the learnt prior's `mean` and `expected`. The general prior may be sure of
    itself where it erases a texture, so the ratio counts against its usual value in this image. On a part like the
    collection, the two means differ by at least as much as the learnt prior's `gain` in dB implies.
    """
    with watching(None):
        general = predict(PHANTOMS.network, PHANTOMS.mean.to(mean.device), shown, 0, stop)
    weights = valid / shown.deviation**2
    own, apart, learnt = (_local(each * weights) for each in (general[1], (general[0] - mean) ** 2, expected))
    if not (is_known := learnt > 0).any():
        return None
    ratio = own.maximum(apart) / learnt
    usual = min(max(float(ratio[is_known].quantile(0.75)), 10 ** (gain / 10) - 1), _MOST_USUAL)
    relative = (ratio / usual).nan_to_num(1)
    if not (share := ((_PARTLY - relative) / (_PARTLY - _WHOLLY)).clamp(0, 1)).any():
        return None
    return general, functional.interpolate(share, mean.shape, mode="bilinear")[0, 0]


def _local(values: Tensor) -> Tensor:
    """The mean within some 10 px of each cell."""
    cells = functional.adaptive_avg_pool2d(values[None, None], (len(values) // _CELL, values.shape[1] // _CELL))
    for _ in range(2):
        cells = functional.avg_pool2d(functional.pad(cells, [1] * 4, "replicate"), 3, 1)
    return cells
