"""`learn` beside the default and BM3D: `learning [SUBJECT ...]`. coldpost is told nothing, and BM3D the level.

A generated subject has 30 images to learn from, under white noise of 0.1. A real source, which the general prior never
saw, has all but its last six pictures, under noise of 0.05. Times are CPU seconds, over BM3D's for one image.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import bm3d
import numpy as np
import pandas as pd
import PIL.Image

import coldpost
from benchmarks.data import folder
from benchmarks.observer import TARGETS, distances
from benchmarks.subjects import SUBJECTS
from coldpost.evaluation.metrics import coverage
from coldpost.fitting.scores import psnr
from coldpost.images.image import Array
from prior.pictures import HELD_OUT_SOURCES

UNSEEN = 6


def pictures_of(name: str) -> tuple[list[Array], list[Array], float]:
    """The clean pictures, the noisy ones, and the level of their noise."""
    pictures, level = _clean(name, rng := np.random.default_rng(8))
    return pictures, [each + rng.normal(0, level, each.shape) for each in pictures], level


def _clean(name: str, rng: np.random.Generator) -> tuple[list[Array], float]:
    if name in SUBJECTS:
        return [SUBJECTS[name](rng) for _ in range(30 + UNSEEN)], 0.1
    whole = (np.asarray(PIL.Image.open(path), float) for path in sorted(folder().glob(f"training/*/{name}_*.png")))
    middles = (each[tuple(slice(max(side // 2 - 128, 0), side // 2 + 128) for side in each.shape)] for each in whole)
    return [(each - each.min()) / np.ptp(each) for each in middles], 0.05


def timed(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    started = time.process_time()
    return function(*arguments, **keywords), time.process_time() - started


def kept(noisy: Array, without: Array, level: float, target: str, prior: coldpost.LearntPrior | None) -> float:
    """The share of the contrast of objects, 64 px apart, that the result has gained over that `without` them."""
    objects = np.tile(level * TARGETS[target].profile(distances(64)), (4, 4))[: len(noisy), : noisy.shape[1]]
    change = coldpost.denoise(noisy + objects, prior=prior).mean - without
    return float(np.vdot(change, objects) / np.vdot(objects, objects))


def measure(name: str) -> pd.DataFrame:
    (pictures, images, level), rows = pictures_of(name), []
    prior, learning = timed(coldpost.learn, images[:-UNSEEN])
    print(f"{name}: {prior} {prior.progress.step} steps in {learning:.0f} s.", flush=True)
    for clean, noisy in zip(pictures[-UNSEEN:], images[-UNSEEN:], strict=True):
        rival, unit = timed(bm3d.bm3d, noisy, level)
        rows.append({"method": "BM3D", "psnr": psnr(rival, clean, 1)})
        for method, used in ("default", None), ("learnt", prior):
            result, seconds = timed(coldpost.denoise, noisy, prior=used)
            scores = {"psnr": psnr(result.mean, clean, 1), "coverage": coverage(result.std, result.mean - clean)}
            scores |= {target: kept(noisy, result.mean, level, target, used) for target in TARGETS}
            scores |= {"time": seconds / unit, "learning": learning / unit if used else np.nan}
            rows.append({"method": method, **scores, "warned": float(bool(result.warnings))})
    return pd.DataFrame(rows).groupby("method").mean()


if __name__ == "__main__":
    for subject in sys.argv[1:] or (*SUBJECTS, *HELD_OUT_SOURCES):
        print(measure(subject).round(2).to_string(), flush=True)
