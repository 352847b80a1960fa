"""From a recipe's estimate of a restoration to what the user gets."""

import numpy as np

from coldpost.fitting.recipes.base import Prediction
from coldpost.fitting.report import Report, defect_warning
from coldpost.images.image import Array
from coldpost.notices import Notice
from coldpost.operators.solver.inversion import Inversion

_MOST_MISFIT = 1.3
_SLIGHT = 0.015  # of the data's peak; sound real scans leave up to about 1%


def report_restored(inversion: Inversion, fill_defects: bool, estimate: Prediction, std: Array) -> Report:
    """As `report`, on the result's grid. Only a picture has a noise for each of the result's pixels."""
    data, mean = inversion.data, estimate.mean * inversion.support
    warnings = list(data.noise.doubts)
    if count := int(data.defects.sum()):
        warnings.append(defect_warning(count, fill_defects, "taken as measured"))
    misfit, bias = inversion.misfit(mean), inversion.bias(mean)
    if misfit > _MOST_MISFIT:
        std = std * np.float32(misfit)
        if not (bias and _is_slight(inversion, misfit)):  # else it has a known cause
            said = (
                f"The result misses the data by {misfit:.1f} times their noise, so detail is lost, or the noise or the "
                "operator is not as assumed. The error bars were widened, and may still be too small."
            )
            warnings.append(Notice("misfit", said))
    if bias:
        std = np.hypot(std, bias.error, dtype=np.float32)
    mean, picture = data.stored(mean), inversion.support & ~inversion.padding
    np.copyto(mean, inversion.on_result(data.image.pixels), where=inversion.padding)
    if inversion.operator.keeps_values:
        std = np.hypot(std, np.float32(np.hypot(data.stripe_error, data.noise.unexplained / data.unit)))
    spreads = (
        np.where(np.isfinite(mean), each * picture * np.float32(data.unit), np.nan)
        for each in (std, np.sqrt(estimate.epistemic), inversion.on_result(inversion.deviation))
    )
    return Report(mean, next(spreads), next(spreads), next(spreads), tuple(warnings), (bias.notice,) if bias else ())


def _is_slight(inversion: Inversion, misfit: float) -> bool:
    """Whether what the result misses beyond the noise is small beside the data."""
    values, deviations = (each[inversion.data.valid] for each in (inversion.data.values, inversion.deviation))
    return bool(np.sqrt(misfit**2 - 1) * deviations.mean() < _SLIGHT * np.quantile(abs(values), 0.99))
