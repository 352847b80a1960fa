"""The paper's own experiment to its end: `paper_runs FOLDER [METHOD ...]`. It resumes from FOLDER.

Name methods to share the work among processes. Without any, it runs what is left, and draws the figures in FOLDER.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.contest import PUBLISHED
from benchmarks.data import clean_image, noisy_image
from benchmarks.paper import STYLE, Runs, calibrations, estimates, uncertainties
from coldpost.evaluation.comparison import Entry, assess
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.devices import find_device
from coldpost.fitting.posterior import fit
from coldpost.fitting.problem import Problem
from coldpost.images.image import as_image
from coldpost.networks.priors import HOURGLASS
from coldpost.settings import Settings

_NAMES = {"dip": "DIP", "sgld": "SGLD", "mc-dropout": "MC dropout", "mfvi": "T*, σ*"}


def run(problem: Problem, method: str, folder: Path) -> Entry:
    """The checkpoint is kept, so a finished run repeats only its last seconds."""
    checkpoint = Checkpoint(folder / f"{method}-checkpoint.npz", [HOURGLASS.id])
    for result in fit(problem, Settings("paper", method), find_device(), checkpoint=checkpoint):
        print(f"{method}, step {result.progress.step}: {result.score:.2f} dB", flush=True)
    return Entry(_NAMES[method], result.settings, result.progress, assess(problem, result), result=result)


def curves(runs: Runs) -> Figure:
    """Figure 3. The diamonds are the paper's final values."""
    figure, axes = plt.subplots(figsize=(11, 4))
    for name, (entry,) in runs.items():
        (line,) = axes.plot(entry.progress.steps, entry.progress.scores, label=name)
        axes.plot(entry.progress.step, PUBLISHED[name], "D", color=line.get_color(), markeredgecolor="black")
    axes.set(xlabel="Step", ylabel="PSNR (dB)", ylim=(19, None))
    axes.legend(loc="lower center", ncols=len(runs))
    return figure


def main(folder: Path, methods: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    clean = clean_image("kermany_virus")
    problem = Problem.of(as_image(noisy_image(clean, "paper")), as_image(clean))
    runs = {_NAMES[method]: [run(problem, method, folder)] for method in methods or _NAMES}
    rows = {
        name: {
            "published": PUBLISHED[name],
            **entry.measures,
            "warnings": [each.code for each in entry.result.warnings],
        }
        for name, (entry,) in runs.items()
    }
    print(pd.DataFrame.from_dict(rows, orient="index").round(5).to_string())
    if not methods:
        plt.rcParams.update(STYLE)
        figures = curves(runs), estimates(problem, runs), calibrations(runs), uncertainties(problem, runs, 0.12)
        for number, figure in enumerate(figures, 3):
            figure.savefig(folder / f"hourglass-{number}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
