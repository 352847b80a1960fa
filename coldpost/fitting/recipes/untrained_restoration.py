"""The recipe of `untrained` for data that came through an operator.

The image is the decoders' output plus Gaussian detail, which they work too coarsely to draw. The
likelihood integrates that detail out, and the estimate adds its expectation. The detail is taken to
be as large as the decoders' disagreement, and what the data leave open of it is the error bar.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np

from coldpost.deferred import Tensor, torch
from coldpost.fitting.recipes.base import Prediction, Recipe, spaced_steps
from coldpost.fitting.recipes.decoding import BASE_WIDTH, Decoding
from coldpost.networks.decoder import Decoder
from coldpost.networks.priors import Prior
from coldpost.noise.filters import local_mean
from coldpost.operators.solver.inversion import Inversion
from coldpost.operators.solver.system import smoothed
from coldpost.operators.solver.texture import Texture

_SNAPSHOTS = 16
_CORNER = 1 / 6  # cycles a pixel; the decoders draw what is coarser
_DETAIL = 1.9  # its size over the decoders' spread
_MEMORY = 2  # prediction i enters `unseen` with weight 2/(i + 2)


@dataclass(frozen=True)
class UntrainedRestoration:
    prior: Prior[Decoder]
    kernel_rate: float
    jitter: float

    def begin(self, inversion: Inversion, learns_noise: bool, generator: torch.Generator, stop: Event) -> Recipe:
        return _DecodersRecipe(self, inversion, generator)


class _DecodersState(NamedTuple):
    mean: Tensor
    """As in `Moments`, like the next two."""
    variance: Tensor
    steps: Tensor
    detail: Tensor
    unseen: Tensor
    """The share of the detail's variance that the data leave open, from one draw at each prediction."""
    predictions: Tensor


class _DecodersRecipe:
    def __init__(self, design: UntrainedRestoration, inversion: Inversion, generator: torch.Generator) -> None:
        self._seed, self._system = generator.initial_seed(), inversion.system(generator.device)
        guess = smoothed(torch.tensor(inversion.classical, device=generator.device), 2)
        base = torch.tensor(local_mean(inversion.classical, inversion.support, BASE_WIDTH), device=generator.device)
        # Even a blank image has the contrast of its noise.
        self._least = float(self._system.precision.mean().rsqrt()) / 10
        contrast, fine = (max(float((guess - blur).std()), self._least) for blur in (base, smoothed(guess, 2)))
        self._texture = Texture(self._system, _CORNER, fine)
        self._decoding = Decoding(design.prior.network, base, contrast, design.jitter, generator)
        self.start = self._decoding.start(base.numel(), design.kernel_rate)
        self.state = _DecodersState(
            *self._decoding.moments, torch.zeros_like(base), torch.ones_like(base), base.new_zeros(())
        )

    def snapshot_steps(self, iterations: int) -> list[int]:
        return spaced_steps(1, iterations, _SNAPSHOTS)

    def draw(self) -> None:
        self._decoding.draw()

    def mean_nll(self, weights: Tensor) -> Tensor:
        """Summed over the members, and divided by the result's pixels, so that T means what it does in denoising."""
        data = torch.stack([self._system.forward(output) for output in self._decoding.outputs(weights)])
        return self._texture.whitened(data - self._system.target).square().sum() / (2 * self.start.pixels)

    def predict(self, ensemble: Callable[[], list[Tensor]]) -> None:
        state, texture, scale = self.state, self._texture, self._scale()
        rng = np.random.default_rng([self._seed, int(state.steps)])
        state.detail.copy_(texture.explaining(self._system.target - self._system.forward(state.mean), scale))
        share = _MEMORY / (state.predictions.add_(1) + _MEMORY)
        state.unseen.lerp_((texture.error(scale, rng) / scale).square(), share)

    def estimate(self) -> Prediction:
        state = self.state
        maps = state.mean + state.detail, state.variance, self._scale() ** 2 * smoothed(state.unseen, 2)
        mean, epistemic, conditional = (each.cpu().numpy() for each in maps)
        return Prediction(mean, epistemic, conditional, np.zeros_like(mean))

    def _scale(self) -> Tensor:
        return (_DETAIL**2 * smoothed(self.state.variance, 2) + self._least**2).sqrt()
