"""From a recipe's estimate of a restoration to what the user gets."""

import numpy as np

from coldpost.fitting.recipes.base import Prediction
from coldpost.fitting.report import Report, defect_warning
from coldpost.images.image import Array
from coldpost.notices import Notice
from coldpost.operators.solver.inversion import Inversion

_MOST_MISFIT = 1.3


def report_restored(inversion: Inversion, fill_defects: bool, estimate: Prediction, std: Array) -> Report:
    """As `report`, on the result's grid. Only a picture has a noise for each of the result's pixels."""
    data, mean = inversion.data, estimate.mean * inversion.support
    warnings = list(data.noise.doubts)
    if count := int(data.defects.sum()):
        warnings.append(defect_warning(count, fill_defects, "taken as measured"))
    if (misfit := inversion.misfit(mean)) > _MOST_MISFIT:
        warnings.append(
            Notice(
                "misfit",
                f"The result misses the data by {misfit:.1f} times their noise, so detail is lost, or the noise or the "
                "operator is not as assumed. The error bars were widened, and may still be too small.",
            )
        )
        std = std * np.float32(misfit)
    mean, picture = data.stored(mean), inversion.support & ~inversion.padding
    np.copyto(mean, inversion.on_result(data.image.pixels), where=inversion.padding)
    if inversion.operator.keeps_values:
        std = np.hypot(std, np.float32(np.hypot(data.stripe_error, data.noise.unexplained / data.unit)))
    spreads = (
        np.where(np.isfinite(mean), each * picture * np.float32(data.unit), np.nan)
        for each in (std, np.sqrt(estimate.epistemic), inversion.on_result(inversion.deviation))
    )
    return Report(mean, next(spreads), next(spreads), next(spreads), tuple(warnings))
