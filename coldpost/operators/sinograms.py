"""What every parallel-beam sinogram must obey, and what it means if one does not.

Each view sums to the object's mass, and its centre of mass follows axis + a cos θ + b sin θ.
"""

import numpy as np
from scipy import ndimage

from coldpost.errors import ImageError
from coldpost.images.image import Array
from coldpost.noise.filters import filled

_EDGE = 0.12  # of the peak: the outermost bins may hold this much, on average, without a word
_BASELINE = 0.015  # of the peak: and this much in every view, at both ends
_STUCK, _SPIKE = 0.05, 0.3  # of the peak: how far a whole bin, or one value, may stand out from its neighbours


def check_orientation(sinogram: Array) -> None:
    """Refuse a square sinogram whose columns are its views. Its shape does not give it away, but its sums do."""
    if len(sinogram) == sinogram.shape[1] and np.isfinite(sinogram).all():
        rows, columns = (sinogram.sum(axis, dtype=float).std() for axis in (1, 0))
        if rows > 5 * columns:
            raise ImageError(
                "The sinogram is transposed: its columns sum alike, as views do. Each row must be one view."
            )


def defects(views: Array, known: Array) -> Array:
    """Dead or stuck bins, which make rings, and single wild values, which make streaks. The noise's deviation is 1."""
    views = filled(views, known)
    apart = views - ndimage.median_filter(views, (1, 5), mode="mirror")
    peak = np.quantile(abs(views), 0.95)
    return known & ((abs(np.median(apart, 0)) > _STUCK * peak + 3) | (abs(apart) > _SPIKE * peak + 8))


def doubts(sinogram: Array, degrees: tuple[float, ...], axis: float, deviation: float) -> tuple[str, ...]:
    """Sentences for the user. `axis` is in bins, and `deviation` is the noise's."""
    known = np.isfinite(sinogram)
    if (whole := known.mean(1) > 0.9).sum() < 6:
        return ()
    known, angles = known[whole], np.radians(degrees)[whole]
    sound = known & ~defects(sinogram[whole] / deviation, known)
    views = filled(sinogram[whole], sound).astype(float)
    bins, peak, masses = views.shape[1], np.quantile(abs(views), 0.99), views.sum(1)
    if max(abs(views[:, 0].mean()), abs(views[:, -1].mean())) > _EDGE * peak + deviation:
        return (
            "The sinogram is not zero at its ends. Either the object is wider than the detector, or the values are "
            "intensities and not yet −log(I/I₀). Both make the result wrong, by more than its error bars.",
        )
    baseline = min(np.median(views[:, [0, -1]], 0), key=abs)
    if abs(baseline) > _BASELINE * peak + 3 * deviation / np.sqrt(len(views)):
        return (
            f"Both ends of the sinogram lie at {baseline:.3g}, not at zero. If those rays pass through air, I₀ is off: "
            "subtract that value, or the result is wrong by more than its error bars.",
        )
    if masses.min() < 20 * deviation * np.sqrt(bins):  # the centres of mass would be noise
        return ()
    centres = views @ np.arange(bins) / masses
    waves = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], 1)
    fit, *_ = np.linalg.lstsq(waves, centres)
    scatter = np.sqrt(np.sum((centres - waves @ fit) ** 2) / (len(views) - 3))
    chance = deviation * np.sqrt(bins**3 / 12) / masses.mean()
    if scatter > 3 * chance + 0.004 * bins:
        return ("The views do not move as their angles say. Check the angles' range, order and unit.",)
    margin = 0.004 * bins + 3 * max(scatter, chance) * np.sqrt(np.linalg.pinv(waves.T @ waves)[0, 0])
    if abs(fit[0] - axis) > max(margin, 0.75):
        return (
            f"The axis seems to fall on bin {fit[0]:.1f}, not {axis:g}. If it does, edges are "
            "doubled: set the centre. If not, check the angles.",
        )
    return ()
