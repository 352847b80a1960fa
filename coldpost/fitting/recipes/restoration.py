"""The recipe of `fast` and `best` for data that came through an operator.

A chain of rounds, as in `refinement`, leads from the classical answer to the estimate. The last
round's weights are then adapted to this image: half a chain on seven eighths of the data must
predict the rest. Chains in several orientations, which share their first half, are averaged.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

import numpy as np

from coldpost.caching import cached_property
from coldpost.deferred import Tensor, torch
from coldpost.fitting.recipes.base import Prediction, Recipe, spaced_steps
from coldpost.fitting.recipes.held_out import HeldOutSplit
from coldpost.fitting.recipes.pretrained import PredictedMoments, start_at
from coldpost.fitting.recipes.refinement import Iterate, input_of
from coldpost.images.image import Array
from coldpost.networks.priors import Prior
from coldpost.networks.pyramid import Pyramid
from coldpost.networks.tiles import NetworkInput, predict
from coldpost.operators.solver.gaps import gap_error
from coldpost.operators.solver.inversion import Inversion
from coldpost.operators.solver.system import System

_CHAINED_PIXELS = 1_200_000  # over a whole run; a large image gets one chain
_PREDICTED_PIXELS = 4_000_000
_MOST_MISFIT = 1.1
_MOST_SLACK, _MOST_DOUBT = 3, 6  # factors on the noise: for a misfit, and for noise that may have been missed
_GAP_DOUBT = 1.25


@dataclass(frozen=True)
class Restoration:
    prior: Prior[Pyramid]
    rounds: int
    learning_rate: float
    predictions: int

    def begin(self, inversion: Inversion, learns_noise: bool, generator: torch.Generator, stop: Event) -> Recipe:
        return _RestorationRecipe(self, inversion, generator, stop)


class _RestorationRecipe:
    def __init__(self, design: Restoration, inversion: Inversion, generator: torch.Generator, stop: Event) -> None:
        self._design, self._generator, self._stop = design, generator, stop
        self.start = start_at(design.prior, generator.device, design.learning_rate)
        self._support = torch.from_numpy(inversion.support).to(generator.device)
        self._inversion, self._chains = inversion, max(_CHAINED_PIXELS // self._support.numel(), 1)
        # Told of far less noise than a picture has detail, the chain overshoots in holes. So it allows for the most.
        data = inversion.data
        self._begin(slack=min(2 * data.noise.unexplained / data.unit, _MOST_DOUBT) if data.may_miss_noise else 1)
        # No image explains beam hardening or scatter. Unless that counts as noise, it is drawn as streaks.
        if not inversion.operator.keeps_values and (misfit := inversion.misfit(self.estimate().mean)) > _MOST_MISFIT:
            self._begin(slack=min(misfit**2, _MOST_SLACK))  # an estimate absorbs part of that error

    def _begin(self, slack: float) -> None:
        self._slack, self._system = slack, self._inversion.system(self._generator.device, slack=slack)
        self._halfway = self._first_half(self._system, self._inversion.classical)
        self._last_inputs: dict[int, NetworkInput] = {}
        mean, expected = self._output(self.start.prior_mean, self._last_input(0), 0)
        self.state = PredictedMoments.of(mean, expected)

    @cached_property
    def _split(self) -> HeldOutSplit:
        """Made at the first step, so that the first picture does not wait for it."""
        inversion, device = self._inversion, self._generator.device
        data, operator = inversion.data, inversion.operator
        held = operator.held_out(data.valid, np.random.default_rng(self._generator.initial_seed()))
        rest = data.valid & ~held
        system = inversion.system(device, rest, self._slack)
        shown = input_of(system, self._first_half(system, operator.classical(data.values, rest)), self._support)
        around = self._output(self.start.prior_mean, shown, 0)[0]
        return HeldOutSplit(self._design.prior.network, shown, around, inversion.system(device, held, self._slack))

    @cached_property
    def _most_variance(self) -> Tensor:
        """In a gap no data check the network, and its doubt and its steps would feed each other."""
        depth = self._inversion.gap_depth
        error = np.where(depth > 0, _GAP_DOUBT * gap_error(self._inversion.classical, depth), np.float32(np.inf))
        return torch.tensor(error, device=self._support.device).square() + 1 / self._system.precision.max()

    def _last_input(self, chain: int) -> NetworkInput:
        if chain not in self._last_inputs:
            iterate = self._advanced(self._system, self._halfway, self._design.rounds - 1, chain)
            self._last_inputs[chain] = input_of(self._system, iterate, self._support)
        return self._last_inputs[chain]

    def _first_half(self, system: System, guess: Array) -> Iterate:
        first = Iterate.first(torch.tensor(guess, device=self._support.device))
        return self._advanced(system, first, self._design.rounds // 2, 0)

    def _advanced(self, system: System, iterate: Iterate, rounds: int, chain: int) -> Iterate:
        """`iterate` once it has had so many `rounds` in all, in the orientations of this `chain`."""
        floor = self._inversion.floor
        while iterate.rounds < rounds:
            shown = input_of(system, iterate, self._support)
            mean, variance = self._output(self.start.prior_mean, shown, chain + 3 * (iterate.rounds + 1))
            iterate = iterate.following(shown, mean.clamp(min=floor), variance.minimum(self._most_variance))
        return iterate

    def _output(self, weights: Tensor, shown: NetworkInput, orientation: int) -> Tensor:
        return predict(self._design.prior.network, weights, shown, orientation % 8, self._stop)

    def snapshot_steps(self, iterations: int) -> list[int]:
        predictions = min(self._design.predictions, max(_PREDICTED_PIXELS // self._support.numel(), 1))
        return spaced_steps(0, iterations, predictions)

    def draw(self) -> None:
        self._split.draw(np.random.default_rng([self._generator.initial_seed(), int(self.state.steps.add_(1))]))

    def mean_nll(self, weights: Tensor) -> Tensor:
        return self._split.mean_nll(weights)

    def predict(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """All predictions count alike, with the first chain's start among them."""
        index = int(self.state.predictions.add_(1))
        shown = self._last_input(index % self._chains)
        self.state.add([self._output(weights, shown, index) for weights in ensemble()], 1 / (index + 1))

    def estimate(self) -> Prediction:
        state = self.state
        mean = self._faithful(state.mean, (state.expected + state.variance).sqrt())
        return Prediction(mean, state.variance.cpu().numpy(), state.expected.cpu().numpy(), np.zeros_like(mean))

    def _faithful(self, mean: Tensor, std: Tensor) -> Array:
        """The data have the last word. Only a picture's are pressed on it, as others may come from a wrong geometry."""
        system, inversion = self._system, self._inversion
        gradient = system.adjoint(system.target - system.forward(mean))
        most = _MOST_MISFIT / (3 if inversion.data.may_miss_noise else 1)  # so faint a grain is partly detail
        for inflation in (0.5, 1, 2, 4):
            corrected = (mean + system.correction(gradient, inflation * std)).cpu().numpy()
            if not inversion.operator.keeps_values or inversion.misfit(corrected) <= most:
                break
        return corrected
