"""The recipe of `paper`: a network with random weights turns a random code into the image."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Event
from typing import NamedTuple

from coldpost.deferred import Tensor, torch
from coldpost.fitting.recipes.base import Prediction, Recipe
from coldpost.fitting.recipes.kept_noise import kept_variance
from coldpost.inference.base import Start
from coldpost.networks.hourglass import Hourglass
from coldpost.networks.priors import Prior
from coldpost.operators.solver.inversion import Inversion

_WINDOW = 25  # outputs that the variances are taken over
_SMOOTHING = 0.99


@dataclass(frozen=True)
class DeepImagePrior:
    prior: Prior[Hourglass]
    learning_rate: float
    jitter: float
    rho: float

    def begin(self, inversion: Inversion, learns_noise: bool, generator: torch.Generator, stop: Event) -> Recipe:
        return _HourglassRecipe(self, inversion, learns_noise, generator)


class _RecentOutputs(NamedTuple):
    average: Tensor
    recent: Tensor
    """The last `_WINDOW` outputs, as a ring."""
    steps: Tensor


class _HourglassRecipe:
    """Fits the image scaled to [0, 1]. The estimate is a moving average of the training outputs."""

    def __init__(
        self, design: DeepImagePrior, inversion: Inversion, learns_noise: bool, generator: torch.Generator
    ) -> None:
        self._design, self._inversion, self._generator = design, inversion, generator
        measurement, valid, device = inversion.data, inversion.data.valid, generator.device
        self._network = network = replace(design.prior.network, outputs=1 + learns_noise)
        limits = map(measurement.working, measurement.image.limits)
        self._black, white = measurement.bounds if measurement.defects.any() else limits  # a zinger is not white
        self._span = white - self._black or 1.0
        self._target = torch.from_numpy((measurement.values - self._black) / self._span).to(device)
        pixels = max(int(valid.sum()), 1)
        self._pixel_weights = torch.from_numpy(valid).to(device) / pixels

        sides = [max(math.ceil(side / network.stride), 2) * network.stride for side in valid.shape]
        code = torch.rand(1, *sides, network.code_channels, generator=generator, device=device)
        self._code, self._jittered = 0.1 * code, torch.empty_like(code)
        layout = network.layout
        random = torch.randn(layout.size, generator=generator, device=device)
        offset = 0.1 * random * layout.mask("kernel", "bias").to(device) + layout.mask("gain").to(device)
        self.start = Start(layout, torch.zeros_like(offset), offset, pixels, design.learning_rate, design.rho)
        self.state = _RecentOutputs(
            torch.zeros_like(self._target),
            self._target.new_zeros(_WINDOW, network.outputs, *valid.shape),
            torch.zeros(1, dtype=torch.long, device=device),
        )

    def snapshot_steps(self, iterations: int) -> list[int]:
        """Every `_WINDOW` steps at first, then in at most 400 more intervals."""
        interval = _WINDOW * math.ceil(iterations / (400 * _WINDOW))
        steps = {1, *range(_WINDOW, interval, _WINDOW), *range(interval, iterations, interval), iterations}
        return sorted(steps)

    def draw(self) -> None:
        self._jittered.normal_(0, self._design.jitter, generator=self._generator).add_(self._code)

    def mean_nll(self, weights: Tensor) -> Tensor:
        """Gaussian, where the second output is the log precision; else the squared error."""
        rows, columns = self._target.shape
        outputs = self._network.forward(weights, self._jittered.permute(0, 3, 1, 2))[0, :, :rows, :columns]
        self._record(outputs.detach())
        losses = (outputs[0] - self._target).square()
        if len(outputs) == 2:
            log_precision = outputs[1].clamp(-20, 20)
            losses = (log_precision.exp() * losses - log_precision) / 2
        return (losses * self._pixel_weights).sum()

    def _record(self, outputs: Tensor) -> None:
        steps = self.state.steps
        self.state.average.lerp_(outputs[0], 1 - _SMOOTHING * (steps > 0).float())
        self.state.recent.index_copy_(0, steps % _WINDOW, outputs[None])
        steps += 1

    def predict(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """Every training step has already drawn from the posterior."""

    def estimate(self) -> Prediction:
        recent = self.state.recent[: int(self.state.steps)]
        epistemic = (recent[:, 0] - recent[:, 0].mean(0)).square().mean(0).sqrt()
        aleatoric = torch.exp(-recent[:, 1:].clamp(-20, 20)).mean(0).sum(0).sqrt()  # zero without a second output
        mean, spread, noise = (
            self._span * each.cpu().numpy() for each in (self.state.average.clamp(0, 1), epistemic, aleatoric)
        )
        mean += self._black
        return Prediction(mean, spread**2, kept_variance(self._inversion, mean), noise)
