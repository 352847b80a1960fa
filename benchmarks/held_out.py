"""The default beside BM3D, under white noise, on the middle 256 px of pictures that no network has learnt from.

coldpost is told nothing, and BM3D the level. BM3D is slow, so the lead is of every fourth picture.
"""

from collections.abc import Iterator

import bm3d
import numpy as np
import pandas as pd

import coldpost
from benchmarks.data import held_out_pictures
from benchmarks.noise_level import LEVELS
from benchmarks.real_noise import Case
from coldpost.evaluation import metrics
from coldpost.fitting.scores import psnr


def cases() -> Iterator[tuple[float, Case]]:
    rng = np.random.default_rng(0)
    for kind, picture in held_out_pictures():
        clean = picture[tuple(slice(max(side // 2 - 128, 0), side // 2 + 128) for side in picture.shape)]
        for level in LEVELS:
            yield level, Case(kind, clean + rng.normal(0, level, clean.shape), clean, np.isfinite(clean))


def measure(level: float, case: Case) -> dict[str, object]:
    result = coldpost.denoise(case.noisy)
    coverage = metrics.coverage(result.std, result.mean - case.clean)
    return {
        "kind": case.name,
        "level": level,
        "psnr": psnr(result.mean, case.clean, 1),
        "coverage": coverage,
        "calibrated": 0.84 <= coverage <= 0.95,
        "warned": bool(result.warnings),
    }


if __name__ == "__main__":
    table = pd.DataFrame(measure(*each) for each in cases())
    rivals = {
        index: psnr(bm3d.bm3d(case.noisy, level), case.clean, 1)
        for index, (level, case) in enumerate(cases())
        if index // len(LEVELS) % 4 == 0
    }
    table["lead"] = table.psnr - pd.Series(rivals)
    print(table.groupby(["kind", "level"]).mean().round(2), table.iloc[:, 2:].agg(["mean", "min"]).round(2), sep="\n")
