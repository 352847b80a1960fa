"""Acquisition functions, from the GP's mean and standard deviation (both of one shape)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

_BETA = 2.0


def expected_improvement(mean: Tensor, deviation: Tensor, best: float) -> Tensor:
    """E[max(f − best, 0)] = sd · (z·Φ(z) + φ(z)), with z = (mean − best) / sd (Jones et al. 1998)."""
    z = (mean - best) / deviation
    # erfc keeps Φ accurate far into the lower tail, where the two terms nearly cancel.
    cumulative, density = torch.erfc(-z / math.sqrt(2)) / 2, torch.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    return deviation * (z * cumulative + density)


def upper_confidence_bound(mean: Tensor, deviation: Tensor, best: float) -> Tensor:
    """mean + √β · sd, with β = 2."""
    return mean + math.sqrt(_BETA) * deviation


ACQUISITIONS: dict[str, Callable[[Tensor, Tensor, float], Tensor]] = {
    "ei": expected_improvement,
    "ucb": upper_confidence_bound,
}
