"""What the neighbouring slices of a series add to one slice's estimate."""

from collections.abc import Sequence

import torch
from torch import Tensor

from coldpost.networks.tiles import NetworkInput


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
