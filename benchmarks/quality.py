"""Error and error bars of the presets, with nothing told, beside the peers: `quality [PRESET...]`.

`peers` in place of a preset measures the blur, total variation and BM3D under the simulated noise.
"""

import sys
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.data import CONDITIONS, NAMES, clean_image, noisy_image, peers
from benchmarks.kept_fits import remembering
from benchmarks.real_noise import Case, real_cases, rms
from benchmarks.rival import run_bm3d
from coldpost.evaluation import metrics
from coldpost.evaluation.peers import best_blur, best_total_variation
from coldpost.fitting.batch import run_all
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.fitting.runner import Fit
from coldpost.fitting.scores import psnr
from coldpost.images.image import as_image
from coldpost.settings import Settings


def cases() -> Iterator[tuple[str, Case]]:
    """Each with its group: a condition, or a folder."""
    for condition, name in product(CONDITIONS, NAMES):
        clean, errors = (
            clean_image(name),
            (10 ** (-peers()[name, condition][peer] / 20) for peer in ("bm3d", "best_blur")),
        )
        yield condition, Case(name, noisy_image(clean, condition), clean, np.isfinite(clean), *errors)
    for folder in "real-noise", "photons":
        yield from ((folder, case) for case in real_cases(folder))


def measure(group: str, case: Case, result: Result) -> dict[str, object]:
    error = ((result.mean.clip(0, 1) if group in CONDITIONS else result.mean) - case.clean)[case.mask]
    return {
        "group": group,
        "case": case.name,
        "error": rms(error),
        "psnr": -20 * np.log10(rms(error)),
        "over_blur": rms(error) / case.blur_error,
        "over_bm3d": rms(error) / case.bm3d_error,
        "coverage": metrics.coverage(result.std[case.mask], error),
        "ranking": metrics.error_ranking(result.std[case.mask], error),
        "warnings": len(result.warnings),
    }


def table_of(preset: str) -> pd.DataFrame:
    chosen = list(cases())
    fits = {index: Fit(Problem.of(as_image(case.noisy)), Settings(preset)) for index, (_, case) in enumerate(chosen)}
    with remembering() as runner:
        results = {index: event for index, event in run_all(runner, fits) if isinstance(event, Result)}
    return pd.DataFrame(measure(*chosen[index], results[index]) for index in fits).set_index(["group", "case"])


def measure_peers(condition: str, name: str) -> dict[str, object]:
    clean = clean_image(name)
    noisy = noisy_image(clean, condition)
    problem = Problem.of(as_image(noisy), as_image(clean))
    estimates = {"blur": best_blur(problem), "tv": best_total_variation(problem), "bm3d": run_bm3d(noisy, condition)[0]}
    scores = {peer: problem.score(each) for peer, each in estimates.items()}
    return {"group": condition, "noisy": psnr(noisy, clean, 1)} | scores


if __name__ == "__main__":
    tables = {}
    for chosen in sys.argv[1:] or ["fast", "best", "untrained", "peers"]:
        if chosen == "peers":
            table = pd.DataFrame(measure_peers(*case) for case in product(CONDITIONS, NAMES))
        else:
            table = tables[chosen] = table_of(chosen)
            if chosen != "fast" and "fast" in tables:
                table["over_fast_db"] = table.psnr - tables["fast"].psnr
            print(chosen, table.round(3).to_string(), table.agg(["mean", "min", "max"]).round(3).to_string(), sep="\n")
            print(f"Over BM3D, geometric mean: {np.exp(np.log(table.over_bm3d).mean()):.3f}")
        print(table.groupby("group", sort=False).mean().round(3).to_string(), flush=True)
