"""The deep image prior's encoder-decoder with skip connections (Ulyanov et al. 2018)."""

from collections.abc import Iterator
from dataclasses import dataclass

from coldpost.caching import cached_property
from coldpost.deferred import Tensor, functional, torch
from coldpost.layout import Layout
from coldpost.networks.bfloat16 import in_bfloat16
from coldpost.networks.enlargement import NORM_EPSILON, enlarge_and_convolve

_SKIP_WIDTH = 4


@dataclass(frozen=True)
class Hourglass:
    """Maps a code (1, code_channels, height, width) to (1, outputs, height, width)."""

    code_channels: int
    widths: tuple[int, ...]
    outputs: int

    @property
    def stride(self) -> int:
        """An input's sides must be multiples of this, and at least twice it."""
        return 2 ** len(self.widths)

    @cached_property
    def layout(self) -> Layout:
        layout = Layout()

        def add_layer(inputs: int, outputs: int, side: int, droppable: bool = True) -> None:
            layout.add_convolution(inputs, outputs, side, droppable)
            layout.add_norm(outputs)

        channels = self.code_channels
        for width in self.widths:
            add_layer(channels, _SKIP_WIDTH, 1, droppable=False)
            add_layer(channels, width, 3)
            add_layer(width, width, 3)
            channels = width
        for width in reversed(self.widths):
            layout.add_norm(_SKIP_WIDTH + channels)
            add_layer(_SKIP_WIDTH + channels, width, 3)
            add_layer(width, width, 1)
            channels = width
        layout.add_convolution(channels, self.outputs, 1)
        return layout

    def forward(self, weights: Tensor, code: Tensor) -> Tensor:
        tensors = self.layout.unpack(weights)
        with in_bfloat16():
            maps = self._features(tensors, code)
        return _convolve(maps.to(code.dtype), next(tensors)).contiguous() + next(tensors)[:, None, None]

    def _features(self, tensors: Iterator[Tensor], code: Tensor) -> Tensor:
        """Constants added just before a batch norm cancel in it, so they are passed over."""

        def next_kernel() -> Tensor:
            kernel, _bias = next(tensors), next(tensors)
            return kernel

        def activate(maps: Tensor) -> Tensor:
            return functional.leaky_relu_(_normalise(maps, next(tensors), next(tensors)), 0.2)

        def layer(maps: Tensor, stride: int = 1) -> Tensor:
            return activate(_convolve(maps, next_kernel(), stride))

        maps, skips = _channels_last(code), []
        for _ in self.widths:
            # Batch norm is several times quicker on so few channels when they do not come last.
            skips.append(activate(_convolve(maps, next_kernel()).contiguous()))
            maps = layer(layer(maps, stride=2))
        for skip in reversed(skips):
            parts = [_SKIP_WIDTH, maps.shape[1]]
            (skip_gain, gain), _shift = next(tensors).split(parts), next(tensors)
            skip_kernel, kernel = next_kernel().split(parts, 1)
            joined = _convolve(_channels_last(_normalise(skip, skip_gain, None)), skip_kernel)
            maps = layer(activate(joined.add_(enlarge_and_convolve(maps, gain, kernel))))
        return maps


def _channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)


def _normalise(maps: Tensor, gain: Tensor, shift: Tensor | None) -> Tensor:
    return functional.batch_norm(maps, None, None, gain, shift, training=True, eps=NORM_EPSILON)


def _convolve(maps: Tensor, kernel: Tensor, stride: int = 1) -> Tensor:
    if kernel.shape[-1] == 1:
        return functional.linear(maps.permute(0, 2, 3, 1), kernel.flatten(1)).permute(0, 3, 1, 2)
    return functional.conv2d(functional.pad(maps, (1, 1, 1, 1), "reflect"), kernel, stride=stride)
