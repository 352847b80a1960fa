"""The U-Net inside the pre-trained networks. A summary of the noise sets the gains of its residual blocks."""

from dataclasses import dataclass
from itertools import pairwise

from coldpost.caching import cached_property
from coldpost.deferred import Tensor, functional, torch
from coldpost.layout import Layout
from coldpost.networks.bands import enlarge
from coldpost.networks.bfloat16 import in_bfloat16

_SUMMARY_WIDTH = 24


@dataclass(frozen=True)
class UNet:
    """Its fields count channels. It has no normalisation layer, so a crop and the whole give the same pixels."""

    inputs: int
    summary: int
    widths: tuple[int, ...]
    outputs: int

    @cached_property
    def layout(self) -> Layout:
        layout, widths = Layout(), self.widths

        def add_residual(width: int) -> None:
            layout.add_convolution(width, width, 3, droppable=True)
            layout.add_convolution(width, width, 3)

        layout.add_convolution(self.summary, _SUMMARY_WIDTH, 1)
        layout.add_convolution(_SUMMARY_WIDTH, 2 * sum(widths), 1)
        layout.add_convolution(self.inputs, widths[0], 3)
        for fine, coarse in pairwise(widths):
            add_residual(fine)
            layout.add_convolution(fine, coarse, 2)
        add_residual(widths[-1])
        add_residual(widths[-1])
        for coarse, fine in pairwise(reversed(widths)):
            layout.add_convolution(coarse, fine, 1)
            add_residual(fine)
        layout.add_convolution(widths[0], self.outputs, 3)
        return layout

    def forward(self, weights: Tensor, features: list[Tensor], summary: Tensor) -> Tensor:
        """(batch, outputs, height, width), from maps of that size and a `summary` of (batch or 1, channels, 1, 1).

        The maps are in units of the noise, so the three digits of bfloat16 are enough.
        """
        with in_bfloat16():
            return self._forward(weights, features, summary).float()

    def _forward(self, weights: Tensor, features: list[Tensor], summary: Tensor) -> Tensor:
        tensors = self.layout.unpack(weights)

        def convolve(maps: Tensor, stride: int = 1) -> Tensor:
            kernel, bias = next(tensors), next(tensors)
            return functional.conv2d(maps, kernel, bias, stride, padding=(kernel.shape[-1] - 1) // 2)

        gains = iter((1 + convolve(convolve(summary).relu())).split((*self.widths, *reversed(self.widths)), 1))

        def residual(maps: Tensor) -> Tensor:
            return convolve(convolve(maps).relu_() * next(gains)).add_(maps)

        maps = convolve(torch.cat(features, 1).contiguous(memory_format=torch.channels_last))
        skips = []
        for _ in self.widths[1:]:
            skips.append(residual(maps))
            maps = convolve(skips[-1], stride=2)
        maps = residual(residual(maps))
        for skip in reversed(skips):
            maps = residual(enlarge(convolve(maps)) + skip)
        return convolve(maps)
