"""The recipe of `fast` and `best`: adapt the synthetic prior's network to one image.

The network sees the noisy image u itself, so its likelihood must not reward copying the noise. With
n a fresh draw of the noise, u + αn and u − n/α are independent given the clean image (Pang et al.
2021, recorrupted-to-recorrupted), and the one can be the target for the other. Taking n and −n
together cancels most of the gradient's variance, and makes this a finite-difference form of SURE.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coldpost.fitting.recipes.base import Estimate
from coldpost.fitting.recipes.observation import Observation
from coldpost.inference.base import Start
from coldpost.networks import pyramid
from coldpost.networks.priors import PHANTOMS
from coldpost.networks.tiles import orient, predict
from coldpost.physics.noise import KERNEL_RADIUS

_JITTER = 0.5  # α
_SURVEYED_PIXELS = 4_000_000  # over a whole run; large images get the fewest surveys
_FEWEST_SURVEYS = 8
_PRIOR_PIXELS = 256**2  # the N in the prior's variance; fixed, so that T and σ act alike on a region and the whole


@dataclass(frozen=True)
class Adaptation:
    crop: int
    learning_rate: float
    surveys: int

    def __call__(self, observation: Observation, learns_noise: bool, generator: torch.Generator) -> "AdaptationRun":
        return AdaptationRun(self, observation, generator)


class AdaptationRun:
    """Trains on random crops with shared weights, so a step costs the same on any image."""

    def __init__(self, design: Adaptation, observation: Observation, generator: torch.Generator) -> None:
        self._design, self._observation, self._generator = design, observation, generator
        image, device = observation.stable, observation.device
        mean, curvature = (tensor.to(device) for tensor in (PHANTOMS.mean, PHANTOMS.curvature) if tensor is not None)
        self.start = Start(
            pyramid.LAYOUT, mean, torch.zeros_like(mean), _PRIOR_PIXELS, design.learning_rate, curvature=curvature
        )
        self.state = {
            "mean": image.clone(),
            "variance": torch.zeros_like(image),
            "surveys": torch.zeros((), dtype=torch.long),
            "steps": torch.zeros((), dtype=torch.long),
        }
        self._measured = torch.from_numpy(observation.measured).to(device)
        self._side = min(design.crop, min(image.shape) // pyramid.STRIDE * pyramid.STRIDE)
        self._crop, self._mask = image.new_empty(2, 1, 1, self._side, self._side)
        self._white = image.new_empty(1, 1, *[self._side + 2 * KERNEL_RADIUS] * 2)
        self._kernel = observation.tensor(np.outer(observation.noise.kernel, observation.noise.kernel))[None, None]
        self._signs = observation.tensor(np.array([1, -1])).view(2, 1, 1, 1)

    def snapshot_steps(self, iterations: int) -> list[int]:
        affordable = max(_SURVEYED_PIXELS // self._observation.stable.numel(), _FEWEST_SURVEYS)
        return sorted(
            set(np.linspace(0, iterations, min(self._design.surveys, affordable)).round().astype(int).tolist())
        )

    def draw(self) -> None:
        # Chosen on the host, so that a GPU never has to report back.
        rng = np.random.default_rng([self._generator.initial_seed(), int(self.state["steps"].add_(1))])
        measured, side = self._observation.measured, self._side
        for _ in range(20):
            centre = rng.integers(measured.shape)
            if measured[tuple(centre)]:
                break
        top, left = np.clip(centre - side // 2, 0, np.subtract(measured.shape, side)).tolist()
        orientation = int(rng.integers(8))
        for buffer, whole in (self._crop, self._observation.stable), (self._mask, self._measured):
            buffer.copy_(orient(whole[top : top + side, left : left + side], orientation))
        self._white.normal_(generator=self._generator)

    def mean_nll(self, weights: Tensor) -> Tensor:
        jitter = self._signs * self._mask * functional.conv2d(self._white, self._kernel)
        crop, scale = self._crop - self._crop.mean(), math.hypot(1, _JITTER)
        estimate, _ = pyramid.forward(weights, (crop + _JITTER * jitter) / scale, self._observation.correlation)
        errors = (scale * estimate - (crop - jitter / _JITTER)) * self._mask
        return errors.square().mean() / (2 * self._mask.mean().clamp(min=0.1))

    def survey(self, ensemble: Callable[[], list[Tensor]], stop: Event) -> None:
        """Survey i enters the running mean and variance with weight 2/(i + 2), in a new orientation."""
        index, observation = int(self.state["surveys"]), self._observation
        draws = torch.stack(
            [
                predict(weights, observation.stable, observation.correlation, 3 * index % 8, stop)[0]
                for weights in ensemble()
            ]
        )
        share, change = 2 / (index + 2), draws.mean(0) - self.state["mean"]
        self.state["mean"].add_(change, alpha=share)
        spread = (draws - draws.mean(0)).square_().mean(0)
        self.state["variance"].lerp_(spread + (1 - share) * change.square_(), share)
        self.state["surveys"] += 1

    def estimate(self) -> Estimate:
        observation = self._observation
        mean = observation.finish(observation.stabiliser.invert(self.state["mean"].cpu().numpy()))
        deviation = observation.deviation(mean)
        return Estimate(mean, self.state["variance"].sqrt().cpu().numpy() * deviation, deviation)
