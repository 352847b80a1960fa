"""What the recipes of the pre-trained priors share: where training starts, and what it keeps of the predictions."""

from __future__ import annotations

from typing import NamedTuple

from coldpost.deferred import Tensor, torch
from coldpost.fitting.recipes.moments import accumulate
from coldpost.fitting.recipes.recorruption import PRIOR_PIXELS
from coldpost.inference.base import Start
from coldpost.networks.priors import Network, Prior

_SPREAD_RATE = 0.02  # the weights' own rate is that of a fine-tuning


def start_at(prior: Prior[Network], device: torch.device, learning_rate: float, reach: float = 1) -> Start:
    """Begin at the prior's mean. `reach` is a factor on σ and on the steps."""
    assert prior.curvature is not None
    layout, mean, curvature = prior.network.layout, prior.mean.to(device), prior.curvature.to(device)
    pixels, rate = PRIOR_PIXELS * reach**2, learning_rate * reach
    return Start(layout, mean, torch.zeros_like(mean), pixels, rate, spread_rate=_SPREAD_RATE, curvature=curvature)


class PredictedMoments(NamedTuple):
    """The mean and variance of the predicted images, and the mean squared error that the network expects of them."""

    mean: Tensor
    variance: Tensor
    expected: Tensor
    predictions: Tensor
    steps: Tensor

    @classmethod
    def of(cls, mean: Tensor, expected: Tensor) -> PredictedMoments:
        return cls(mean, torch.zeros_like(mean), expected, *torch.zeros(2, dtype=torch.long))

    def add(self, outputs: list[Tensor], share: float) -> None:
        """Give the network's `outputs`, each (2, rows, columns), together the weight `share`."""
        means, expected = torch.stack(outputs, 1)
        accumulate(self.mean, self.variance, means, share)
        self.expected.lerp_(expected.mean(0), share)
