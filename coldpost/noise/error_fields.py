"""Random errors that a denoised image could have."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from coldpost.images.image import Array
from coldpost.noise.spectrum import at_fft_frequencies

_EDGES = (0.02, 0.045, 0.09, 0.18, 0.36)  # between bands, in cycles a pixel
_MARGIN = 32  # keeps opposite borders from sharing their errors


def error_fields(std: Array, deviation: Array, spectrum: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Endless Gaussian fields with the standard deviation `std`, of an estimate from noise of `deviation`.

    No denoiser can tell noise from anatomy at low frequencies, so there its error is the noise itself.
    Each pixel's variance is therefore spent on the noise's own bands from the lowest upwards. A
    region's mean then varies as much as the noise makes it, which independent errors would hide.
    """
    shape = tuple(fft.next_fast_len(side + _MARGIN, real=True) for side in std.shape)
    down, across = fft.fftfreq(shape[0])[:, None], fft.fftfreq(shape[1])
    power = at_fft_frequencies(spectrum, shape)
    band = np.digitize(np.hypot(down, across), _EDGES)
    variances = np.bincount(band.ravel(), power.ravel(), len(_EDGES) + 1) / power.sum()
    share = (std / np.maximum(deviation, std / 100 + 1e-30)) ** 2
    amplitude, band = (each[:, : shape[1] // 2 + 1] for each in (np.sqrt(power / power.mean(), dtype=np.float32), band))
    while True:
        transform, field = (
            fft.rfft2(rng.standard_normal(shape, np.float32)) * amplitude,
            np.zeros(std.shape, np.float32),
        )
        for index, (variance, below) in enumerate(zip(variances, variances.cumsum() - variances, strict=True)):
            part = fft.irfft2(transform * (band == index), shape)[: std.shape[0], : std.shape[1]]
            field += np.sqrt(np.clip((share - below) / (variance + 1e-12), 0, 1)) * part
        yield field * std / np.sqrt(np.clip(share, 1e-12, 1))
