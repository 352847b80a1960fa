"""What each correction and check of the default is worth: `ablation [PRESET]` runs every case without each in turn."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd

import coldpost
from benchmarks.data import NAMES, clean_image, folder, noisy_image
from benchmarks.real_noise import Case, count_cases, fault_cases, hard_cases, real_cases, rms
from coldpost.evaluation.metrics import coverage

_RECIPE = "coldpost.fitting.recipes"

WITHOUT: dict[str, AbstractContextManager[object]] = {
    "Residual feedback": patch(f"{_RECIPE}.adaptation.residual_feedback", lambda residual, *_: 0 * residual),
    "Lost flux": patch(f"{_RECIPE}.adaptation.lost_flux", lambda residual: 0 * residual),
    "Calibration of the variance": patch(f"{_RECIPE}.adaptation._calibrated", lambda variance, _: variance),
    "The fit's reach": patch(f"{_RECIPE}.adaptation._AdaptationRecipe._reach", lambda _: 1.0),
    "Skewed draws": patch(f"{_RECIPE}.recorruption._skewness", lambda *_: (0.0, 0.0)),
    "Streaked draws": patch(f"{_RECIPE}.recorruption.streaked", lambda noise, *_: noise),
    "Row and column offsets": patch("coldpost.noise.estimation.stripe_deviation", lambda *_: 0.0),
    "Clipping": patch("coldpost.noise.estimation.clipping", lambda *_: (None, None)),
    "Parting a mosaic": patch("coldpost.noise.mosaic._strength", lambda *_: 0.0),
    "Grain on a white floor": patch("coldpost.noise.estimation._lies_on_floor", lambda _: False),
    "The residual's size": patch("coldpost.noise.checks._size", lambda *_: None),
    "The residual's pattern": patch("coldpost.noise.checks._pattern", lambda *_: None),
    "The residual's structure": patch("coldpost.noise.checks._anatomy", lambda *_: None),
}


def cases() -> Iterator[tuple[Case, float | None]]:
    """Each with the level that it is told, if any."""
    real = [*real_cases(), *real_cases("photons")]
    yield from ((case, None) for case in (*real, *fault_cases(), *count_cases(), *hard_cases()))
    for name, condition in zip(NAMES, ("paper", "mild", "poisson", "correlated"), strict=False):
        clean = clean_image(name)
        yield Case(condition, noisy_image(clean, condition), clean, np.isfinite(clean)), None
    for case in real[1:3]:
        yield case._replace(name=f"{case.name}, told too much"), 1.5 * rms((case.noisy - case.clean)[case.mask])
    right = np.load(folder() / "ordinary-files" / "right.npz")["mosaic.tif"]
    yield Case("mosaic", coldpost.read_image(folder() / "ordinary-files" / "mosaic.tif").pixels, right, right > 0), None


def measured(change: AbstractContextManager[object], preset: str) -> pd.DataFrame:
    rows = {}
    with change:
        for case, level in cases():
            result = coldpost.denoise(case.noisy, noise_level=level, preset=preset)
            error = (result.mean - case.clean)[case.mask]
            rows[case.name] = rms(error), coverage(result.std[case.mask], error), len(result.warnings)
    return pd.DataFrame(rows.values(), rows, ["error", "coverage", "warnings"])


if __name__ == "__main__":
    preset = sys.argv[1] if sys.argv[1:] else "fast"
    whole = measured(nullcontext(), preset)
    print(
        f"| Without | Error over {len(whole)} cases | Its worst | Most coverage lost | Warnings lost |\n{'|---' * 5}|"
    )
    for name, change in WITHOUT.items():
        table = measured(change, preset)
        ratios, lost = table.error / whole.error, whole - table
        print(
            f"| {name} | {np.exp(np.log(ratios).mean()):.3f} | {ratios.max():.3f}, `{ratios.idxmax()}` | "
            f"{lost.coverage.max():.0%} | {lost.warnings.clip(lower=0).sum()} |",
            flush=True,
        )
