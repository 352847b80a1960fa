"""The recipe of `fast` and `best` for data that came through an operator.

A chain of rounds, as in `refinement`, leads from the classical answer to the estimate. The last
round's weights are then adapted to this image: a chain on seven eighths of the data must predict
the rest. Chains in several orientations are averaged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from coldpost.fitting.recipes.base import Estimate, spaced_steps
from coldpost.fitting.recipes.cross_check import CrossCheck
from coldpost.fitting.recipes.moments import accumulate
from coldpost.fitting.recipes.recorruption import PRIOR_PIXELS
from coldpost.fitting.recipes.refinement import Iterate, scene_of
from coldpost.images.image import Array
from coldpost.inference.base import Start
from coldpost.networks.priors import Prior
from coldpost.networks.pyramid import Pyramid
from coldpost.networks.tiles import Scene, predict
from coldpost.physics.gaps import gap_error
from coldpost.physics.inversion import Inversion
from coldpost.physics.operators import Inpaint
from coldpost.physics.system import System

_CHAINED_PIXELS = 1_200_000  # over a whole run; a large image gets one chain
_SURVEYED_PIXELS = 4_000_000
_SPREAD_RATE = 0.02
_MOST_MISFIT = 1.1
_GAP_DOUBT = 1.25
_IN_HOLES = 0.85  # a few large errors raise the mean square there, and 90% intervals would cover 96%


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
            PRIOR_PIXELS,
            design.learning_rate,
            spread_rate=_SPREAD_RATE,
            curvature=prior.curvature.to(device),
        )
        self._support = torch.from_numpy(inversion.support).to(device)
        self._inversion, self._system = inversion, inversion.system(device)
        self._last_scenes: dict[int, Scene] = {}
        self._chains = max(_CHAINED_PIXELS // self._support.numel(), 1)
        mean, expected = self._predict(weights, self._last_scene(0), 0)
        self.state = _State(mean, torch.zeros_like(mean), expected, *torch.zeros(2, dtype=torch.long))

    @cached_property
    def _check(self) -> CrossCheck:
        """Made at the first step, so that the first picture does not wait for it."""
        inversion, device = self._inversion, self._generator.device
        data, operator = inversion.data, inversion.operator
        held = operator.held_out(data.counted, np.random.default_rng(self._generator.initial_seed()))
        rest = data.counted & ~held
        scene = self._chain(inversion.system(device, rest), operator.classical(data.values, rest), 0)
        around = self._predict(self.start.prior_mean, scene, 0)[0]
        return CrossCheck(self._design.prior.network, scene, around, inversion.system(device, held))

    @cached_property
    def _most_variance(self) -> Tensor:
        """In a gap no data check the network, and its doubt and its steps would feed each other."""
        depth = self._inversion.gap_depth
        error = np.where(depth > 0, _GAP_DOUBT * gap_error(self._inversion.classical, depth), np.float32(np.inf))
        return torch.tensor(error, device=self._support.device).square() + 1 / self._system.precision.max()

    def _last_scene(self, chain: int) -> Scene:
        if chain not in self._last_scenes:
            self._last_scenes[chain] = self._chain(self._system, self._inversion.classical, chain)
        return self._last_scenes[chain]

    def _chain(self, system: System, guess: np.ndarray, chain: int) -> Scene:
        """What the last round is shown."""
        iterate = Iterate.first(torch.tensor(guess, device=self._support.device))
        for turn in range(1, self._design.rounds):
            scene = scene_of(system, iterate, self._support)
            mean, variance = self._predict(self.start.prior_mean, scene, chain + 3 * turn)
            iterate = iterate.following(scene, mean, variance.minimum(self._most_variance))
        return scene_of(system, iterate, self._support)

    def _predict(self, weights: Tensor, scene: Scene, orientation: int) -> Tensor:
        return predict(self._design.prior.network, weights, scene, orientation % 8, self._stop)

    def snapshot_steps(self, iterations: int) -> list[int]:
        surveys = min(self._design.surveys, max(_SURVEYED_PIXELS // self._support.numel(), 1))
        return spaced_steps(0, iterations, surveys)

    def draw(self) -> None:
        self._check.draw(np.random.default_rng([self._generator.initial_seed(), int(self.state.steps.add_(1))]))

    def mean_nll(self, weights: Tensor) -> Tensor:
        return self._check.mean_nll(weights)

    def survey(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """All surveys count alike, with the first chain's start among them."""
        state = self.state
        if state.steps == 0:
            return
        index = int(state.surveys.add_(1))
        scene = self._last_scene(index % self._chains)
        draws, expected = torch.stack([self._predict(weights, scene, index) for weights in ensemble()], 1)
        share = 1 / (index + 1)
        accumulate(state.mean, state.variance, draws, share)
        state.expected.lerp_(expected.mean(0), share)

    def estimate(self) -> Estimate:
        inversion, variance = self._inversion, self.state.variance
        spread = (self.state.expected + variance).sqrt()
        mean, std = self._faithful(self.state.mean, spread), spread.cpu().numpy()
        if isinstance(inversion.operator, Inpaint):  # a pixel that was measured is known to within its noise
            std = np.where(inversion.data.counted, np.minimum(std, inversion.deviation), _IN_HOLES * std)
        return Estimate(mean, std, variance.sqrt().cpu().numpy(), np.zeros_like(mean))

    def _faithful(self, mean: Tensor, std: Tensor) -> Array:
        """The data have the last word. Only a picture's are pressed on it, as others may come from a wrong geometry."""
        system, inversion = self._system, self._inversion
        pull = system.adjoint(system.target - system.forward(mean))
        most = _MOST_MISFIT / (3 if inversion.data.may_miss_noise else 1)  # so faint a grain is partly detail
        for looseness in (0.5, 1, 2, 4):
            corrected = (mean + system.correction(pull, looseness * std)).cpu().numpy()
            if not inversion.operator.keeps_values or inversion.misfit(corrected) <= most:
                break
        return corrected
