"""The recipe of `fast` and `best`: adapt a pre-trained network to one image.

The network sees the noisy image y itself, so its likelihood must not reward copying the noise. With
n a fresh draw of the noise, y + αn and y − n/α are independent given the clean image (Pang et al.
2021, recorrupted-to-recorrupted), and the one can be the target for the other. Taking n and −n
together cancels most of the gradient's variance, and makes this a finite-difference form of SURE.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from coldpost.fitting.recipes.base import Estimate
from coldpost.fitting.recipes.restraint import given_back, restrained
from coldpost.inference.base import Start
from coldpost.networks.priors import Prior
from coldpost.networks.pyramid import Pyramid
from coldpost.networks.tiles import Scene, orient, predict
from coldpost.physics.measurement import Measurement
from coldpost.physics.spectrum import coloured_noise

_JITTER = 0.5  # α
_SURVEYED_PIXELS = 4_000_000  # over a whole run; large images get the fewest surveys
_SPREAD_RATE = 0.02  # the weights' own rate is that of a fine-tuning
_FEWEST_SURVEYS = 4
_PRIOR_PIXELS = 256**2  # the N in the prior's variance; fixed, so that T and σ act alike on a region and the whole


@dataclass(frozen=True)
class Adaptation:
    prior: Prior[Pyramid]
    crop: int
    learning_rate: float
    surveys: int

    def begin(self, measurement: Measurement, learns_noise: bool, generator: torch.Generator, stop: Event) -> "_Recipe":
        return _Recipe(self, measurement, generator, stop)


class _State(NamedTuple):
    mean: Tensor
    """Of the surveyed outputs, like `variance`."""
    variance: Tensor
    surveys: Tensor
    steps: Tensor


class _Recipe:
    """Trains on random crops with shared weights, so a step costs the same on any image."""

    def __init__(self, design: Adaptation, measurement: Measurement, generator: torch.Generator, stop: Event) -> None:
        self._design, self._measurement, self._generator, self._stop = design, measurement, generator, stop
        prior, device = design.prior, generator.device
        assert prior.curvature is not None
        weights, curvature = prior.mean.to(device), prior.curvature.to(device)
        self.start = Start(
            prior.network.layout,
            weights,
            torch.zeros_like(weights),
            _PRIOR_PIXELS,
            design.learning_rate,
            spread_rate=_SPREAD_RATE,
            curvature=curvature,
        )
        self._scene = self._settled_scene()
        self._anchor, self._anchor_variance = (self._predict(weights, 0) + self._predict(weights, 7)) / 2
        counts = torch.zeros(2, dtype=torch.long)
        self.state = _State(self._anchor.clone(), torch.zeros_like(self._anchor), *counts)

        self._counted = torch.from_numpy(measurement.counted).to(device)
        self._side = min(design.crop, *measurement.counted.shape)
        self._crop = Scene(*(part.clone() for part in self._cut(0, 0, 0)))
        self._mask, self._noise = torch.zeros_like(self._crop.noisy), torch.zeros_like(self._crop.noisy)
        self._signs = torch.tensor([1.0, -1.0], device=device).view(2, 1, 1, 1)

    def _settled_scene(self) -> Scene:
        """The noise's level and the missing values depend on the clean image, so they are found by turns with it."""
        measurement, network = self._measurement, self._design.prior.network

        def scene_given(clean: np.ndarray) -> Scene:
            parts = measurement.completed(clean), measurement.deviation(clean), measurement.noise.power
            return Scene(*(torch.tensor(part, dtype=torch.float32, device=self._generator.device) for part in parts))

        scene = scene_given(measurement.blurred())
        if len(measurement.noise.levels) > 1 or measurement.clipped.any() or not measurement.counted.all():
            scene = scene_given(predict(network, self.start.prior_mean, scene, 5, self._stop)[0].cpu().numpy())
        return scene

    def _predict(self, weights: Tensor, orientation: int) -> Tensor:
        return predict(self._design.prior.network, weights, self._scene, orientation, self._stop)

    def _cut(self, top: int, left: int, orientation: int) -> Scene:
        square = self._scene.cropped(slice(top, top + self._side), slice(left, left + self._side))
        return square.turned(orientation).padded(Pyramid.stride)

    def snapshot_steps(self, iterations: int) -> list[int]:
        surveys = min(self._design.surveys, max(_SURVEYED_PIXELS // self._anchor.numel(), _FEWEST_SURVEYS))
        return sorted(set(np.linspace(0, iterations, surveys + 1).round().astype(int).tolist()))

    def draw(self) -> None:
        # Chosen on the host, so that a GPU never has to report back.
        rng = np.random.default_rng([self._generator.initial_seed(), int(self.state.steps.add_(1))])
        counted, side = self._measurement.counted, self._side
        for _ in range(20):
            centre = rng.integers(counted.shape)
            if counted[tuple(centre)]:
                break
        top, left = np.clip(centre - side // 2, 0, np.subtract(counted.shape, side)).tolist()
        orientation = int(rng.integers(8))
        for buffer, part in zip(self._crop, self._cut(top, left, orientation), strict=True):
            buffer.copy_(part)
        self._mask[:side, :side] = orient(self._counted[top : top + side, left : left + side], orientation)
        noise = coloured_noise(self._measurement.noise.power, tuple(self._noise.shape), rng)
        self._noise.copy_(orient(torch.from_numpy(noise), orientation))

    def mean_nll(self, weights: Tensor) -> Tensor:
        """Half the squared error, in units of the local noise."""
        noisy, deviation, spectrum = (part[None, None] for part in self._crop)
        jitter, scale = self._signs * self._mask * self._noise, math.hypot(1, _JITTER)
        network = self._design.prior.network
        removed, _ = network.forward(weights, noisy + _JITTER * jitter * deviation, scale * deviation, spectrum)
        errors = ((_JITTER + 1 / _JITTER) * jitter - scale * removed) * self._mask
        return errors.square().mean() / (2 * self._mask.mean().clamp(min=0.1))

    def survey(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """Survey i enters the running mean and variance with weight 2/(i + 2), in a new orientation."""
        state = self.state
        if state.steps == 0:
            return
        index = int(state.surveys.add_(1)) - 1
        draws = torch.stack([self._predict(weights, (6 + 3 * index) % 8)[0] for weights in ensemble()])
        share, mean = 2 / (index + 2), draws.mean(0)
        spread, change = draws.sub_(mean).square_().mean(0), mean.sub_(state.mean)
        state.mean.add_(change, alpha=share)
        state.variance.lerp_(spread.add_(change.square_(), alpha=1 - share), share)

    def borrow(self, draws: Tensor) -> None:
        self.state.steps.add_(1)  # the weights are no longer the prior's
        for ensemble in draws:
            self.survey(list(ensemble).copy)

    def estimate(self) -> Estimate:
        """`std` is the error that the pre-trained network expects of its own estimate, which the fit barely moves."""
        noisy, deviation, _ = self._scene
        change = restrained(self.state.mean - self._anchor, noisy - self._anchor, self._anchor_variance, deviation)
        mean = change.add_(self._anchor)
        maps = (
            mean.add_(given_back((noisy - mean).mul_(self._counted))),
            self._anchor_variance.sqrt(),
            self.state.variance.sqrt(),
            deviation,
        )
        return Estimate(*(each.cpu().numpy() for each in maps))
