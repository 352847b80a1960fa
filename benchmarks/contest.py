"""The paper's experiment under the untrained filter: search each method's settings, then compare them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from coldpost.evaluation.comparison import Comparison, Table
from coldpost.fitting.batch import run_all
from coldpost.fitting.presets import search_box
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.fitting.runner import Fit, Runner
from coldpost.settings import SearchSettings, Settings
from coldpost.tuning.search import Search
from coldpost.tuning.study import Axis, Study

UNTRAINED = Settings("untrained")
PUBLISHED = {
    "DIP": 21.8,
    "SGLD": 23.4,
    "MC dropout": 29.8,
    "T₁, σ₁": 27.9,
    "T₂, σ₂": 27.5,
    "T₃, σ₃": 13.8,
    "T*, σ*": 31.0,
}
_PUBLISHED_BEST = 6e-7, 1.5e-2
_PUBLISHED_PAIRS = {"T₁, σ₁": (1e-4, 7e-3), "T₂, σ₂": (4e-6, 0.1), "T₃, σ₃": (4e-8, 0.1)}
_SCALES = (0.1, 0.3, 1.0, 3.0)


def corner(settings: Settings, positions: tuple[float, float] = (0.9, 0.1)) -> dict[str, float]:
    """Poor hyperparameters, near a corner of the box."""
    axes = (Axis(name, *bounds) for name, bounds in search_box(settings).items())
    return {axis.name: axis.from_unit(position) for axis, position in zip(axes, positions, strict=True)}


def searched(runner: Runner, problem: Problem, method: str, search: SearchSettings) -> Study:
    settings = replace(UNTRAINED, method=method)
    return deque(Search((problem,), replace(settings, **corner(settings)), search).run(runner), 1)[0]


def scores_of(runner: Runner, problem: Problem, variants: Sequence[Settings]) -> list[float]:
    events = run_all(runner, {index: Fit(problem, variant) for index, variant in enumerate(variants)})
    scores = {index: event.score for index, event in events if isinstance(event, Result)}
    return [scores[index] for index in range(len(variants))]


def contest(runner: Runner, problem: Problem) -> tuple[list[str], Table]:
    """The rows of the paper's table, and ordinary Bayes at its best σ, over three seeds.

    Every method gets the same search. The paper's T and σ belong to another objective, so its three
    poor pairs are placed at the same ratios to the best pair as it has them.
    """
    mfvi, sgld, dropout = (
        replace(UNTRAINED, method=method, **searched(runner, problem, method, SearchSettings()).best.values)
        for method in ("mfvi", "sgld", "mc-dropout")
    )
    variants = {
        "DIP": replace(UNTRAINED, method="dip"),
        "SGLD": sgld,
        "MC dropout": dropout,
        **{
            name: replace(
                mfvi,
                temperature=float(f"{mfvi.temperature * temperature / _PUBLISHED_BEST[0]:.2g}"),
                prior_scale=float(f"{mfvi.prior_scale * scale / _PUBLISHED_BEST[1]:.2g}"),
            )
            for name, (temperature, scale) in _PUBLISHED_PAIRS.items()
        },
        "T*, σ*": mfvi,
        "T = 1/N": ordinary_bayes(runner, problem),
    }
    return compared(runner, problem, variants)


def ordinary_bayes(runner: Runner, problem: Problem) -> Settings:
    """T = 1/N, at the best of a few σ."""
    variants = [replace(UNTRAINED, temperature=1 / problem.image.pixels.size, prior_scale=scale) for scale in _SCALES]
    return max(zip(scores_of(runner, problem, variants), variants, strict=True), key=lambda pair: pair[0])[1]


def compared(runner: Runner, problem: Problem, variants: dict[str, Settings]) -> tuple[list[str], Table]:
    return list(variants), deque(Comparison(problem, tuple(variants.values()), 3).run(runner), 1)[0]


def frame_of(names: list[str], table: Table) -> pd.DataFrame:
    rows = [
        {"settings": label, "seeds ±": each["final_psnr"].deviation} | {key: value.mean for key, value in each.items()}
        for label, each in table.summary().items()
    ]
    frame = pd.DataFrame(rows, index=[*names, *table.peers])
    return frame.assign(published=pd.Series(PUBLISHED)).round(5)
