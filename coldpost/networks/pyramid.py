"""The network of the pre-trained presets: a small U-Net that is told the noise's level and spectrum.

It sees only band-pass copies of the image, in units of the local noise, so one set of weights
serves any brightness, contrast and bit depth.
"""

from dataclasses import dataclass
from typing import ClassVar

from coldpost.caching import cached_property
from coldpost.deferred import Tensor, functional, torch
from coldpost.layout import Layout
from coldpost.networks.bands import NOISE_GUESSES, SUMMARY, averages, enlarge, laplacian_bands, matched_bands, summarise
from coldpost.networks.unet import UNet

_LARGEST_NOISE = 12.0  # in deviations; three photons where a twentieth is expected are about that


@dataclass(frozen=True)
class Pyramid:
    widths: tuple[int, ...]
    conditioning: int = 0
    """Further maps that it is shown after the image."""
    further_spectra: int = 0
    emphasis: tuple[float, ...] = ()
    """e, where the error in faint objects counts 32^e times. Training draws it from 0 to 1, so one set of weights spans
    the trade between least squares and detection (Dosovitskiy and Djolonga 2020)."""

    stride: ClassVar[int] = 16
    """An input's sides must be multiples of this, and at least twice it."""

    @cached_property
    def _unet(self) -> UNet:
        inputs = 8 + 4 * (NOISE_GUESSES + 1 + self.conditioning)
        summary = SUMMARY * (1 + self.further_spectra) + len(self.emphasis)
        return UNet(inputs, summary, self.widths, 4 * (3 + NOISE_GUESSES))

    @property
    def layout(self) -> Layout:
        return self._unet.layout

    def forward(self, weights: Tensor, noisy: Tensor, deviation: Tensor, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        """Estimate the noise, and the log variance of that estimate's error, both in units of `deviation`.

        `deviation` and the results are (batch, 1, height, width), as is `noisy` but for its conditioning maps.
        `spectrum` is (batch or 1, 1 + further spectra, 33, 33).
        """
        noisy, conditioning, spectrum, further = noisy[:, :1], noisy[:, 1:], spectrum[:, :1], spectrum[:, 1:]
        emphasis = [torch.full_like(spectrum[..., :1, :1], 4 * each - 2) for each in self.emphasis]
        summary = torch.cat([summarise(spectrum), averages(further), *emphasis], 1)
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
        outputs = functional.pixel_shuffle(self._unet.forward(weights, features, summary), 2).contiguous()
        gate, correction, log_variance, shares = outputs.split([1, 1, 1, NOISE_GUESSES], 1)
        guessed = (shares * matched[:, :NOISE_GUESSES]).sum(1, keepdim=True)
        noise = torch.sigmoid(gate + 2) * (finest + enlarge(half)) + guessed / 2 + correction
        return noise.clamp(-_LARGEST_NOISE, _LARGEST_NOISE), log_variance - 2
