"""What the fit adds to the prior, and that it never does harm, also when told 1.5 times the true noise level."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

import coldpost
from benchmarks.data import CONDITIONS, NAMES, clean_image, noisy_image
from benchmarks.real_noise import Case, fault_cases, real_cases, rms
from coldpost.cores import cpu_count


def over_first_step(case: Case, level: float | None = None, **settings: object) -> float:
    """The final error over that of a fit of one step."""
    first, last = (
        rms((coldpost.denoise(case.noisy, noise_level=level, **each).mean - case.clean)[case.mask])
        for each in ({"iterations": 1}, settings)
    )
    return last / first


def row(group: str, case: Case) -> dict[str, object]:
    too_high = 1.5 * rms((case.noisy - case.clean)[case.mask])
    return {"group": group, "default": over_first_step(case), "level 1.5 times": over_first_step(case, too_high)}


if __name__ == "__main__":
    cases = [("real", case) for case in real_cases()] + [("faults", case) for case in fault_cases()]
    for condition in CONDITIONS:
        for clean in map(clean_image, NAMES):
            cases.append(("simulated", Case(condition, noisy_image(clean, condition), clean, np.isfinite(clean))))
    with ThreadPoolExecutor(cpu_count()) as pool:
        table = pd.DataFrame(pool.map(row, *zip(*cases, strict=True)), index=[case.name for _, case in cases])
    print(table.round(3).to_string(), table.groupby("group").agg(["mean", "max"]).round(3).to_string(), sep="\n")
