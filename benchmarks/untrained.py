"""The untrained preset under the paper's noise: `untrained [effect] [search]`."""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.interpolate import interpn

from benchmarks.contest import UNTRAINED, compared, frame_of, ordinary_bayes, scores_of, searched
from benchmarks.data import clean_image, noisy_image
from benchmarks.kept_fits import remembering
from coldpost.evaluation.comparison import example
from coldpost.fitting.presets import search_box
from coldpost.fitting.problem import Problem
from coldpost.fitting.runner import Runner
from coldpost.images.image import Array, as_image
from coldpost.settings import METHODS, SearchSettings
from coldpost.tuning.candidates import GRID, Surface


def effect(runner: Runner) -> None:
    """On the paper's own image, with each method at its defaults."""
    clean = clean_image("kermany_virus")
    problem = Problem.of(as_image(noisy_image(clean, "paper")), as_image(clean))
    variants = {method: replace(UNTRAINED, method=method) for method in METHODS}
    variants["T = 1/N"] = ordinary_bayes(runner, problem)
    print(frame_of(*compared(runner, problem, variants)).to_string())


def search(runner: Runner) -> None:
    """On the chest sample, against a grid of half decades over the box, from which random search draws."""
    problem = example().problem
    axes = [np.geomspace(*ends, 1 + round(2 * np.log10(ends[1] / ends[0]))) for ends in search_box(UNTRAINED).values()]
    variants = [replace(UNTRAINED, temperature=t, prior_scale=s) for t, s in product(*(a.tolist() for a in axes))]
    grid = np.reshape(scores_of(runner, problem, variants), [len(axis) for axis in axes])
    print(pd.DataFrame(grid, *([f"{x:.2g}" for x in axis] for axis in axes)).round(2))
    for each in problem, replace(problem, reference=None):
        study = searched(runner, each, "mfvi", SearchSettings())
        (psnr,) = scores_of(runner, problem, [replace(UNTRAINED, **study.best.values)])
        print(f"{study.score_name}: {study.best.values} claims {study.best.score:.2f}, a new fit has {psnr:.2f} dB")
        print(f"{len(study.trials)} trials end {psnr - grid.max():+.2f} dB from the grid's best")
        if each.reference:
            print("Inside the 90% intervals, by step:", *(f"{held(surface, grid):.0%}" for surface in study.surfaces))
    for count in 8, 24:  # as many full fits as the search's time would buy, and as it has trials
        chance = grid.max() - np.random.default_rng(0).choice(grid.ravel(), (10_000, count)).max(1)
        print(f"Random search of {count}: {-chance.mean():+.2f} dB, and within 0.1 dB {np.mean(chance <= 0.1):.0%}")


def held(surface: Surface, grid: Array) -> float:
    """The share of the scores of `grid`, by T and then σ, that lie in the surface's 90% intervals."""
    places = np.array(list(product(*(np.linspace(0, 1, count) for count in grid.shape))))
    cells = [np.linspace(0, 1, GRID)] * 2
    mean, deviation = (interpn(cells, layer.T, places) for layer in (surface.mean, surface.deviation))
    return float(np.mean(abs(mean - grid.ravel()) <= 1.645 * deviation))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["effect", "search"]:
        with remembering() as chosen:
            {"effect": effect, "search": search}[part](chosen)
