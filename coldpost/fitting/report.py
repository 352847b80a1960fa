"""From a recipe's estimate to what the user gets: maps in stored values, and warnings."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from coldpost.fitting.recipes.base import Prediction
from coldpost.images.image import Array
from coldpost.noise.checks import check
from coldpost.noise.defects import are_plain
from coldpost.noise.filters import local_mean
from coldpost.noise.measurement import Measurement
from coldpost.notices import Notice


class Report(NamedTuple):
    """The maps and warnings of a `Result`, under the same names."""

    mean: Array
    std: Array
    epistemic: Array
    aleatoric: Array
    warnings: tuple[Notice, ...]
    notices: tuple[Notice, ...] = ()


def report(measurement: Measurement, fill_defects: bool, estimate: Prediction, std: Array) -> Report:
    """`std` is the expected error if the noise is as assumed, and grows with each doubt about that.

    Padding and constant areas come back as they came, with no error unless saturated, and NaN stays NaN.
    """
    pixels, noise, defects = measurement.image.pixels, measurement.noise, measurement.defects
    mean = estimate.mean.clip(*measurement.bounds)
    # The checks compare with the noise that was found, which says nothing if most of it may have been missed.
    findings = [] if measurement.may_miss_noise else check(measurement, mean, std)
    std = np.hypot(std, np.float32(np.linalg.norm([measurement.stripe_error, *(each.error for each in findings)])))
    if noise.unexplained:
        std = np.hypot(std, _room_for_noise(measurement, mean).clip(max=noise.unexplained / measurement.unit))
    warnings = [*noise.doubts, *(each.warning for each in findings)]
    heights = _defect_error(measurement, mean, filled=False) / measurement.deviation(mean)[defects]
    if defects.any():
        std[defects] = np.hypot(std[defects], _defect_error(measurement, mean, fill_defects))
    if (smear := measurement.image.smear) is not None:
        smear = smear / np.float32(measurement.unit)
        is_peak = abs(smear) == ndimage.maximum_filter(abs(smear), 3)  # the filter rings around each
        heights = np.append(heights, abs(smear[measurement.smeared & is_peak]))
        if not fill_defects:
            mean, std = (mean + smear).clip(*map(measurement.working, measurement.image.limits)), np.hypot(std, smear)
    if heights.size and (fill_defects or are_plain(measurement.image, heights)):
        warnings.append(defect_warning(heights.size, fill_defects, "left out of the fit and unchanged"))
    picture = measurement.valid | defects
    mean = measurement.stored(mean)
    np.copyto(mean, pixels, where=~(picture if fill_defects else measurement.valid))
    epistemic = np.sqrt(estimate.epistemic)
    aleatoric = np.hypot(estimate.aleatoric, np.float32(np.hypot(*noise.stripes) / measurement.unit))
    for spread in std, epistemic, aleatoric:
        spread *= measurement.unit
        spread[~picture] = 0
        spread[~np.isfinite(pixels)] = np.nan
    std += measurement.saturation_error * measurement.unit
    return Report(mean, std, epistemic, aleatoric, tuple(warnings))


def _room_for_noise(measurement: Measurement, mean: Array) -> Array:
    """The most noise that each place of `mean` can still hold: twice its detail, as coarse noise is half blur."""
    detail = mean - local_mean(mean, measurement.valid, 6)
    return 2 * np.sqrt(local_mean(detail**2, measurement.valid, 8))


def _defect_error(measurement: Measurement, mean: Array, filled: bool) -> Array:
    """At each defect. A kept one may be wholly wrong; a filled one is a guess, worse deep in a gap."""
    defects = measurement.defects
    if not filled:
        return abs(measurement.image.pixels[defects] - measurement.stored(mean[defects])) / measurement.unit
    depth = ndimage.distance_transform_cdt(defects)[defects]
    contrast = (ndimage.maximum_filter(mean, 5) - ndimage.minimum_filter(mean, 5))[defects]
    return np.hypot(measurement.deviation(mean)[defects], contrast / 4) * np.sqrt(1 + depth)


def defect_warning(count: int, filled: bool, if_kept: str) -> Notice:
    found = "1 pixel looks like a defect" if count == 1 else f"{count:,} pixels look like defects"
    found += " (zingers, dead pixels or lines)"
    if filled:
        return Notice("defects-filled", f"{found}, now filled in. A microcalcification can look the same.")
    return Notice("defects-kept", f"{found}, {if_kept}. Set Defects to fill to replace them.")
