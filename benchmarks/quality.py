"""PSNR, error bars and time of the presets, with nothing told, beside BM3D: `quality [PRESET...]`."""

import resource
import sys
import time

import numpy as np
import pandas as pd

import coldpost
from benchmarks.data import CONDITIONS, NAMES, clean_image, noisy_image, peers
from benchmarks.rival import run_bm3d
from coldpost.evaluation import metrics
from coldpost.fitting.problem import psnr


def measure(presets: list[str]) -> pd.DataFrame:
    rows, recorded = [], peers()
    coldpost.denoise(noisy_image(clean_image(NAMES[0]), "paper"), iterations=1)  # loads torch
    for condition in CONDITIONS:
        for name in NAMES:
            clean = clean_image(name)
            noisy = noisy_image(clean, condition)
            rival, rival_seconds = run_bm3d(noisy, condition)
            for preset in presets:
                started = time.perf_counter()
                result = coldpost.denoise(noisy, preset=preset)
                seconds, estimate = time.perf_counter() - started, result.mean.clip(0, 1)
                row = {
                    "psnr": psnr(estimate, clean, 1),
                    "bm3d": psnr(rival.clip(0, 1), clean, 1),
                    "blur": recorded[name, condition]["best_blur"],
                    "coverage": metrics.coverage(result.std, estimate - clean),
                    "ranking": metrics.error_ranking(result.std, estimate - clean),
                    "seconds": seconds,
                    "bm3d_seconds": rival_seconds,
                }
                rows.append({"preset": preset, "condition": condition, "image": name, **row})
                print(preset, condition, name, np.round(list(row.values()), 2), flush=True)
    return pd.DataFrame(rows)


if __name__ == "__main__":
    table = measure(sys.argv[1:] or ["fast", "best"])
    table = table.assign(
        lead=table.psnr - table.bm3d, over_blur=table.psnr - table.blur, times=table.seconds / table.bm3d_seconds
    )
    groups = table.drop(columns="image").groupby(["preset", "condition"], sort=False)
    print("Means", groups.mean().round(3).to_string(), sep="\n")
    print(
        "Extremes",
        groups[["lead", "over_blur", "coverage", "times"]].agg(["min", "max"]).round(2).to_string(),
        sep="\n",
    )
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")
