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
from coldpost.images.image import Array
from coldpost.networks.decoder import Decoder
from coldpost.networks.priors import Prior
from coldpost.noise.filters import local_mean
from coldpost.noise.spectrum import ACROSS
from coldpost.operators.solver.inversion import Inversion

_INTERVAL = 25  # steps between snapshots
_FEWEST_SNAPSHOTS, _MOST_SNAPSHOTS = 8, 400
_RING = 0.04  # its width, in cycles a pixel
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
        self._valid, self._deviation = inversion.data.valid, inversion.deviation
        self._system = system = inversion.system(generator.device)
        self._power = power = _on_grid(inversion.noise.power, system.shape)
        whitener = torch.from_numpy(np.maximum(power, _LEAST_POWER) ** -0.5).to(system.target)
        self._whitener = whitener if np.ptp(power) else None
        blurred = inversion.data.blurred()
        grey = torch.full_like(system.target, float(blurred.mean()))
        contrast = max(float(blurred.std()), _LEAST_CONTRAST)
        self._decoding = Decoding(design.prior.network, grey, contrast, design.jitter, generator)
        start = self._decoding.start(max(int(self._valid.sum()), 1), design.kernel_rate)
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
        residual = (self._system.weights * self.state.mean - self._system.target).cpu().numpy()
        kept = _kept_share(residual, float(self._valid.mean()), self._power) * self._deviation**2
        return Prediction(mean, local_mean(variance, self._valid, 1.5), kept, self._deviation)


def _on_grid(spectrum: Array, shape: tuple[int, ...]) -> Array:
    """At the frequencies of `fft2`."""
    rows, columns = (abs(np.fft.fftfreq(side)[:, None] - ACROSS[0]).argmin(1) for side in shape)
    return spectrum[np.ix_(rows, columns)]


def _kept_share(residual: Array, valid_share: float, power: Array) -> float:
    """The share of the noise's variance that must have stayed in an estimate, given its `residual` in noise deviations.

    In each ring of frequencies, the noise that stayed is at least the noise's size less the residual's. Draws of
    the weights cannot show that error, as they all keep the same noise.
    """
    down, across = map(np.fft.fftfreq, residual.shape)
    rings = (np.hypot(down[:, None], across) / _RING).astype(int).ravel()
    removed = abs(np.fft.fft2(residual, norm="ortho")) ** 2 / max(valid_share, 1e-9)
    noise, removed = (np.sqrt(np.bincount(rings, each.ravel()) / rings.size) for each in (power, removed))
    return float(np.square(np.maximum(noise - removed, 0)).sum())
