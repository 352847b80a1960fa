"""What the neighbouring slices of a series add to one slice's estimate."""

from collections.abc import Sequence
from threading import Event
from weakref import WeakKeyDictionary

from coldpost.deferred import Tensor, torch
from coldpost.fitting.recipes.recorruption import input_given
from coldpost.images.image import Image
from coldpost.networks.fusion import OFFSETS
from coldpost.networks.priors import FUSION, PHANTOMS
from coldpost.networks.tiles import NetworkInput, predict
from coldpost.noise.measurement import Measurement
from coldpost.operators.solver.inversion import Inversion

_TURNED_PIXELS = 256**2  # a second orientation lowers the error by under 0.1%, which larger slices do without
_FIRST_PASSES: WeakKeyDictionary[Image, Tensor] = WeakKeyDictionary()  # a slice is also the neighbour of six others


def first_pass(data: Measurement, weights: Tensor, stop: Event) -> Tensor:
    """A slice as the prior is shown it, its estimate and that one's variance: (3, rows, columns), computed once."""
    if data.image not in _FIRST_PASSES:
        shown = input_given(data.blurred(), data, weights.device)
        outputs = predict(PHANTOMS.network, weights, shown, 0 if data.is_complete else 5, stop)
        _FIRST_PASSES[data.image] = torch.cat([shown.noisy[None], outputs]).cpu()
    return _FIRST_PASSES[data.image].to(weights.device, copy=True)


def fused(inversion: Inversion, shown: NetworkInput, alone: Tensor, prior_mean: Tensor, stop: Event) -> Tensor:
    """A slice's estimate and its variance, (2, rows, columns), from those that the prior gives for it `alone`."""
    others = dict.fromkeys(OFFSETS, torch.full_like(alone, torch.nan))
    for offset in sorted(inversion.neighbours, key=abs, reverse=True):  # another worker may be at a nearer one
        other = inversion.neighbours[offset].data
        others[offset] = _beside(inversion.data, alone[0], other, first_pass(other, prior_mean, stop)[:2])
    stacked, weights = fusion_input(shown, alone, list(others.values())), FUSION.mean.to(alone.device)
    turns = (2, 5) if shown.noisy.numel() <= _TURNED_PIXELS else (2,)
    return torch.stack([predict(FUSION.network, weights, stacked, turn, stop) for turn in turns]).mean(0)


def _beside(own: Measurement, estimate: Tensor, other: Measurement, maps: Tensor) -> Tensor:
    """The `maps` of `other`, its values and its estimate, in the units of `own` and at its `estimate`'s brightness."""
    scale = other.unit * other.image.slope / (own.unit * own.image.slope)
    maps = maps.where(torch.from_numpy(other.valid).to(maps.device), torch.nan) * scale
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
