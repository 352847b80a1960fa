"""Acquisition functions, from the GP's mean and standard deviation (both of one shape)."""

import math
from collections.abc import Callable

from coldpost.deferred import Tensor, torch

_BETA = 2.0
_FAR = -1e3  # below this z, 1 + z·Φ/φ is 1/z² to six digits, and would soon be lost to rounding


def log_expected_improvement(mean: Tensor, deviation: Tensor, best: float) -> Tensor:
    """log E[max(f − best, 0)] = log sd + log(φ(z) + z·Φ(z)), with z = (mean − best) / sd.

    Far below the best, EI and its gradient underflow to zero, but its logarithm does not (Ament et al.
    2023). There the sum is taken as φ(z) · (1 + z·Φ(z)/φ(z)), whose ratio `erfcx` gives.
    """
    z = (mean - best) / deviation
    upper, lower = z.clamp(min=-1), z.clamp(max=-1)  # each branch must be finite everywhere, for the gradient
    direct = (_log_density(upper).exp() + upper * torch.special.ndtr(upper)).log()
    near = lower.clamp(min=_FAR)
    ratio = math.sqrt(math.pi / 2) * torch.special.erfcx(-near / math.sqrt(2))
    tail = _log_density(lower) + torch.where(lower > _FAR, torch.log1p(near * ratio), -2 * (-lower).log())
    return deviation.log() + torch.where(z > -1, direct, tail)


def upper_confidence_bound(mean: Tensor, deviation: Tensor, best: float) -> Tensor:
    """mean + √β · sd, with β = 2."""
    return mean + math.sqrt(_BETA) * deviation


def _log_density(z: Tensor) -> Tensor:
    return -(z**2 + math.log(2 * math.pi)) / 2


ACQUISITIONS: dict[str, Callable[[Tensor, Tensor, float], Tensor]] = {
    "ei": log_expected_improvement,
    "ucb": upper_confidence_bound,
}
