"""An offset on each row, as a detector's read-out lines add. For columns, transpose."""

import numpy as np
import scipy
from scipy import fft, ndimage

from coldpost.images.image import Array
from coldpost.noise.filters import robust_deviation

_PARTS = 4
_LEAST_SIDE = 48  # with fewer rows or columns, stripes cannot be told from anatomy


def stripe_deviation(pixels: Array, valid: Array) -> float:
    """The offsets' standard deviation; 0 unless they stand out on most rows, and alike on the left and the right.

    It is read from fourth differences between rows, which multiply its variance by 70 and leave little anatomy.
    """
    if min(pixels.shape) < _LEAST_SIDE:
        return 0.0
    differences, known = np.diff(pixels, 4, 0), ndimage.minimum_filter1d(valid, 5, 0)[2:-2]
    bound = 5 * robust_deviation(differences[::7, ::7][known[::7, ::7]])
    differences = differences.clip(-bound, bound) * known
    part = np.minimum(_PARTS * (known.cumsum(1, np.int32) - 1) // np.maximum(known.sum(1), 1)[:, None], _PARTS - 1)
    long_rows = known.sum(1) >= _LEAST_SIDE
    if long_rows.sum() < _LEAST_SIDE - 4:
        return 0.0
    sums = np.array([differences.sum(1, where=part == index) for index in range(_PARTS)])[:, long_rows]
    first, second, third, fourth = sums / known.sum(1)[long_rows]
    common, chance = (
        robust_deviation(first + second + third + fourth),
        robust_deviation(first + second - third - fourth),
    )
    if common <= chance * (1.5 + 10 / np.sqrt(long_rows.sum())):
        return 0.0
    # A bar pattern is strong at a few frequencies, and noise at all of them.
    power = scipy.signal.periodogram(first + second + third + fourth, window="hann")[1]
    upper = power[len(power) // 2 :]
    return float(np.sqrt((common**2 - chance**2) / 70)) if np.median(upper) > 0.2 * power.mean() else 0.0


def without_stripes(values: Array, valid: Array, stripes: tuple[float, float]) -> tuple[Array, float]:
    """`values` less the rows' and columns' estimated offsets, and the standard deviation of what is left of those."""
    left = 0.0
    for deviation in stripes:
        if deviation:
            offsets, error = _row_offsets(values, valid, deviation)
            values, left = values - offsets[:, None].astype(np.float32), float(np.hypot(left, error))
        values, valid = values.T, valid.T
    return values, left


def _row_offsets(pixels: Array, valid: Array, deviation: float) -> tuple[Array, float]:
    """The offsets, (rows,), and the standard deviation of what is left of them.

    The steps between rows are averaged over the columns where the image is smoothest. Their running
    sum is the offsets plus some anatomy with a power-law spectrum, which a Wiener filter tells apart.
    """
    known = valid[1:] & valid[:-1]
    steps = np.diff(pixels, axis=0) * known
    weights = known.astype(np.float32)
    for _ in range(3):
        step = (weights * steps).sum(1) / np.maximum(weights.sum(1), 1e-30)
        rest = ndimage.uniform_filter1d((steps - step[:, None]) * known, 9, 1) / deviation
        roughness = ndimage.uniform_filter(np.minimum(rest**2, 1e4), (13, 5)).clip(0)
        weights = known / (roughness + 0.3 * np.median(roughness[known]) + 1e-9) ** 2 if known.any() else weights
    profile = fft.dct(np.append(0, step.cumsum(dtype=float)), norm="ortho")[1:] / deviation
    log_frequency = np.log(np.arange(1, len(pixels)) / (2 * len(pixels)))

    def anatomy(parameters: Array) -> Array:
        log_crossing, exponent = parameters
        return np.exp(exponent * (log_crossing - log_frequency))

    def whittle(parameters: Array) -> float:
        return float(np.sum(np.log1p(power := anatomy(parameters)) + profile**2 / (1 + power)))

    shares = 1 / (1 + anatomy(scipy.optimize.minimize(whittle, [-3, 3], bounds=[(-9, -0.7), (2, 5)]).x))
    shares[profile**2 * shares > 25] = 0  # a periodic structure
    offsets = deviation * fft.idct(np.append(0, shares * profile), norm="ortho")
    return offsets, deviation * float(np.sqrt(1 - shares.sum() / len(pixels)))
