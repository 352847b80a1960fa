"""How well the noise's level is read: even white noise on held-out pictures, and the real and the hard cases."""

import numpy as np
import pandas as pd

from benchmarks.data import held_out_pictures
from benchmarks.real_noise import Case, count_cases, fault_cases, hard_cases, real_cases, rms
from coldpost.images.image import as_image
from coldpost.noise.estimation import estimate_noise

LEVELS = 0.03, 0.1


def measure(case: Case) -> dict[str, object]:
    noise = estimate_noise(as_image(case.noisy))
    found = noise.total_map(np.nan_to_num(case.clean))[case.mask] / rms((case.noisy - case.clean)[case.mask])
    return {
        "case": case.name,
        "level": rms(found),
        "highest": found.max(),
        "correlation": noise.correlation,
        "doubted": bool(noise.doubts),
    }


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    white = pd.DataFrame(
        measure(Case(kind, clean + rng.normal(0, level, clean.shape), clean, np.isfinite(clean)))
        for kind, clean in held_out_pictures()
        for level in LEVELS
    )
    white["within 8%"], white["over 1.35"] = abs(white.level - 1) < 0.08, white.highest > 1.35
    print(white.groupby("case").mean().round(3), white.drop(columns="case").agg(["mean", "min", "max"]), sep="\n")
    others = *real_cases(), *real_cases("photons"), *fault_cases(), *count_cases(), *hard_cases()
    print(pd.DataFrame(map(measure, others)).round(2).to_string(index=False))
