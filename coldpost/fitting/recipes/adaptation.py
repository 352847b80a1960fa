"""The recipe of `fast` and `best`: adapt a pre-trained network to one image, as far as the prior scale allows."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from coldpost.fitting.recipes.base import Prediction, spaced_steps
from coldpost.fitting.recipes.moments import accumulate
from coldpost.fitting.recipes.neighbours import fused
from coldpost.fitting.recipes.recorruption import (
    PRIOR_PIXELS,
    Recorruption,
    input_given,
    predictions_of,
)
from coldpost.fitting.recipes.trust_region import residual_feedback, without_inversion
from coldpost.inference.base import Start
from coldpost.inference.muon import kernels_of
from coldpost.networks.priors import Prior
from coldpost.networks.pyramid import Pyramid
from coldpost.networks.tiles import predict
from coldpost.operators.solver.inversion import Inversion

_SPREAD_RATE = 0.02  # the weights' own rate is that of a fine-tuning
_BORNE_OUT = (0.75, 0.93)  # shares of the assumed variance that the image must show, for no fit and for a full one
_USUAL_ERROR = 0.33  # in deviations of the noise


@dataclass(frozen=True)
class Adaptation:
    prior: Prior[Pyramid]
    crop: int
    learning_rate: float
    predictions: int
    share: float
    """Of the adapted network in the estimate. The prior has the rest: their errors partly cancel."""
    kernel_rate: float = 0.0
    """Muon's. Without, Adam moves the kernels too."""

    def begin(self, inversion: Inversion, learns_noise: bool, generator: torch.Generator, stop: Event) -> "_Recipe":
        return _Recipe(self, inversion, generator, stop)


class _State(NamedTuple):
    mean: Tensor
    """Of the predicted outputs, like `variance`."""
    variance: Tensor
    predictions: Tensor
    steps: Tensor


class _Recipe:
    def __init__(self, design: Adaptation, inversion: Inversion, generator: torch.Generator, stop: Event) -> None:
        self._design, self._generator, self._stop = design, generator, stop
        prior, measurement, device = design.prior, inversion.data, generator.device
        assert prior.curvature is not None
        weights = prior.mean.to(device)
        self._input = input_given(measurement.blurred(), measurement, device)
        if not measurement.is_complete:  # the level stays the blur's: the network would find its own spots in it
            completed = measurement.completed(self._output(weights, 5)[0].cpu().numpy())
            self._input = self._input._replace(noisy=torch.from_numpy(completed).to(weights))
        alone = (self._output(weights, 0) + self._output(weights, 7)) / 2
        self._anchor, self._anchor_variance = alone
        self._answer = fused(inversion, self._input, alone, stop) if inversion.neighbours else alone
        self._valid = torch.from_numpy(measurement.valid).to(device)
        self._likelihood = Recorruption(prior.network, self._input, measurement, design.crop, 8, self._anchor)
        self.mean_nll = self._likelihood.mean_nll
        reach = self._reach()
        self.start = Start(
            prior.network.layout,
            weights,
            torch.zeros_like(weights),
            PRIOR_PIXELS * reach**2,
            design.learning_rate * reach,
            spread_rate=_SPREAD_RATE,
            curvature=prior.curvature.to(device),
            kernels=kernels_of(prior.network.layout) if design.kernel_rate else (),
            kernel_rate=design.kernel_rate * reach,
            anneals=True,
        )
        self.state = _State(self._anchor.clone(), torch.zeros_like(self._anchor), *torch.zeros(2, dtype=torch.long))

    def _reach(self) -> float:
        """The factor on σ and on the steps.

        It is small where the prior expects little error beside the noise, and where the likelihood holds only roughly:
        if the noise is far from Gaussian, or if what the prior removed and its error do not add up to the noise.
        """
        noisy, deviation, _ = self._input
        error, removed = (
            float((variance / deviation**2)[self._valid].mean().nan_to_num())
            for variance in (self._anchor_variance, (noisy - self._anchor) ** 2)
        )
        doubt = np.clip(error**0.5 / _USUAL_ERROR, 0.2, 1.2)
        trust = np.interp(error + removed, _BORNE_OUT, (0.01, 1)) / (1 + self._likelihood.non_gaussianity)
        return float(doubt * trust)

    def _output(self, weights: Tensor, orientation: int) -> Tensor:
        return predict(self._design.prior.network, weights, self._input, orientation, self._stop)

    def snapshot_steps(self, iterations: int) -> list[int]:
        return spaced_steps(0, iterations, predictions_of(self._anchor.numel(), self._design.predictions))

    def draw(self) -> None:
        self._likelihood.draw(np.random.default_rng([self._generator.initial_seed(), int(self.state.steps.add_(1))]))

    def predict(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """Prediction i enters the running mean and variance with weight 2/(i + 2), in a new orientation."""
        state = self.state
        index = int(state.predictions.add_(1)) - 1
        draws = torch.stack([self._output(weights, (6 + 3 * index) % 8)[0] for weights in ensemble()])
        accumulate(state.mean, state.variance, draws, 2 / (index + 2))

    def estimate(self) -> Prediction:
        """Given the weights, the error is what the prior expects, and the two changes that were made to its answer.

        The fit corrects the error that a slice has alone, so it counts for as much of that as neighbours leave.
        """
        (noisy, deviation, _), (answer, expected) = self._input, self._answer
        change = without_inversion(self.state.mean - self._anchor, noisy - self._anchor, deviation)
        change.mul_((expected / self._anchor_variance).clamp_(max=1)).mul_(self._design.share)
        variance = change.square().add_(expected)
        mean = change.add_(answer)
        feedback = residual_feedback((noisy - mean).mul_(self._valid), expected, deviation)
        maps = mean.add_(feedback), self.state.variance, variance.addcmul_(feedback, feedback), deviation
        return Prediction(*(each.cpu().numpy() for each in maps))
