"""The recipe of `fast` and `best` for data that came through an operator.

A chain of rounds, as in `refinement`, leads from the classical answer to the estimate. The last
round's weights are then adapted to this image: a chain on seven eighths of the data must predict
the rest. Chains in several orientations are averaged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from coldpost.fitting.recipes.base import Estimate
from coldpost.fitting.recipes.refinement import Iterate, scene_of
from coldpost.inference.base import Start
from coldpost.networks.priors import Prior
from coldpost.networks.pyramid import Pyramid
from coldpost.networks.tiles import Scene, orient, predict
from coldpost.physics.inversion import Inversion
from coldpost.physics.system import System

_CHAINED_PIXELS = 1_200_000  # over a whole run; a large image gets one chain
_SURVEYED_PIXELS = 4_000_000
_SPREAD_RATE = 0.02
_PRIOR_PIXELS = 256**2  # as in `adaptation`
_CROP = 96


@dataclass(frozen=True)
class Restoration:
    prior: Prior[Pyramid]
    rounds: int
    learning_rate: float
    surveys: int

    def begin(self, inversion: Inversion, learns_noise: bool, generator: torch.Generator, stop: Event) -> "_Recipe":
        return _Recipe(self, inversion, generator, stop)


class _State(NamedTuple):
    mean: Tensor
    """Of the surveyed outputs, like `variance`."""
    variance: Tensor
    expected: Tensor
    """The mean of the squared errors that the network expects."""
    surveys: Tensor
    steps: Tensor


class _Recipe:
    def __init__(self, design: Restoration, inversion: Inversion, generator: torch.Generator, stop: Event) -> None:
        self._design, self._generator, self._stop = design, generator, stop
        prior, device = design.prior, generator.device
        assert prior.curvature is not None
        weights = prior.mean.to(device)
        self.start = Start(
            prior.network.layout,
            weights,
            torch.zeros_like(weights),
            _PRIOR_PIXELS,
            design.learning_rate,
            spread_rate=_SPREAD_RATE,
            curvature=prior.curvature.to(device),
        )
        self._support = torch.from_numpy(inversion.support).to(device)
        self._system, self._classical = inversion.system(device), inversion.classical
        self._last_scenes: dict[int, Scene] = {}
        self._chains = max(_CHAINED_PIXELS // self._support.numel(), 1)
        mean, expected = self._predict(weights, self._last_scene(0), 0)
        self.state = _State(mean, torch.zeros_like(mean), expected, *torch.zeros(2, dtype=torch.long))

        data, operator = inversion.data, inversion.operator
        held = operator.held_out(data.counted, np.random.default_rng(generator.initial_seed()))
        rest = data.counted & ~held
        self._test = inversion.system(device, held)
        self._scene = self._chain(inversion.system(device, rest), operator.classical(data.values, rest), 0)
        self._around = self._predict(weights, self._scene, 0)[0]
        self._side = min(_CROP, *inversion.shape)
        self._places = torch.arange(mean.numel(), device=device).view(mean.shape)
        crop, places = self._cut(0, 0, 0)
        self._crop, self._cropped_places = Scene(*(part.clone() for part in crop)), places.clone()
        # The likelihood's variance is that of the first prediction, and a crop stands for the whole.
        self._norm = 2 * self._squared_error(self._around) * self._side**2 / mean.numel() + 1e-12

    def _last_scene(self, chain: int) -> Scene:
        if chain not in self._last_scenes:
            self._last_scenes[chain] = self._chain(self._system, self._classical, chain)
        return self._last_scenes[chain]

    def _chain(self, system: System, guess: np.ndarray, chain: int) -> Scene:
        """What the last round is shown."""
        iterate = Iterate.first(torch.tensor(guess, device=self._support.device))
        for turn in range(1, self._design.rounds):
            scene = scene_of(system, iterate, self._support)
            iterate = iterate.following(scene, *self._predict(self.start.prior_mean, scene, chain + 3 * turn))
        return scene_of(system, iterate, self._support)

    def _predict(self, weights: Tensor, scene: Scene, orientation: int) -> Tensor:
        return predict(self._design.prior.network, weights, scene, orientation % 8, self._stop)

    def _cut(self, top: int, left: int, orientation: int) -> tuple[Scene, Tensor]:
        """A square of the scene, and where in the flattened image its pixels lie."""
        square = slice(top, top + self._side), slice(left, left + self._side)
        scene = self._scene.cropped(*square).turned(orientation).padded(Pyramid.stride)
        return scene, orient(self._places[square], orientation).flatten()

    def _squared_error(self, image: Tensor) -> Tensor:
        return (self._test.forward(image) - self._test.target).square().sum()

    def snapshot_steps(self, iterations: int) -> list[int]:
        surveys = min(self._design.surveys, max(_SURVEYED_PIXELS // self._support.numel(), 1))
        return sorted(set(np.linspace(0, iterations, surveys + 1).round().astype(int).tolist()))

    def draw(self) -> None:
        rng = np.random.default_rng([self._generator.initial_seed(), int(self.state.steps.add_(1))])
        shape = self._support.shape
        top, left = np.clip(rng.integers(shape) - self._side // 2, 0, np.subtract(shape, self._side)).tolist()
        scene, places = self._cut(top, left, int(rng.integers(8)))
        for buffer, part in zip((*self._crop, self._cropped_places), (*scene, places), strict=True):
            buffer.copy_(part)

    def mean_nll(self, weights: Tensor) -> Tensor:
        """The error on the held-out data, with one square of the image drawn by `weights`."""
        removed, _ = self._design.prior.network.forward(weights, *self._crop.batched())
        square = (self._crop.noisy[0] - self._crop.deviation * removed[0, 0])[: self._side, : self._side]
        image = self._around.flatten().index_copy(0, self._cropped_places, square.flatten())
        return self._squared_error(image.view_as(self._around)) / self._norm

    def survey(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """All surveys count alike, with the first chain's start among them."""
        state = self.state
        if state.steps == 0:
            return
        index = int(state.surveys.add_(1))
        scene = self._last_scene(index % self._chains)
        draws, expected = torch.stack([self._predict(weights, scene, index) for weights in ensemble()], 1)
        share, mean = 1 / (index + 1), draws.mean(0)
        spread, change = draws.sub_(mean).square_().mean(0), mean.sub_(state.mean)
        state.mean.add_(change, alpha=share)
        state.variance.lerp_(spread.add_(change.square_(), alpha=1 - share), share)
        state.expected.lerp_(expected.mean(0), share)

    def estimate(self) -> Estimate:
        mean, variance, expected = (each.cpu().numpy() for each in self.state[:3])
        return Estimate(mean.copy(), np.sqrt(expected + variance), np.sqrt(variance), np.zeros_like(mean))
