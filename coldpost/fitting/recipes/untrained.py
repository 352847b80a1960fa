"""The recipe of `untrained`: decoders with random weights turn random codes into the image.

They draw what a wide blur of the image lacks, and are judged by the likelihood of the measured
noise: whitened by its spectrum, scaled by its level, and censored where the image was clipped.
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
from coldpost.inference.base import Start
from coldpost.inference.muon import Kernels
from coldpost.networks.decoder import Decoder
from coldpost.networks.priors import Prior
from coldpost.physics.filters import local_mean
from coldpost.physics.measurement import Measurement
from coldpost.physics.spectrum import ACROSS

_BASE_WIDTH = 8  # pixels
_MEMORY = 3  # step i enters the running averages with weight 3/(i + 3)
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


class _State(NamedTuple):
    mean: Tensor
    """Of the training outputs, over steps and members, like `variance`."""
    variance: Tensor
    steps: Tensor


class _Recipe:
    def __init__(self, design: Untrained, measurement: Measurement, generator: torch.Generator) -> None:
        self._design, self._measurement, self._generator = design, measurement, generator
        network, device, counted = design.prior.network, generator.device, measurement.counted

        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        blurred = measurement.blurred()
        base = local_mean(measurement.completed(blurred), counted, _BASE_WIDTH)
        self._base, self._contrast = tensor(base), max(float(np.std(blurred - base)), 0.1)
        self._values, self._deviation = tensor(measurement.values), tensor(measurement.deviation(blurred))
        self._counted, self._clipped = (
            tensor(counted),
            tensor(measurement.clipped) if measurement.clipped.any() else None,
        )
        self._whitener = (
            tensor(_whitener(measurement.noise.power, counted.shape)) if measurement.noise.power.std() else None
        )

        shapes = network.code_shapes(*counted.shape)
        self._codes = [
            torch.randn(shape, generator=generator, device=device).contiguous(memory_format=torch.channels_last)
            for shape in shapes
        ]
        self._jitter = min(design.jitter / self._contrast, _MOST_JITTER)
        self._jittered = [torch.empty_like(code) for code in self._codes]
        offset, kernels = _first_weights(network, generator)
        pixels = max(int(counted.sum()), 1)
        self.start = Start(
            network.layout,
            torch.zeros_like(offset),
            offset,
            pixels,
            0.01,
            -5,
            0.05,
            kernels=kernels,
            kernel_rate=design.kernel_rate,
        )
        self.state = _State(self._base.clone(), torch.zeros_like(self._base), self._base.new_zeros(()))

    def snapshot_steps(self, iterations: int) -> list[int]:
        return sorted(set(np.linspace(1, iterations, _SNAPSHOTS + 1).round().astype(int).tolist()))

    def draw(self) -> None:
        for code, jittered in zip(self._codes, self._jittered, strict=True):
            jittered.normal_(0, self._jitter, generator=self._generator).add_(code)

    def mean_nll(self, weights: Tensor) -> Tensor:
        """Summed over the members, so that each is tempered as if it were alone."""
        rows, columns = self._base.shape
        drawn = self._design.prior.network.forward(weights, self._jittered)[:, :rows, :columns]
        outputs = self._base.add(drawn, alpha=self._contrast)
        self._record(outputs.detach())
        residuals = (self._values - outputs) / self._deviation
        if (side := self._clipped) is not None:
            # The censored likelihood's gradient is that of the expected residual beyond the limit.
            beyond = side * math.sqrt(2 / math.pi) / torch.special.erfcx(side * residuals.detach() / math.sqrt(2))
            residuals = residuals + side.abs() * (beyond - residuals.detach())
        residuals = residuals * self._counted
        if self._whitener is not None:
            residuals = torch.fft.irfft2(torch.fft.rfft2(residuals) * self._whitener, (rows, columns))
        return residuals.square().sum() / (2 * self.start.pixels)

    def _record(self, outputs: Tensor) -> None:
        mean, variance, steps = self.state
        share, now = _MEMORY / (steps + _MEMORY), outputs.mean(0)
        variance.lerp_((outputs - now).square().mean(0) + (1 - share) * (now - mean).square(), share)
        mean.lerp_(now, share)
        steps += 1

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


def _first_weights(network: Decoder, generator: torch.Generator) -> tuple[Tensor, tuple[Kernels, ...]]:
    """Kernels of unit gain with a faint last one, and where those before the last lie."""
    layout, kernels, start = network.layout, [], 0
    for block in layout.blocks:
        if block.role == "kernel":
            outputs = block.shape[0]
            kernels.append(Kernels(start, network.members, outputs // network.members, block.size // outputs))
        start += block.size
    weights = layout.mask("gain").to(generator.device)
    for each in kernels:
        each.of(weights).normal_(0, each.columns**-0.5, generator=generator)
    kernels.pop().of(weights).mul_(0.1)
    return weights, tuple(kernels)
