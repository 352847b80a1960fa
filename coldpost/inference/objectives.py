"""The three readings of the paper's tempered objective, each averaged over the N pixels.

    full        mean NLL + T · KL[q ‖ N(0, N·T·σ²)]     Eq. 13 with the prior of Eq. 12
    partial     mean NLL + T · KL[q ‖ N(0, σ²)]         Eq. 1 with λ = N·T
    published   2 · mean NLL + T · KL[N(0, σ) ‖ q]      the released code, where σ is a variance

Weights are measured from the prior's mean. Laves, Tölle and Schlaefer 2021, arXiv:2106.07533.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from coldpost.deferred import Tensor


@dataclass(frozen=True)
class Objective:
    likelihood_weight: float
    prior_variance: Callable[[float, float, float], float]
    """The prior's variance, from T, σ and N."""
    divergence: Callable[[Tensor, Tensor, float], Tensor]
    """The KL term of each weight, from q's mean and standard deviation and the prior's variance."""


def kl_to_prior(mean: Tensor, deviation: Tensor, variance: float) -> Tensor:
    """KL[N(μ, s²) ‖ N(0, v)] = (μ² + s²) / 2v − log s + (log v − 1) / 2."""
    second_moment = (mean * mean).addcmul_(deviation, deviation)
    return second_moment.div_(2 * variance).sub_(deviation.log()).add_((math.log(variance) - 1) / 2)


def kl_from_prior(mean: Tensor, deviation: Tensor, variance: float) -> Tensor:
    """KL[N(0, v) ‖ N(μ, s²)] = (μ² + v) / 2s² + log s − (log v + 1) / 2."""
    log_deviation = deviation.log()
    half_precision = (-2 * log_deviation).sub_(math.log(2)).exp_()
    return log_deviation.addcmul((mean * mean).add_(variance), half_precision).sub_((math.log(variance) + 1) / 2)


OBJECTIVES = {
    "full": Objective(1, lambda temperature, scale, pixels: pixels * temperature * scale**2, kl_to_prior),
    "partial": Objective(1, lambda temperature, scale, pixels: scale**2, kl_to_prior),
    "published": Objective(2, lambda temperature, scale, pixels: scale, kl_from_prior),
}
