"""The noise that a deep image prior has fitted. Draws of the weights cannot show that error, as they all share it."""

import numpy as np

from coldpost.images.image import Array
from coldpost.noise.spectrum import at_fft_frequencies
from coldpost.operators.solver.inversion import Inversion

_RING = 0.04  # its width, in cycles a pixel


def kept_variance(inversion: Inversion, estimate: Array) -> Array:
    """(rows, columns), in working units: the variance of the noise that must have stayed in `estimate`.

    In each ring of frequencies, the noise that stayed is at least the noise's size less the residual's.
    """
    data, deviation = inversion.data, inversion.deviation
    residual = (inversion.completed - estimate) * data.valid / deviation
    down, across = map(np.fft.fftfreq, residual.shape)
    rings = (np.hypot(down[:, None], across) / _RING).astype(int).ravel()
    powers = (
        at_fft_frequencies(data.noise.power, residual.shape),
        abs(np.fft.fft2(residual, norm="ortho")) ** 2 / max(data.valid.mean(), 1e-9),
    )
    noise, removed = (np.sqrt(np.bincount(rings, power.ravel()) / rings.size) for power in powers)
    return float(np.square(np.maximum(noise - removed, 0)).sum()) * deviation**2
