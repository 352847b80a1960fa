"""The words and tables that the dashboard, the reports and the command line have in common."""

from dataclasses import replace
from statistics import fmean, stdev
from typing import NamedTuple

from coldpost.errors import SettingsError
from coldpost.evaluation.comparison import Entry, Table
from coldpost.fitting.problem import HELD_OUT, PSNR, RESIDUAL, Problem
from coldpost.jobs.store import Record
from coldpost.settings import Settings
from coldpost.tuning.study import Study

DISCLAIMER = "A research tool, not a medical device."
SCORE_HELP = {
    PSNR: "against the clean image; higher is better",
    HELD_OUT: "measured on noise that training never saw; higher is better",
    RESIDUAL: "usually 0.7 to 1; far below, noise was kept; above, detail was lost",
}
COMPARISON_HELP = (
    "Means ± standard deviations over seeds. UCE is the paper's calibration error of the total variance against the "
    "noisy image. Coverage is the share of clean pixels inside the 90% intervals of the expected error, and ranking is "
    "that map's rank correlation with the true error. Blur and total variation are tuned against the clean image."
)


class Rows(NamedTuple):
    header: list[str]
    body: list[list[str]]


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def describe_noise(problem: Problem) -> str:
    noise, image = problem.noise, problem.image

    def amount(deviation: float) -> str:
        return f"{float(f'{deviation * abs(image.slope):.3g}'):g}"

    parts = [f"{amount(noise.typical(image))} {image.units}".strip()]
    if len(noise.levels) > 1:
        parts[0] += f" ({amount(min(noise.deviations))} to {amount(max(noise.deviations))} with brightness)"
    parts.append(f"correlation {noise.correlation:.2f}" if noise.correlation >= 0.03 else "uncorrelated")
    if noise.floor is not None or noise.ceiling is not None:
        parts.append("clipped")
    return ", ".join(parts)


def variant_at(settings: Settings, text: str) -> Settings:
    """MFVI at the pair "T,σ"."""
    try:
        temperature, prior_scale = map(float, text.split(","))
    except ValueError:
        raise SettingsError(f"{text.strip()!r} is not a pair T,σ such as 1e-6,0.1.") from None
    return replace(settings, method="mfvi", temperature=temperature, prior_scale=prior_scale)


def trial_rows(study: Study) -> Rows:
    best = study.best if study.finished else None
    body = []
    for trial in study.trials:
        state = "best" if trial is best else str(trial.state)
        if trial.state == "pending" and trial.progress:
            state = f"{trial.progress.fraction:.0%}"
        values = (f"{trial.values[axis.name]:.3g}" for axis in study.axes)
        body.append(
            [str(trial.number), str(trial.step), *values, "" if trial.score is None else f"{trial.score:.2f}", state]
        )
    return Rows(
        ["Trial", "Step", *(Settings.specs()[axis.name].label for axis in study.axes), study.score_name, "State"], body
    )


def measures(entry: Entry) -> dict[str, float]:
    """Of a finished entry, by CSV column."""
    scores, progress = entry.scores, entry.progress
    if not (scores and progress and scores.calibration):
        return {}
    return {
        "final_psnr": scores.psnr,
        "best_psnr": max(progress.scores),
        "ssim": scores.ssim,
        "uce": scores.calibration.uce,
        "coverage": scores.coverage or 0,
        "ranking": scores.ranking or 0,
    }


def comparison_rows(table: Table) -> Rows:
    columns = {
        "final_psnr": ("Final PSNR (dB)", 1, 2),
        "best_psnr": ("Best PSNR (dB)", 1, 2),
        "ssim": ("SSIM", 1, 3),
        "uce": ("UCE × 1000", 1000, 2),
        "coverage": ("Coverage (%)", 100, 0),
        "ranking": ("Ranking", 1, 2),
    }

    def cell(seeds: list[dict[str, float]], name: str) -> str:
        _, factor, digits = columns[name]
        values = [factor * seed[name] for seed in seeds if name in seed]
        spread = f" ± {stdev(values):.{digits}f}" if len(values) > 1 else ""
        return f"{fmean(values):.{digits}f}{spread}" if values else ""

    body = []
    for label, entries in table.by_variant().items():
        seeds, diverged = (
            [measures(entry) for entry in entries if entry.scores],
            sum(entry.diverged for entry in entries),
        )
        count = f"{len(seeds)} of {len(entries)}" + (f", {diverged} diverged" if diverged else "")
        body.append([label, count, *(cell(seeds, name) for name in columns)])
    for label, scores in table.peers.items():
        body.append([label, "", *(cell([{"final_psnr": scores.psnr, "ssim": scores.ssim}], name) for name in columns)])
    return Rows(["Variant", "Seeds", *(title for title, *_ in columns.values())], body)


def run_rows(records: list[Record]) -> Rows:
    return Rows(
        ["Started (UTC)", "Kind", "Image", "State", "Outcome", "Run"],
        [
            [each.created[:19].replace("T", " "), each.kind, each.name, each.state, each.summary, each.id]
            for each in records
        ],
    )
