"""PSNR and error bars of the pre-trained presets, with nothing told, beside the peers: `quality [PRESET...]`.

`peers` in place of a preset measures the blur, total variation and BM3D.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pandas as pd

import coldpost
from benchmarks.data import CONDITIONS, NAMES, clean_image, noisy_image, peers
from benchmarks.rival import run_bm3d
from coldpost.cores import cpu_count
from coldpost.evaluation import metrics
from coldpost.evaluation.peers import best_blur, best_total_variation
from coldpost.fitting.problem import Problem, psnr
from coldpost.images.image import as_image


def measure(preset: str, condition: str, name: str) -> dict[str, object]:
    clean = clean_image(name)
    noisy, case = noisy_image(clean, condition), {"preset": preset, "condition": condition}
    if preset == "peers":
        problem = Problem.of(as_image(noisy), as_image(clean))
        estimates = {
            "blur": best_blur(problem),
            "tv": best_total_variation(problem),
            "bm3d": run_bm3d(noisy, condition)[0],
        }
        return case | {"noisy": psnr(noisy, clean, 1)} | {peer: problem.score(each) for peer, each in estimates.items()}
    result = coldpost.denoise(noisy, reference=clean, preset=preset)
    error = result.mean.clip(0, 1) - clean
    return case | {
        "psnr": result.score,
        "lead": result.score - peers()[name, condition]["bm3d"],
        "coverage": metrics.coverage(result.std, error),
        "ranking": metrics.error_ranking(result.std, error),
        "warnings": len(result.warnings),
    }


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ["fast", "best", "peers"]:
        with ThreadPoolExecutor(1 if chosen == "peers" else cpu_count()) as pool:  # BM3D has threads of its own
            table = pd.DataFrame(pool.map(measure, *zip(*product([chosen], CONDITIONS, NAMES), strict=True)))
        print(
            table.groupby(["preset", "condition"], sort=False).agg(["mean", "min", "max"]).round(3).to_string(),
            flush=True,
        )
