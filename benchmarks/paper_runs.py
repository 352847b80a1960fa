"""The paper's own experiment to its end: `paper_runs FOLDER [METHOD ...]`. It resumes from FOLDER."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np

from benchmarks.data import clean_image, noisy_image
from coldpost.evaluation.comparison import assess
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.devices import find_device
from coldpost.fitting.posterior import fit
from coldpost.fitting.problem import Problem
from coldpost.images.image import as_image
from coldpost.networks.priors import HOURGLASS
from coldpost.settings import Settings

PUBLISHED = {"dip": 21.8, "sgld": 23.4, "mc-dropout": 29.8, "mfvi": 31.0}


def run(problem: Problem, method: str, folder: Path) -> None:
    checkpoint = Checkpoint(folder / f"{method}-checkpoint.npz", [HOURGLASS.id])
    for result in fit(problem, Settings("paper", method), find_device(), checkpoint=checkpoint):
        print(f"{method}, step {result.progress.step}: {result.score:.2f} dB", flush=True)
    scores = assess(problem, result)
    record = asdict(result.progress) | asdict(scores) | {"uce": scores.calibration.uce}
    np.savez(folder / f"{method}.npz", mean=result.mean, std=result.std, total=result.total)
    (folder / f"{method}.json").write_text(json.dumps(record))


def main(folder: Path, methods: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    clean = clean_image("kermany_virus")
    problem = Problem.of(as_image(noisy_image(clean, "paper")), as_image(clean))
    for method in methods or PUBLISHED:
        if not (folder / f"{method}.json").exists():
            run(problem, method, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
