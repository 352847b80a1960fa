"""The network that corrects a slice's estimate by its neighbours, each of which has been denoised alone.

This is the two-stage scheme of DVDnet (Tassano et al. 2019), with the alignment left to the network.
"""

from dataclasses import dataclass
from typing import ClassVar

from coldpost.deferred import Tensor, functional, torch
from coldpost.layout import Layout
from coldpost.networks.bands import SUMMARY, compressed, enlarge, laplacian_bands, summarise
from coldpost.networks.unet import UNet

OFFSETS = (-3, -2, -1, 1, 2, 3)
"""The distances, in slices, of the neighbours that it is shown."""
_COUNT = len(OFFSETS)
_UNET = UNet(inputs=12 + 9 * _COUNT, summary=SUMMARY + _COUNT, widths=(48, 64, 64), outputs=6 + _COUNT)


@dataclass(frozen=True)
class Fusion:
    stride: ClassVar[int] = 16

    @property
    def layout(self) -> Layout:
        return _UNET.layout

    def forward(self, weights: Tensor, noisy: Tensor, deviation: Tensor, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        """As `Pyramid.forward`, for the maps and spectra that `fitting.recipes.neighbours.fusion_input` stacks."""
        own, pilot, variance, others, pilots = noisy.split([1, 1, 1, _COUNT, _COUNT], 1)
        residual, log_variance = (own - pilot) / deviation, (variance / deviation**2).log()
        changes = compressed((pilots - pilot).div_(deviation)).nan_to_num_()
        residuals = compressed(torch.cat([residual, (others - pilots).div_(deviation)], 1)).nan_to_num_()
        finest, half, quarter, eighth = laplacian_bands(pilot, deviation)
        features = [
            functional.pixel_unshuffle(torch.cat([finest, changes, residuals], 1), 2),
            half,
            enlarge(quarter),
            enlarge(enlarge(eighth)),
            functional.avg_pool2d(torch.cat([log_variance / 2 + 1, others.isnan()], 1), 2),
        ]
        summary = torch.cat([summarise(spectrum[:, :1]), 2 * spectrum[:, 1:, :1, :1]], 1)
        outputs = _UNET.forward(weights, features, summary)
        correction = functional.pixel_shuffle(outputs[:, :4], 2)
        log_ratio, returned, shares = enlarge(outputs[:, 4:]).split([1, 1, _COUNT], 1)
        change = (correction + returned * residuals[:, :1] + (shares * changes).sum(1, keepdim=True)) / 4
        return residual - change, log_variance + log_ratio
