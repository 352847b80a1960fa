"""The recipe of `untrained`: decoders with random weights turn random codes into the image.

They draw what a wide blur of the image lacks, and are judged by the likelihood of the measured
noise: whitened by its spectrum, scaled by its level, and censored where the image was clipped.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

import numpy as np
import torch
from torch import Tensor

from coldpost.fitting.recipes.base import Estimate
from coldpost.fitting.recipes.decoding import BASE_WIDTH, Decoding, spaced_steps
from coldpost.networks.decoder import Decoder
from coldpost.networks.priors import Prior
from coldpost.physics.filters import local_mean
from coldpost.physics.measurement import Measurement
from coldpost.physics.spectrum import ACROSS

_WIDENING = 1.25  # mean-field posteriors are too narrow; by this much on radiographs at the default T
_SNAPSHOTS = 30
_MOST_JITTER = 0.6  # of the codes' own size
_LEAST_POWER = 0.5  # a frequency without noise is not trusted without bound: the decoders cannot draw everything


@dataclass(frozen=True)
class Untrained:
    prior: Prior[Decoder]
    kernel_rate: float
    jitter: float
    """In noise levels, with the codes as large as the image's contrast: a clearer image gets steadier codes."""

    def begin(self, measurement: Measurement, learns_noise: bool, generator: torch.Generator, stop: Event) -> "_Recipe":
        return _Recipe(self, measurement, generator)


class _Recipe:
    def __init__(self, design: Untrained, measurement: Measurement, generator: torch.Generator) -> None:
        self._measurement, counted = measurement, measurement.counted

        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=generator.device)

        blurred = measurement.blurred()
        base = local_mean(measurement.completed(blurred), counted, BASE_WIDTH)
        self._values, self._deviation = tensor(measurement.values), tensor(measurement.deviation(blurred))
        self._counted, self._clipped = (
            tensor(counted),
            tensor(measurement.clipped) if measurement.clipped.any() else None,
        )
        self._whitener = (
            tensor(_whitener(measurement.noise.power, counted.shape)) if measurement.noise.power.std() else None
        )

        contrast = max(float(np.std(blurred - base)), 0.1)
        jitter = min(design.jitter / contrast, _MOST_JITTER)
        self._decoding = Decoding(design.prior.network, tensor(base), contrast, jitter, generator)
        self.start = self._decoding.start(max(int(counted.sum()), 1), design.kernel_rate)
        self.state = self._decoding.moments

    def snapshot_steps(self, iterations: int) -> list[int]:
        return spaced_steps(iterations, _SNAPSHOTS)

    def draw(self) -> None:
        self._decoding.draw()

    def mean_nll(self, weights: Tensor) -> Tensor:
        """Summed over the members, so that each is tempered as if it were alone."""
        residuals = (self._values - self._decoding.outputs(weights)) / self._deviation
        if (side := self._clipped) is not None:
            # The censored likelihood's gradient is that of the expected residual beyond the limit.
            beyond = side * math.sqrt(2 / math.pi) / torch.special.erfcx(side * residuals.detach() / math.sqrt(2))
            residuals = residuals + side.abs() * (beyond - residuals.detach())
        residuals = residuals * self._counted
        if self._whitener is not None:
            residuals = torch.fft.irfft2(torch.fft.rfft2(residuals) * self._whitener, self._values.shape)
        return residuals.square().sum() / (2 * self.start.pixels)

    def survey(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """Every training step has already drawn from the posterior."""

    def estimate(self) -> Estimate:
        mean, variance = self.state.mean.cpu().numpy().copy(), self.state.variance.cpu().numpy()
        spread = np.sqrt(local_mean(variance, self._measurement.counted, 1.5))
        std = np.hypot(_WIDENING * spread, self._measurement.least_error(mean))
        return Estimate(mean, std, np.sqrt(variance), self._deviation.cpu().numpy())


def _whitener(spectrum: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """1/√spectrum at the frequencies of `rfft2` on an image of `shape`."""
    rows, columns = (
        np.abs(each[:, None] - ACROSS[0]).argmin(1) for each in (np.fft.fftfreq(shape[0]), np.fft.rfftfreq(shape[1]))
    )
    return np.maximum(spectrum, _LEAST_POWER)[rows][:, columns] ** -0.5
