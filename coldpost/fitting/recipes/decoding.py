"""Decoders with random weights turn random codes into an image."""

from __future__ import annotations

from typing import NamedTuple

from coldpost.deferred import Tensor, torch
from coldpost.fitting.recipes.moments import accumulate
from coldpost.inference.base import Start
from coldpost.inference.muon import kernels_of
from coldpost.networks.decoder import Decoder

BASE_WIDTH = 8  # pixels
_MEMORY = 3  # step i enters the running averages with weight 3/(i + 3)


class Moments(NamedTuple):
    mean: Tensor
    """Of the training outputs, over steps and members, like `variance`."""
    variance: Tensor
    steps: Tensor


class Decoding:
    """The decoders draw what `base`, a wide blur of the image, lacks, in units of `contrast`."""

    def __init__(
        self, network: Decoder, base: Tensor, contrast: float, jitter: float, generator: torch.Generator
    ) -> None:
        self.base, self.contrast = base, contrast
        self._network, self._jitter, self._generator = network, jitter, generator
        self._codes = [
            torch.randn(shape, generator=generator, device=base.device).contiguous(memory_format=torch.channels_last)
            for shape in network.code_shapes(*base.shape)
        ]
        self._jittered = [torch.empty_like(code) for code in self._codes]
        self.moments = Moments(base.clone(), torch.zeros_like(base), base.new_zeros(()))

    def start(self, pixels: int, kernel_rate: float) -> Start:
        """Kernels of unit gain, and a faint last one, which alone takes Adam's steps."""
        layout = self._network.layout
        kernels, weights = kernels_of(layout, self._network.members), layout.mask("gain").to(self.base.device)
        for each in kernels:
            each.of(weights).normal_(0, each.columns**-0.5, generator=self._generator)
        kernels[-1].of(weights).mul_(0.1)
        zero = torch.zeros_like(weights)
        return Start(
            layout,
            zero,
            weights,
            pixels,
            learning_rate=0.01,
            rho=-5,
            spread_rate=0.05,
            kernels=kernels[:-1],
            kernel_rate=kernel_rate,
        )

    def draw(self) -> None:
        for code, jittered in zip(self._codes, self._jittered, strict=True):
            jittered.permute(0, 2, 3, 1).normal_(0, self._jitter, generator=self._generator)  # quick only in order
            jittered.add_(code)

    def outputs(self, weights: Tensor) -> Tensor:
        """(members, rows, columns). They also enter `moments`."""
        rows, columns = self.base.shape
        outputs = self.base.add(self._network.forward(weights, self._jittered)[:, :rows, :columns], alpha=self.contrast)
        mean, variance, steps = self.moments
        accumulate(mean, variance, outputs.detach(), _MEMORY / (steps + _MEMORY))
        steps += 1
        return outputs
