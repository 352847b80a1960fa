"""The recipe of `mini`: a deep image prior, whose decoders turn random codes into the noisy image.

The image reaches them through the likelihood alone, which is Gaussian with the noise's level and spectrum.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Event

import numpy as np

from coldpost.deferred import Tensor, torch
from coldpost.fitting.recipes.base import Prediction, spaced_steps
from coldpost.fitting.recipes.decoding import Decoding
from coldpost.fitting.recipes.kept_noise import kept_variance
from coldpost.networks.decoder import Decoder
from coldpost.networks.priors import Prior
from coldpost.noise.filters import local_mean
from coldpost.noise.spectrum import at_fft_frequencies
from coldpost.operators.solver.inversion import Inversion

_INTERVAL = 25  # steps between snapshots
_FEWEST_SNAPSHOTS, _MOST_SNAPSHOTS = 8, 400
_LEAST_CONTRAST = 0.1  # in deviations of the noise
_LEAST_POWER = 0.5  # a frequency without noise is not trusted without bound, as the decoders cannot draw everything


@dataclass(frozen=True)
class Mini:
    prior: Prior[Decoder]
    learning_rate: float
    kernel_rate: float
    jitter: float

    def begin(self, inversion: Inversion, learns_noise: bool, generator: torch.Generator, stop: Event) -> _Recipe:
        return _Recipe(self, inversion, generator)


class _Recipe:
    def __init__(self, design: Mini, inversion: Inversion, generator: torch.Generator) -> None:
        self._inversion = inversion
        self._system = system = inversion.system(generator.device)
        power = at_fft_frequencies(inversion.noise.power, system.shape)
        whitener = torch.from_numpy(np.maximum(power, _LEAST_POWER) ** -0.5).to(system.target)
        self._whitener = whitener if np.ptp(power) else None
        blurred = inversion.data.blurred()
        grey = torch.full_like(system.target, float(blurred.mean()))
        contrast = max(float(blurred.std()), _LEAST_CONTRAST)
        self._decoding = Decoding(design.prior.network, grey, contrast, design.jitter, generator)
        start = self._decoding.start(max(int(inversion.data.valid.sum()), 1), design.kernel_rate)
        self.start, self.state = replace(start, learning_rate=design.learning_rate), self._decoding.moments

    def snapshot_steps(self, iterations: int) -> list[int]:
        snapshots = min(max(iterations // _INTERVAL, _FEWEST_SNAPSHOTS), _MOST_SNAPSHOTS)
        return spaced_steps(0, iterations, snapshots)[1:]

    def draw(self) -> None:
        self._decoding.draw()

    def mean_nll(self, weights: Tensor) -> Tensor:
        """Summed over the decoders, so that each is tempered as if it were alone."""
        residuals = self._system.weights * self._decoding.outputs(weights) - self._system.target
        if self._whitener is not None:
            residuals = torch.view_as_real(torch.fft.fft2(residuals, norm="ortho") * self._whitener)
        return residuals.square().sum() / (2 * self.start.pixels)

    def predict(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """Every training step has already drawn from the posterior."""

    def estimate(self) -> Prediction:
        mean, variance = (each.cpu().numpy().copy() for each in (self.state.mean, self.state.variance))
        epistemic = local_mean(variance, self._inversion.data.valid, 1.5)
        return Prediction(mean, epistemic, kept_variance(self._inversion, mean), self._inversion.deviation)
