"""The paper's effect under `mini`, at its defaults and under the paper's noise: `mini [RADIOGRAPH...]`."""

import sys
from collections import deque
from dataclasses import replace

import pandas as pd

from benchmarks.data import NAMES, clean_image, noisy_image
from benchmarks.kept_fits import remembering
from coldpost.evaluation.comparison import Comparison
from coldpost.fitting.problem import Problem
from coldpost.fitting.runner import Runner
from coldpost.images.image import as_image
from coldpost.settings import Settings

_COLD = Settings("mini")
_WIDE = 0.3  # a σ that suits ordinary Bayes better than the default does


def margins(runner: Runner, name: str) -> dict[str, float]:
    clean = clean_image(name)
    problem = Problem.of(as_image(noisy_image(clean, "paper")), as_image(clean))
    variants = _COLD, replace(_COLD, method="dip"), replace(_COLD, temperature=1 / clean.size, prior_scale=_WIDE)
    table = deque(Comparison(problem, variants, 1).run(runner), 1)[0]
    cold, plain, bayes = (entry.measures for entry in table.entries)
    return {
        "cold": cold["final_psnr"],
        "DIP's fall": plain["best_psnr"] - plain["final_psnr"],
        "over DIP": cold["final_psnr"] - plain["final_psnr"],
        "over Bayes": cold["final_psnr"] - bayes["final_psnr"],
        "over blur": cold["final_psnr"] - table.peers["Gaussian blur"].psnr,
        "coverage": cold["coverage"],
        "DIP's coverage": plain["coverage"],
    }


if __name__ == "__main__":
    with remembering() as chosen:
        print(pd.DataFrame({name: margins(chosen, name) for name in sys.argv[1:] or NAMES}).T.round(2).to_string())
