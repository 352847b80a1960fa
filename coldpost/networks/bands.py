"""What the pyramid network is shown of an image and its noise. Nothing here has weights.

Images are (batch, 1, height, width), and spectra (batch, 1, SIDE, SIDE) as in `noise.spectrum`.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy import fft

from coldpost.deferred import Tensor, functional, torch
from coldpost.noise.spectrum import ACROSS, DOWN, FREQUENCY, RADIUS

_KNEE = 8.0  # bands are linear up to about this many noise deviations, logarithmic beyond
_CROSSINGS = (0.25, 0.11, 0.05)  # cycles a pixel, at which an f⁻³ image is as strong as white noise
_RINGS = (0.03, 0.06, 0.11, 0.19, 0.3, 0.45)

NOISE_GUESSES = len(_CROSSINGS)
SUMMARY = len(_RINGS) + 3


def enlarge(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2, mode="bilinear")


def laplacian_bands(image: Tensor, deviation: Tensor) -> list[Tensor]:
    """The four finest, in noise deviations."""
    bands = []
    for _ in range(4):
        coarser = functional.avg_pool2d(image, 2)
        bands.append(compressed((image - enlarge(coarser)) / deviation))
        image, deviation = coarser, functional.avg_pool2d(deviation, 2)
    return bands


def matched_bands(image: Tensor, deviation: Tensor, spectrum: Tensor) -> Tensor:
    """(batch, NOISE_GUESSES + 1, height, width), in noise deviations.

    The guesses are what Wiener filters of three strengths would remove, so they hold nothing of
    the frequencies that are free of noise. The last band is the fine detail with its noise whitened.
    """
    inverse_power, high_pass, _ = _tables(image.device)
    ratios = spectrum * inverse_power
    gains = torch.cat([ratios / (1 + ratios), high_pass * (spectrum + 0.02).rsqrt()], 1)
    return compressed(filtered(image, gains) / deviation)


def filtered(image: Tensor, gains: Tensor) -> Tensor:
    """(batch, filters, height, width): the image, less its mean, under each of `gains`, which are like spectra."""
    kernels = torch.fft.fftshift(torch.fft.ifft2(torch.fft.ifftshift(gains, (2, 3))).real, (2, 3))
    padded = functional.pad(image - image.mean((2, 3), keepdim=True), [RADIUS] * 4, "reflect")
    size = [fft.next_fast_len(side, real=True) for side in padded.shape[2:]]
    whole = torch.fft.irfft2(torch.fft.rfft2(padded, size) * torch.fft.rfft2(kernels, size), size)
    return whole[..., 2 * RADIUS : padded.shape[2], 2 * RADIUS : padded.shape[3]]


def summarise(spectrum: Tensor) -> Tensor:
    """(batch, SUMMARY, 1, 1): the correlation, the direction, and the log power in rings. White noise has zeros."""
    moments = (spectrum * _tables(spectrum.device)[2]).sum((2, 3), keepdim=True)
    return torch.cat([moments[:, :3], (0.99 * moments[:, 3:] + 0.01).log() / 2], 1)


def averages(spectra: Tensor) -> Tensor:
    """(batch, channels · SUMMARY, 1, 1): the same weighted means of any values over frequency, with no logarithm."""
    return torch.einsum("bcij,mij->bcm", spectra, _tables(spectra.device)[2]).flatten(1)[..., None, None]


def compressed(band: Tensor) -> Tensor:
    """k · asinh(band / k), which keeps sharp edges in range. torch's own asinh takes five times as long."""
    size = band.abs().div_(_KNEE).clamp_(max=1e18)
    return size.square().add_(1).sqrt_().add_(size).log_().mul_(_KNEE).copysign_(band)


@cache
def _tables(device: torch.device) -> tuple[Tensor, ...]:
    angle, log_frequency = np.arctan2(DOWN, ACROSS), np.log(FREQUENCY + 1e-9)
    rings = [np.exp(-(((log_frequency - np.log(centre)) / 0.35) ** 2)) for centre in _RINGS]
    lag_one = (np.cos(2 * np.pi * DOWN) + np.cos(2 * np.pi * ACROSS)) / 2
    directions = [3 * wave(2 * angle) * (FREQUENCY > 0) for wave in (np.cos, np.sin)]
    tables = (
        [(FREQUENCY / crossing) ** 3 for crossing in _CROSSINGS],
        [FREQUENCY**4 / (FREQUENCY**4 + 0.15**4)],
        [*(each / each.size for each in (lag_one, *directions)), *(ring / ring.sum() for ring in rings)],
    )
    return tuple(torch.tensor(np.array(table), dtype=torch.float32, device=device) for table in tables)
