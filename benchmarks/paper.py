"""The paper's Figures 2 to 8 and its table, by the untrained filter on the chest sample: `paper FOLDER`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.contest import contest, frame_of, searched
from benchmarks.kept_fits import remembering
from coldpost.evaluation.comparison import Entry, example
from coldpost.fitting.problem import Problem
from coldpost.images.image import Array
from coldpost.settings import SearchSettings
from coldpost.tuning.study import Study

Runs = dict[str, list[Entry]]

STYLE = {"figure.constrained_layout.use": True, "savefig.dpi": 80, "axes.titlesize": 10}
_BAYESIAN = ("SGLD", "MC dropout", "T*, σ*")
_TEMPERED = ("T₁, σ₁", "T₂, σ₂", "T₃, σ₃", "T = 1/N", "T*, σ*")


def surfaces(study: Study, steps: Sequence[int]) -> Figure:
    """Figures 2, 7 and 8. Dots are the trials so far, and crosses the next ones."""
    figure, rows = plt.subplots(len(steps), 3, figsize=(11, 2.6 * len(steps)), sharex=True, sharey=True)
    first, second = study.axes
    for step, row in zip(steps, rows, strict=True):
        surface = study.surfaces[step]
        maps = {
            "GP mean (dB)": surface.mean,
            "2 standard deviations (dB)": 2 * surface.deviation,
            {"ei": "Expected improvement (dB)", "ucb": "Upper confidence bound (dB)"}[
                study.acquisition
            ]: surface.acquisition,
        }
        for axes, (title, values) in zip(row, maps.items(), strict=True):
            places = (np.geomspace(axis.low, axis.high, len(values)) for axis in (first, second))
            figure.colorbar(axes.contourf(*places, values, 16))
            is_last = axes is row[-1]
            trials = [each for each in study.trials if (each.step == step + 1 if is_last else each.step <= step)]
            points = ([each.values[axis.name] for each in trials] for axis in (first, second))
            axes.plot(*points, "wX" if is_last else "wo", markeredgecolor="black", clip_on=False, in_layout=False)
            axes.set(xscale="log", yscale="log", title=f"Step {step}: {title}", xlabel="T", ylabel="σ")
            axes.label_outer()
    return figure


def curves(runs: Runs) -> Figure:
    """Figure 3: the mean over seeds, and their range."""
    figure, pair = plt.subplots(1, 2, figsize=(11, 4), sharey=True)
    for axes, names in zip(pair, (_TEMPERED, ("DIP", *_BAYESIAN)), strict=True):
        for name in names:
            steps, scores = runs[name][0].progress.steps, np.array([entry.progress.scores for entry in runs[name]])
            colour = f"C{list(runs).index(name)}"
            axes.plot(steps, scores.mean(0), color=colour, label=name)
            axes.fill_between(steps, scores.min(0), scores.max(0), color=colour, alpha=0.25, linewidth=0)
        axes.set(xlabel="Step", ylabel="PSNR (dB)")
        axes.label_outer()
        axes.legend(loc="lower right", ncols=3)
    return figure


def estimates(problem: Problem, runs: Runs) -> Figure:
    """Figure 4, with plain DIP and the clean image too."""
    pictures = {"Input": problem.image.pixels, "Clean": problem.reference.pixels}
    for name in "DIP", *_BAYESIAN:
        pictures[f"{name}: {runs[name][0].scores.psnr:.2f} dB"] = runs[name][0].result.mean
    figure, grid = plt.subplots(2, 3, figsize=(10, 7.4))
    for axes, (title, pixels) in zip(grid.flat, pictures.items(), strict=True):
        _show(axes, title, pixels, problem.reference.limits, "gray_r" if problem.image.inverted else "gray")
    return figure


def calibrations(runs: Runs) -> Figure:
    """Figure 5, of the first seed."""
    rows = len(runs) // 4
    figure, grid = plt.subplots(rows, 4, figsize=(11, 1.4 + 2.2 * rows))
    for axes, (name, (entry, *_)) in zip(grid.flat, runs.items(), strict=True):
        bins = entry.scores.calibration
        axes.axline((0.01, 0.01), slope=1, color="grey", linestyle="--")
        axes.plot(bins.variance, bins.squared_error, color="C0", linewidth=0.8)
        axes.scatter(bins.variance, bins.squared_error, 6 + 200 * np.array(bins.share))
        axes.set(title=f"{name}\nUCE {bins.uce:.4f}, coverage {entry.scores.coverage:.0%}")
        axes.locator_params(nbins=4)
    figure.supxlabel("Predicted variance")
    figure.supylabel("Squared error against the noisy image")
    return figure


def uncertainties(problem: Problem, runs: Runs, most: float) -> Figure:
    """Figure 6: `std` above the true error, as shares of the image's range, up to `most`."""
    figure, grid = plt.subplots(2, 3, figsize=(11, 7.4))
    clean = problem.reference
    for name, (upper, lower) in zip(_BAYESIAN, grid.T, strict=True):
        result = runs[name][0].result
        _show(upper, f"{name}: std", result.std / clean.span, (0, most), "magma")
        _show(lower, f"{name}: error", abs(result.mean - clean.pixels) / clean.span, (0, most), "magma")
    figure.colorbar(grid[0, 0].images[0], ax=grid, shrink=0.6)
    return figure


def _show(axes: Axes, title: str, pixels: Array, limits: tuple[float, float], colours: str) -> None:
    axes.imshow(pixels, colours, clim=limits)
    axes.set(title=title, xticks=[], yticks=[])


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    plt.rcParams.update(STYLE)
    problem = example().problem
    with remembering() as runner:
        names, table = contest(runner, problem)
        ei, ucb = (searched(runner, problem, "mfvi", SearchSettings(name)) for name in ("ei", "ucb"))
    runs, last = dict(zip(names, table.by_variant().values(), strict=True)), SearchSettings().steps
    figures = {
        2: surfaces(ei, (0, last)),
        3: curves(runs),
        4: estimates(problem, runs),
        5: calibrations(runs),
        6: uncertainties(problem, runs, 0.06),
        7: surfaces(ei, (0, 1, 2, 3, last)),
        8: surfaces(ucb, (0, 1, 2, 3, last)),
    }
    for number, figure in figures.items():
        figure.savefig(folder / f"figure-{number}.png")
    print(frame_of(names, table).to_string())
    for study in ei, ucb:
        scores = [trial.score for trial in study.finished]
        print(f"{study.acquisition}: {len(scores)} trials, {min(scores):.2f} to {max(scores):.2f} dB, {study.best}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
