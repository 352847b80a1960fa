"""The untrained preset under the paper's noise: `untrained [quality] [effect] [search]`."""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.contest import UNTRAINED, compared, frame_of, ordinary_bayes, scores_of, searched
from benchmarks.data import NAMES, clean_image, noisy_image
from benchmarks.kept_fits import remembering
from coldpost.evaluation.comparison import assess, example
from coldpost.fitting.batch import run_all
from coldpost.fitting.presets import search_box
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.fitting.runner import Runner
from coldpost.images.image import as_image
from coldpost.settings import METHODS, SearchSettings


def problem_of(name: str) -> Problem:
    clean = clean_image(name)
    return Problem.of(as_image(noisy_image(clean, "paper")), as_image(clean))


def quality(runner: Runner) -> None:
    fits = {name: (problem_of(name), UNTRAINED) for name in NAMES}
    scores = {name: assess(fits[name][0], event) for name, event in run_all(runner, fits) if isinstance(event, Result)}
    table = pd.DataFrame({name: {"psnr": each.psnr, "coverage": each.coverage} for name, each in scores.items()})
    print(table.assign(mean=table.mean(axis=1)).T.round(3))


def effect(runner: Runner) -> None:
    """On the paper's own image, with each method at its defaults."""
    problem = problem_of("kermany_virus")
    variants = {method: replace(UNTRAINED, method=method) for method in METHODS}
    variants["T = 1/N"] = ordinary_bayes(runner, problem)
    print(frame_of(*compared(runner, problem, variants)).to_string())


def search(runner: Runner) -> None:
    """On the chest sample, against a grid of half decades over the box, from which random search draws."""
    problem = example().problem
    axes = [np.geomspace(*ends, 1 + round(2 * np.log10(ends[1] / ends[0]))) for ends in search_box(UNTRAINED).values()]
    variants = [replace(UNTRAINED, temperature=t, prior_scale=s) for t, s in product(*(a.tolist() for a in axes))]
    grid = np.array(scores_of(runner, problem, variants))
    print(pd.DataFrame(grid.reshape(len(axes[0]), -1), *([f"{x:.2g}" for x in axis] for axis in axes)).round(2))
    for each in problem, replace(problem, reference=None):
        study = searched(runner, each, "mfvi", SearchSettings())
        print(study.score_name)
        for step in range(len(study.surfaces)):
            trials = [trial for trial in study.finished if trial.step <= step]
            best = max(trials, key=lambda trial: trial.score)
            (psnr,) = scores_of(runner, problem, [replace(UNTRAINED, **best.values)])
            chance = grid.max() - np.random.default_rng(0).choice(grid, (10_000, len(trials))).max(1)
            print(
                f"step {step}, {len(trials)} trials: {best.values}, {psnr:.2f} dB, {psnr - grid.max():+.2f} on the "
                f"grid's best; random search {-chance.mean():+.2f}, and within 0.1 dB {np.mean(chance <= 0.1):.0%}"
            )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["quality", "effect", "search"]:
        with remembering() as chosen:
            {"quality": quality, "effect": effect, "search": search}[part](chosen)
