"""The recipe of `paper` and `mini`: a network with random weights turns a random code into the image."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

import torch
from torch import Tensor

from coldpost.fitting.recipes.base import Estimate
from coldpost.fitting.recipes.observation import Observation
from coldpost.inference.base import Start
from coldpost.networks.hourglass import Hourglass

_WINDOW = 25  # outputs that the variances are taken over
_SMOOTHING = 0.99


@dataclass(frozen=True)
class DeepImagePrior:
    code_channels: int
    widths: tuple[int, ...]
    learning_rate: float
    jitter: float
    rho: float

    def __call__(self, observation: Observation, learns_noise: bool, generator: torch.Generator) -> "DeepImagePriorRun":
        return DeepImagePriorRun(self, observation, learns_noise, generator)


class DeepImagePriorRun:
    """Fits the image scaled to [0, 1]. The estimate is a moving average of the training outputs."""

    def __init__(
        self, design: DeepImagePrior, observation: Observation, learns_noise: bool, generator: torch.Generator
    ) -> None:
        self._design, self._observation, self._generator = design, observation, generator
        image, device = observation.image, observation.device
        self._network = network = Hourglass(design.code_channels, design.widths, outputs=1 + learns_noise)
        self._target = observation.tensor((image.pixels.astype(float) - image.limits[0]) / image.span)
        self._pixel_weights = observation.tensor(observation.measured / observation.measured.sum())

        sides = [max(math.ceil(side / network.stride), 2) * network.stride for side in image.pixels.shape]
        code = torch.rand(1, *sides, design.code_channels, generator=generator, device=device)
        self._code, self._jittered = 0.1 * code, torch.empty_like(code)
        layout = network.layout
        random = torch.randn(layout.size, generator=generator, device=device)
        offset = 0.1 * random * layout.mask("kernel", "bias").to(device) + layout.mask("gain").to(device)
        self.start = Start(
            layout, torch.zeros_like(offset), offset, int(observation.measured.sum()), design.learning_rate, design.rho
        )
        self.state = {
            "average": torch.zeros_like(self._target),
            "recent": self._target.new_zeros(_WINDOW, network.outputs, *self._target.shape),
            "steps": torch.zeros(1, dtype=torch.long, device=device),
        }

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
        steps = self.state["steps"]
        self.state["average"].lerp_(outputs[0], 1 - _SMOOTHING * (steps > 0).float())
        self.state["recent"].index_copy_(0, steps % _WINDOW, outputs[None])
        steps += 1

    def survey(self, ensemble: Callable[[], list[Tensor]], stop: Event) -> None:
        """Every training step has already drawn from the posterior."""

    def estimate(self) -> Estimate:
        observation, image = self._observation, self._observation.image
        recent = self.state["recent"][: int(self.state["steps"])]
        epistemic = (recent[:, 0] - recent[:, 0].mean(0)).square().mean(0)
        aleatoric = torch.exp(-recent[:, 1:].clamp(-20, 20)).mean(0).sum(0)  # zero without a second output
        mean = self.state["average"].clamp(0, 1).double().cpu().numpy() * image.span + image.limits[0]
        spreads = (
            variance.sqrt().cpu().numpy() * image.span * observation.measured for variance in (epistemic, aleatoric)
        )
        return Estimate(observation.finish(mean), *spreads)
