"""Whether an image holds as much noise as a model says, at most frequencies."""

import numpy as np
from scipy import fft, ndimage

from coldpost.images.image import Array
from coldpost.noise.model import Noise
from coldpost.noise.screening import Screened
from coldpost.noise.spectrum import interpolated

_WINDOW = 256
_LOWEST = 0.08  # cycles a pixel; below, any picture outweighs its noise
_LEAST_SHARE = 0.83


def refutes(image: Screened, usable: Array, noise: Noise) -> bool:
    """Whether the periodogram of the image's middle lies under that of `noise`, which no picture can cause.

    Under the noise alone their ratio is exponential, with a median of ln 2. A periodic texture has its power in a few
    peaks, so where it was taken for noise, the median is lower.
    """
    middle = tuple(slice(max(side - _WINDOW, 0) // 2, (side + _WINDOW) // 2) for side in usable.shape)
    values, deviation = image.values[middle], noise.deviation_map(image.values + np.float64(image.origin))[middle]
    taper = np.outer(*map(np.hanning, values.shape)) * usable[middle]
    if (count := taper.sum() ** 2 / ((taper**2).sum() + 1e-9)) < 100:
        return False
    detail = (values - ndimage.gaussian_filter(values, 6)) / np.maximum(deviation, 0.1 * np.median(deviation))
    power = abs(fft.fft2(taper * detail)) ** 2 / (taper**2).sum()
    model = interpolated(noise.power, values.shape) + 1e-9
    fine = np.hypot(*np.ix_(*map(fft.fftfreq, values.shape))) > _LOWEST
    median = np.quantile((power / model)[fine], 0.5, weights=model[fine], method="inverted_cdf")
    return bool(median / np.log(2) < _LEAST_SHARE - 6 / count**0.5)
