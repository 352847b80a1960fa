"""From a recipe's estimate of a restoration to what the user gets."""

import numpy as np

from coldpost.fitting.recipes.base import Estimate
from coldpost.fitting.report import Report, defect_warning
from coldpost.physics.gaps import bounded_in_gaps
from coldpost.physics.grids import enlarged
from coldpost.physics.inversion import Inversion

_MOST_MISFIT = 1.3


def report_restored(inversion: Inversion, fill_defects: bool, estimate: Estimate) -> Report:
    """As `report`, on the result's grid. Only a picture has a noise for each of the result's pixels."""
    data, mean = inversion.data, estimate.mean * inversion.support
    std = bounded_in_gaps(estimate.std, mean, inversion.gap_depth)
    warnings = list(data.noise.doubts)
    if count := int(data.defects.sum()):
        warnings.append(defect_warning(count, fill_defects, "taken as measured"))
    if (misfit := inversion.misfit(mean)) > _MOST_MISFIT:
        warnings.append(
            f"The result misses the data by {misfit:.1f} times their noise, so detail is lost, or the noise or the "
            "operator is not as assumed. The error bars were widened, and may still be too small."
        )
        std = std * np.float32(misfit)
    mean, picture, aleatoric = data.stored(mean), inversion.support, np.zeros_like(std)
    if inversion.operator.keeps_values:
        std = np.hypot(std, np.float32(np.hypot(data.stripe_error, data.noise.unexplained / data.unit)))
        aleatoric, pixels = (enlarged(each, mean.shape) for each in (inversion.deviation, data.image.pixels))
        picture = ~inversion.padding
        np.copyto(mean, pixels, where=~picture)
    spreads = (
        np.where(np.isfinite(mean), each * picture * np.float32(data.unit), np.nan)
        for each in (std, estimate.epistemic, aleatoric)
    )
    return Report(mean, next(spreads), next(spreads), next(spreads), tuple(warnings))
