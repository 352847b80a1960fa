"""The network of the pre-trained presets: a small U-Net that is told the noise's level and spectrum.

It sees only band-pass copies of the image, in units of the local noise, so one set of weights
serves any brightness, contrast and bit depth. It has no normalisation layer, so a crop, a tile and
the whole image give the same pixels.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from coldpost.caching import cached_property
from coldpost.networks.bands import NOISE_GUESSES, SUMMARY, averages, enlarge, laplacian_bands, matched_bands, summarise
from coldpost.networks.layout import Layout

_WIDTHS = (32, 48, 64)
_RESIDUAL_WIDTHS = (*_WIDTHS, *reversed(_WIDTHS))
_SUMMARY_WIDTH = 24
_LARGEST_NOISE = 12.0  # in deviations; three photons where a twentieth is expected are about that


@dataclass(frozen=True)
class Pyramid:
    conditioning: int = 0
    """Further maps that it is shown after the image."""
    further_spectra: int = 0

    stride: ClassVar[int] = 16
    """An input's sides must be multiples of this, and at least twice it."""

    @cached_property
    def layout(self) -> Layout:
        layout = Layout()

        def add_residual(width: int) -> None:
            layout.add_convolution(width, width, 3, droppable=True)
            layout.add_convolution(width, width, 3)

        layout.add_convolution(SUMMARY * (1 + self.further_spectra), _SUMMARY_WIDTH, 1)
        layout.add_convolution(_SUMMARY_WIDTH, sum(_RESIDUAL_WIDTHS), 1)
        layout.add_convolution(8 + 4 * (NOISE_GUESSES + 1 + self.conditioning), _WIDTHS[0], 3)
        for fine, coarse in pairwise(_WIDTHS):
            add_residual(fine)
            layout.add_convolution(fine, coarse, 2)
        add_residual(_WIDTHS[-1])
        add_residual(_WIDTHS[-1])
        for coarse, fine in pairwise(reversed(_WIDTHS)):
            layout.add_convolution(coarse, fine, 1)
            add_residual(fine)
        layout.add_convolution(_WIDTHS[0], 4 * (3 + NOISE_GUESSES), 3)
        return layout

    def forward(self, weights: Tensor, noisy: Tensor, deviation: Tensor, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        """Estimate the noise, and the log variance of that estimate's error, both in units of `deviation`.

        `deviation` and the results are (batch, 1, height, width), as is `noisy` but for its conditioning maps.
        `spectrum` is (batch or 1, 1 + further spectra, 33, 33).
        """
        tensors = self.layout.unpack(weights)

        def convolve(maps: Tensor, stride: int = 1) -> Tensor:
            kernel, bias = next(tensors), next(tensors)
            return functional.conv2d(maps, kernel, bias, stride, padding=(kernel.shape[-1] - 1) // 2)

        noisy, conditioning, spectrum, further = noisy[:, :1], noisy[:, 1:], spectrum[:, :1], spectrum[:, 1:]
        summary = torch.cat([summarise(spectrum), averages(further)], 1)
        gains = iter((1 + convolve(convolve(summary).relu())).split(_RESIDUAL_WIDTHS, 1))

        def residual(maps: Tensor) -> Tensor:
            return convolve(convolve(maps).relu_() * next(gains)).add_(maps)

        finest, half, quarter, eighth = laplacian_bands(noisy, deviation)
        matched = matched_bands(noisy, deviation, spectrum)
        features = [
            functional.pixel_unshuffle(finest, 2),
            half,
            enlarge(quarter),
            enlarge(enlarge(eighth)),
            (4 * summary[:, :1] - 1).expand_as(half),
            functional.pixel_unshuffle(torch.cat([matched, conditioning], 1), 2),
        ]
        maps = convolve(torch.cat(features, 1).contiguous(memory_format=torch.channels_last))
        skips = []
        for _ in _WIDTHS[1:]:
            skips.append(residual(maps))
            maps = convolve(skips[-1], stride=2)
        maps = residual(residual(maps))
        for skip in reversed(skips):
            maps = residual(enlarge(convolve(maps)) + skip)
        outputs = functional.pixel_shuffle(convolve(maps), 2).contiguous()
        gate, correction, log_variance, shares = outputs.split([1, 1, 1, NOISE_GUESSES], 1)
        guessed = (shares * matched[:, :NOISE_GUESSES]).sum(1, keepdim=True)
        noise = torch.sigmoid(gate + 2) * (finest + enlarge(half)) + guessed / 2 + correction
        return noise.clamp(-_LARGEST_NOISE, _LARGEST_NOISE), log_variance - 2
