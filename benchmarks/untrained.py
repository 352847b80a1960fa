"""The untrained filter under the paper's noise: `untrained [effect] [grid]`."""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.contest import UNTRAINED, compared, frame_of, ordinary_bayes, scores_of
from benchmarks.data import clean_image, noisy_image
from benchmarks.kept_fits import remembering
from coldpost.evaluation.comparison import example
from coldpost.fitting.presets import search_box
from coldpost.fitting.problem import Problem
from coldpost.fitting.runner import Runner
from coldpost.images.image import as_image
from coldpost.settings import METHODS


def effect(runner: Runner) -> None:
    """On the paper's own image, with each method at its defaults."""
    clean = clean_image("kermany_virus")
    problem = Problem.of(as_image(noisy_image(clean, "paper")), as_image(clean))
    variants = {method: replace(UNTRAINED, method=method) for method in METHODS}
    variants["T = 1/N"] = ordinary_bayes(runner, problem)
    print(frame_of(*compared(runner, problem, variants)).to_string())


def over_grid(runner: Runner) -> None:
    """Full fits of the chest sample at half decades over the box, and a random search that draws from them."""
    problem = example().problem
    axes = [np.geomspace(*ends, 1 + round(2 * np.log10(ends[1] / ends[0]))) for ends in search_box(UNTRAINED).values()]
    variants = [replace(UNTRAINED, temperature=t, prior_scale=s) for t, s in product(*(a.tolist() for a in axes))]
    grid = np.reshape(scores_of(runner, problem, variants), [len(axis) for axis in axes])
    print(pd.DataFrame(grid, *([f"{x:.2g}" for x in axis] for axis in axes)).round(2))
    for count in 8, 24:  # as many full fits as the search's time would buy, and as it has trials
        chance = grid.max() - np.random.default_rng(0).choice(grid.ravel(), (10_000, count)).max(1)
        print(f"Random search of {count}: {-chance.mean():+.2f} dB, and within 0.1 dB {np.mean(chance <= 0.1):.0%}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["effect", "grid"]:
        with remembering() as chosen:
            {"effect": effect, "grid": over_grid}[part](chosen)
