"""The recipe of `untrained`: a self-supervised filter, whose network learns from the one noisy image.

It is no deep image prior, as the network is shown the image. It sees it in one orientation only, so that nothing but
the posterior regularises it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np

from coldpost.deferred import Tensor, torch
from coldpost.fitting.recipes.base import Prediction, Recipe, spaced_steps
from coldpost.fitting.recipes.moments import accumulate
from coldpost.fitting.recipes.recorruption import (
    PRIOR_PIXELS,
    Recorruption,
    depends_on_clean,
    input_given,
    predictions_of,
)
from coldpost.inference.base import Start
from coldpost.inference.muon import kernels_of
from coldpost.networks.priors import Prior
from coldpost.networks.shrinkage import Shrinkage
from coldpost.networks.tiles import predict
from coldpost.noise.filters import local_mean
from coldpost.noise.measurement import Measurement
from coldpost.operators.solver.inversion import Inversion

_FORGETTING = 6  # the weight of a step in the running moments grows as this power of its number


@dataclass(frozen=True)
class Untrained:
    prior: Prior[Shrinkage]
    crop: int
    kernel_rate: float
    predictions: int

    def begin(self, inversion: Inversion, learns_noise: bool, generator: torch.Generator, stop: Event) -> Recipe:
        return _ShrinkageRecipe(self, inversion.data, generator, stop)


class _ShrinkageState(NamedTuple):
    mean: Tensor
    """The mean of the predicted images. `variance` is their variance."""
    variance: Tensor
    conditional: Tensor
    """The mean of the clean image's variance given the weights."""
    noisy: Tensor
    """The image that the network is shown. `deviation` is that of its noise."""
    deviation: Tensor
    steps: Tensor
    predicted: Tensor
    """The step of the last prediction."""


class _ShrinkageRecipe:
    def __init__(self, design: Untrained, measurement: Measurement, generator: torch.Generator, stop: Event) -> None:
        self._design, self._measurement, self._generator, self._stop = design, measurement, generator, stop
        network, device = design.prior.network, generator.device
        self._input = shown = input_given(measurement.blurred(), measurement, device)
        self._likelihood = Recorruption(network, shown, measurement, design.crop, orientations=1)
        self.mean_nll = self._likelihood.mean_nll
        weights, kernels = torch.zeros(network.layout.size, device=device), kernels_of(network.layout)
        for each in kernels:
            each.of(weights).normal_(0, each.columns**-0.5, generator=generator)
        kernels[-1].of(weights).mul_(0.1)
        self.start = Start(
            network.layout,
            torch.zeros_like(weights),
            weights,
            min(max(shown.noisy.shape) ** 2, PRIOR_PIXELS),  # a small image holds less evidence against the prior
            learning_rate=1e-3,
            rho=-5.5,
            spread_rate=0.05,
            kernels=kernels,
            kernel_rate=design.kernel_rate,
            anneals=True,
        )
        mean, variance, conditional = shown.noisy.new_zeros(3, *shown.noisy.shape)
        self.state = _ShrinkageState(
            mean, variance, conditional, shown.noisy, shown.deviation, *torch.zeros(2, dtype=torch.long)
        )

    def snapshot_steps(self, iterations: int) -> list[int]:
        predictions = predictions_of(self._input.noisy.numel(), self._design.predictions)
        return [step for step in spaced_steps(0, iterations, predictions) if step]

    def draw(self) -> None:
        self._likelihood.draw(np.random.default_rng([self._generator.initial_seed(), int(self.state.steps.add_(1))]))

    def predict(self, ensemble: Callable[[], list[Tensor]]) -> None:
        state, network = self.state, self._design.prior.network
        draws, variances = torch.stack([predict(network, each, self._input, 0, self._stop) for each in ensemble()], 1)
        share = 1 - (int(state.predicted) / max(int(state.steps), 1)) ** _FORGETTING
        state.predicted.copy_(state.steps)
        accumulate(state.mean, state.variance, draws, share)
        state.conditional.lerp_(variances.mean(0), share)
        if depends_on_clean(self._measurement):
            shown = input_given(state.mean.cpu().numpy(), self._measurement, state.mean.device)
            state.noisy.copy_(shown.noisy)
            state.deviation.copy_(shown.deviation)

    def estimate(self) -> Prediction:
        state = self.state
        mean, variance, conditional, deviation = (
            each.cpu().numpy().copy() for each in (state.mean, state.variance, state.conditional, state.deviation)
        )
        return Prediction(mean, local_mean(variance, self._measurement.valid, 1.5), conditional, deviation)
