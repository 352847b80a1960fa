"""The network of the `fast` and `best` presets: a small U-Net on a Laplacian pyramid.

It works in units of the noise's standard deviation and sees only band-pass copies of the image,
so one set of weights serves any brightness, contrast and bit depth. It has no normalisation
layer, so a crop, a tile and the whole image give the same pixels.
"""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from coldpost.networks.layout import Layout

STRIDE = 16
"""An input's sides must be multiples of this."""

_WIDTHS = (32, 48, 64)
_BAND_KNEE = 8.0  # bands are linear up to about this many noise deviations, logarithmic beyond
_LARGEST_NOISE = 6.0


def _build_layout() -> Layout:
    layout = Layout()

    def add_residual(width: int) -> None:
        layout.add_convolution(width, width, 3, droppable=True)
        layout.add_convolution(width, width, 3)

    layout.add_convolution(8, _WIDTHS[0], 3)
    for fine, coarse in pairwise(_WIDTHS):
        add_residual(fine)
        layout.add_convolution(fine, coarse, 2)
    add_residual(_WIDTHS[-1])
    for coarse, fine in pairwise(reversed(_WIDTHS)):
        layout.add_convolution(coarse, fine, 1)
        add_residual(fine)
    layout.add_convolution(_WIDTHS[0], 12, 3)
    return layout


LAYOUT = _build_layout()


def _enlarge(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2, mode="bilinear")


def _bands(image: Tensor) -> list[Tensor]:
    """The four finest Laplacian bands, compressed so that sharp edges stay in range."""
    bands = []
    for _ in range(4):
        coarser = functional.avg_pool2d(image, 2)
        bands.append(_BAND_KNEE * torch.asinh((image - _enlarge(coarser)) / _BAND_KNEE))
        image = coarser
    return bands


def forward(weights: Tensor, noisy: Tensor, correlation: Tensor) -> tuple[Tensor, Tensor]:
    """Estimate the clean image, and the log variance of that estimate's error.

    `noisy` and both results are (batch, 1, height, width) with noise of variance 1.
    `correlation`, between neighbouring pixels' noise, broadcasts against (batch, 1, 1, 1).
    """
    tensors = LAYOUT.unpack(weights)

    def convolve(maps: Tensor, stride: int = 1) -> Tensor:
        kernel, bias = next(tensors), next(tensors)
        return functional.conv2d(maps, kernel, bias, stride, padding=(kernel.shape[-1] - 1) // 2)

    def residual(maps: Tensor) -> Tensor:
        return convolve(convolve(maps).relu_()).add_(maps)

    finest, half, quarter, eighth = _bands(noisy)
    features = [
        functional.pixel_unshuffle(finest, 2),
        half,
        _enlarge(quarter),
        _enlarge(_enlarge(eighth)),
        (4 * correlation - 1).expand_as(half),
    ]
    maps = convolve(torch.cat(features, 1).contiguous(memory_format=torch.channels_last))
    skips = []
    for _ in _WIDTHS[1:]:
        skips.append(residual(maps))
        maps = convolve(skips[-1], stride=2)
    maps = residual(maps)
    for skip in reversed(skips):
        maps = residual(_enlarge(convolve(maps)) + skip)
    gate, correction, log_variance = functional.pixel_shuffle(convolve(maps), 2).contiguous().split(1, 1)
    noise = torch.sigmoid(gate + 2) * (finest + _enlarge(half)) + correction
    return noisy - noise.clamp(-_LARGEST_NOISE, _LARGEST_NOISE), log_variance - 2


class Pyramid:
    layout = LAYOUT
