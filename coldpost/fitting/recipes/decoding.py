"""What the recipes of `untrained` share: decoders with random weights turn random codes into an image."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from coldpost.inference.base import Start
from coldpost.inference.muon import Kernels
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
        layout, members, kernels, place = self._network.layout, self._network.members, [], 0
        for block in layout.blocks:
            if block.role == "kernel":
                outputs = block.shape[0]
                kernels.append(Kernels(place, members, outputs // members, block.size // outputs))
            place += block.size
        weights = layout.mask("gain").to(self.base.device)
        for each in kernels:
            each.of(weights).normal_(0, each.columns**-0.5, generator=self._generator)
        kernels.pop().of(weights).mul_(0.1)
        zero = torch.zeros_like(weights)
        return Start(
            layout,
            zero,
            weights,
            pixels,
            learning_rate=0.01,
            rho=-5,
            spread_rate=0.05,
            kernels=tuple(kernels),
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
        self._record(outputs.detach())
        return outputs

    def _record(self, outputs: Tensor) -> None:
        mean, variance, steps = self.moments
        share, now = _MEMORY / (steps + _MEMORY), outputs.mean(0)
        variance.lerp_((outputs - now).square().mean(0) + (1 - share) * (now - mean).square(), share)
        mean.lerp_(now, share)
        steps += 1


def spaced_steps(iterations: int, snapshots: int) -> list[int]:
    return sorted(set(np.linspace(1, iterations, snapshots + 1).round().astype(int).tolist()))
