"""The recipe of `fast` and `best`: adapt a pre-trained network to one image, as far as the prior scale allows."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from coldpost.fitting.recipes.base import Estimate, spaced_steps
from coldpost.fitting.recipes.moments import accumulate
from coldpost.fitting.recipes.recorruption import PRIOR_PIXELS, Recorruption, depends_on_clean, scene_given, surveys_of
from coldpost.fitting.recipes.restraint import residual_feedback, without_inversion
from coldpost.inference.base import Start
from coldpost.inference.muon import kernels_of
from coldpost.networks.priors import Prior
from coldpost.networks.pyramid import Pyramid
from coldpost.networks.tiles import predict
from coldpost.physics.measurement import Measurement

_SPREAD_RATE = 0.02  # the weights' own rate is that of a fine-tuning
_BORNE_OUT = (0.75, 0.93)  # shares of the assumed variance that the image must show, for no fit and for a full one
_USUAL_ERROR = 0.33  # in deviations of the noise


@dataclass(frozen=True)
class Adaptation:
    prior: Prior[Pyramid]
    crop: int
    learning_rate: float
    surveys: int
    share: float
    """Of the adapted network in the estimate. The prior has the rest: their errors partly cancel."""
    kernel_rate: float = 0.0
    """Muon's. Without, Adam moves the kernels too."""

    def begin(self, measurement: Measurement, learns_noise: bool, generator: torch.Generator, stop: Event) -> "_Recipe":
        return _Recipe(self, measurement, generator, stop)


class _State(NamedTuple):
    mean: Tensor
    """Of the surveyed outputs, like `variance`."""
    variance: Tensor
    surveys: Tensor
    steps: Tensor


class _Recipe:
    def __init__(self, design: Adaptation, measurement: Measurement, generator: torch.Generator, stop: Event) -> None:
        self._design, self._generator, self._stop = design, generator, stop
        prior, device = design.prior, generator.device
        assert prior.curvature is not None
        weights = prior.mean.to(device)
        self._scene = scene_given(measurement.blurred(), measurement, device)
        if depends_on_clean(measurement):
            self._scene = scene_given(self._predict(weights, 5)[0].cpu().numpy(), measurement, device)
        self._anchor, self._anchor_variance = (self._predict(weights, 0) + self._predict(weights, 7)) / 2
        self._counted = torch.from_numpy(measurement.counted).to(device)
        self._likelihood = Recorruption(prior.network, self._scene, measurement, design.crop, 8, self._anchor)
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
        noisy, deviation, _ = self._scene
        error, removed = (
            float((variance / deviation**2)[self._counted].mean().nan_to_num())
            for variance in (self._anchor_variance, (noisy - self._anchor) ** 2)
        )
        doubt = np.clip(error**0.5 / _USUAL_ERROR, 0.2, 1.2)
        trust = np.interp(error + removed, _BORNE_OUT, (0.01, 1)) / (1 + (2 * self._likelihood.skewness) ** 2)
        return float(doubt * trust)

    def _predict(self, weights: Tensor, orientation: int) -> Tensor:
        return predict(self._design.prior.network, weights, self._scene, orientation, self._stop)

    def snapshot_steps(self, iterations: int) -> list[int]:
        return spaced_steps(0, iterations, surveys_of(self._anchor.numel(), self._design.surveys))

    def draw(self) -> None:
        self._likelihood.draw(np.random.default_rng([self._generator.initial_seed(), int(self.state.steps.add_(1))]))

    def survey(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """Survey i enters the running mean and variance with weight 2/(i + 2), in a new orientation."""
        state = self.state
        if state.steps == 0:
            return
        index = int(state.surveys.add_(1)) - 1
        draws = torch.stack([self._predict(weights, (6 + 3 * index) % 8)[0] for weights in ensemble()])
        accumulate(state.mean, state.variance, draws, 2 / (index + 2))

    def borrow(self, draws: Tensor) -> None:
        self.state.steps.add_(1)  # the weights are no longer the prior's
        for ensemble in draws:
            self.survey(list(ensemble).copy)

    def estimate(self) -> Estimate:
        """The variance is the error that the prior expects, the posterior's spread, and the squares of both changes."""
        noisy, deviation, _ = self._scene
        change = without_inversion(self.state.mean - self._anchor, noisy - self._anchor, deviation)
        change.mul_(self._design.share)
        variance = change.square().add_(self._anchor_variance).add_(self.state.variance)
        mean = change.add_(self._anchor)
        feedback = residual_feedback((noisy - mean).mul_(self._counted), self._anchor_variance, deviation)
        std = variance.addcmul_(feedback, feedback).sqrt_()
        maps = mean.add_(feedback), std, self.state.variance.sqrt(), deviation
        return Estimate(*(each.cpu().numpy() for each in maps))
