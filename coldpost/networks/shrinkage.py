"""The network of the untrained filter: it splits an image into oriented bands, and decides how much of each to remove.

All that it learns is a share from 0 to 1 for each band and place. It can therefore neither invert an image nor draw
into it, and it has so little to learn that seconds on one image are enough.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from coldpost.caching import cached_property
from coldpost.deferred import Tensor, functional, torch
from coldpost.layout import Layout
from coldpost.networks.bands import enlarge, filtered
from coldpost.noise.spectrum import ACROSS, DOWN, FREQUENCY, directional_filters

_SCALES = ((0.3, 4), (0.165, 4), (0.09, 4), (0.05, 4), (0.015, 1))  # the lower edge in cycles a pixel; orientations
_BANDS = sum(orientations for _, orientations in _SCALES)
_FINE_BANDS = 8
_LARGEST_NOISE = 5  # in a band's own deviations; a gate that leaks at a strong edge can do no more harm
_WIDTH, _COARSE_WIDTH = 24, 32


@dataclass(frozen=True)
class Shrinkage:
    stride: ClassVar[int] = 16
    """An input's sides must be multiples of this, and at least twice it."""

    @cached_property
    def layout(self) -> Layout:
        layout = Layout()
        layout.add_convolution(2 * _BANDS + 4, _WIDTH, 1)
        layout.add_convolution(_WIDTH, _WIDTH, 3, droppable=True)
        layout.add_convolution(_WIDTH, _COARSE_WIDTH, 2)
        layout.add_convolution(_COARSE_WIDTH, _COARSE_WIDTH, 3, droppable=True)
        layout.add_convolution(_COARSE_WIDTH, _COARSE_WIDTH, 3)
        layout.add_convolution(_COARSE_WIDTH, _WIDTH, 1)
        layout.add_convolution(_WIDTH, _WIDTH, 3, droppable=True)
        layout.add_convolution(_WIDTH, _BANDS, 1)
        return layout

    def forward(self, weights: Tensor, noisy: Tensor, deviation: Tensor, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        """Estimate the noise, and the log variance of the clean image given `weights`, both in units of `deviation`.

        The images are (batch, 1, height, width), and `spectrum` is (1, 1, 33, 33). To keep a share g of a band is
        to act as a Wiener filter, whose posterior variance is g times the noise in that band.
        """
        tensors = self.layout.unpack(weights)

        def convolve(maps: Tensor, stride: int = 1) -> Tensor:
            kernel, bias = next(tensors), next(tensors)
            return functional.conv2d(maps, kernel, bias, stride, padding=(kernel.shape[-1] - 1) // 2)

        gains = _gains(noisy.device)
        bands = (filtered(noisy, gains) / deviation).contiguous(memory_format=torch.channels_last)
        noise = ((spectrum + 0.02) * gains**2).mean((2, 3), keepdim=True).sqrt()
        maps = convolve(_features(bands, noise))
        maps = maps + convolve(maps.relu())
        coarse = convolve(maps.relu(), stride=2)
        coarse = coarse + convolve(convolve(coarse.relu()).relu_())
        maps = maps + enlarge(convolve(coarse))
        removed = torch.sigmoid(2 * convolve(maps + convolve(maps.relu()).relu_()))
        variance = 1 - (removed.detach() * (spectrum * gains).mean((2, 3), keepdim=True)).sum(1, keepdim=True)
        removable = bands.clamp(-_LARGEST_NOISE * noise, _LARGEST_NOISE * noise)
        return (enlarge(removed) * removable).sum(1, keepdim=True), enlarge(variance).clamp(min=1e-6).log()


def _features(bands: Tensor, noise: Tensor) -> Tensor:
    """At half the resolution: each band's local energy and its value, over its `noise`, and the finest detail."""
    energy = functional.avg_pool2d(functional.avg_pool2d(bands**2, 2), 3, 1, 1, count_include_pad=False)
    values = functional.avg_pool2d(bands, 2) / noise
    detail = functional.pixel_unshuffle(bands[:, :_FINE_BANDS].sum(1, keepdim=True), 2)
    features = [(energy / noise**2 + 0.3).log(), _compressed(values / 2), _compressed(detail / 2)]
    return torch.cat(features, 1).contiguous(memory_format=torch.channels_last)


def _compressed(values: Tensor) -> Tensor:
    """asinh, which torch does not vectorise."""
    return (values.abs() + (values**2 + 1).sqrt()).log().copysign(values)


@cache
def _gains(device: torch.device) -> Tensor:
    """(1, bands, 33, 33): a steerable pyramid's filters, undecimated. They add up to 1, but at zero frequency."""
    gains, above = [], np.ones_like(FREQUENCY)
    for edge, count in _SCALES:
        below = np.exp(-((FREQUENCY / edge) ** 3))
        gains.extend((above - below) * directional_filters(DOWN, ACROSS, count))
        above = below
    return torch.tensor(np.array([gains]), dtype=torch.float32, device=device)
