"""What the neighbouring slices of a series add to one slice's estimate."""

from collections.abc import Sequence
from threading import Event
from weakref import WeakKeyDictionary

import numpy as np

from coldpost.deferred import Tensor, torch
from coldpost.fitting.recipes.recorruption import input_given
from coldpost.images.image import Array
from coldpost.networks.fusion import OFFSETS
from coldpost.networks.priors import FUSION, PHANTOMS
from coldpost.networks.tiles import NetworkInput, predict
from coldpost.noise.measurement import Measurement
from coldpost.operators.solver.inversion import Inversion

_ALONE: WeakKeyDictionary[Measurement, Array] = WeakKeyDictionary()  # a slice is the neighbour of six others


def fused(inversion: Inversion, shown: NetworkInput, alone: Tensor, stop: Event) -> Tensor:
    """A slice's estimate and its variance, (2, rows, columns), from those that the prior gives for it `alone`."""
    nothing, others = torch.full_like(alone, torch.nan), []
    for offset in OFFSETS:
        other = inversion.neighbours.get(offset)
        others.append(nothing if other is None else _beside(inversion.data, alone[0], other.data, stop))
    stacked, weights = fusion_input(shown, alone, others), FUSION.mean.to(alone.device)
    return torch.stack([predict(FUSION.network, weights, stacked, turn, stop) for turn in (2, 5)]).mean(0)


def _beside(own: Measurement, estimate: Tensor, other: Measurement, stop: Event) -> Tensor:
    """The values of `other` and its estimate, in the units of `own` and at the brightness of its `estimate`."""
    if other not in _ALONE:
        shown = input_given(other.blurred(), other, estimate.device)
        alone = predict(PHANTOMS.network, PHANTOMS.mean.to(estimate.device), shown, 0, stop)[0]
        _ALONE[other] = np.where(other.valid, torch.stack([shown.noisy, alone]).cpu().numpy(), np.float32(np.nan))
    scale = other.unit * other.image.slope / (own.unit * own.image.slope)
    maps = torch.from_numpy(_ALONE[other]).to(estimate) * scale
    return maps - (maps[1] - estimate).nanmedian()


def fusion_input(shown: NetworkInput, alone: Tensor, others: Sequence[Tensor]) -> NetworkInput:
    """What `Fusion` is shown.

    Args:
        shown: The slice.
        alone: Its estimate and that estimate's variance, (2, rows, columns).
        others: For each of `OFFSETS`, that slice and its estimate, likewise. Both are NaN where it says nothing.
    """
    noisy, deviation, spectrum = shown
    residual = (noisy - alone[0]) / deviation
    shared = torch.stack([noise_correlation(residual, (values - pilot) / deviation) for values, pilot in others])
    maps = torch.stack([noisy, *alone, *(each[0] for each in others), *(each[1] for each in others)])
    return NetworkInput(maps, deviation, torch.cat([spectrum[None], shared[:, None, None].expand(-1, *spectrum.shape)]))


def noise_correlation(residual: Tensor, other: Tensor) -> Tensor:
    """Between the noise of two slices, from what was removed of each, in deviations. NaN does not count.

    Its finest band is used, as the coarser ones also hold faint anatomy, which the slices share.
    """
    a, b = (each.diff(dim=0).diff(dim=1).clamp(-8, 8) for each in (residual, other))
    a, b = (each.where((a * b).isfinite(), 0) for each in (a, b))
    return (a * b).sum() / (a.norm() * b.norm() + 1e-12)
