"""The words and tables that the dashboard, the reports and the command line have in common."""

from coldpost.evaluation.comparison import Entry, Spread, Table
from coldpost.fitting.presets import label_of
from coldpost.fitting.scores import HELD_OUT, HELD_OUT_DATA, PSNR, RESIDUAL
from coldpost.tuning.search import Search
from coldpost.tuning.study import Study
from coldpost_app.wording import Rows

DISCLAIMER = "A research tool, not a medical device."
SCORE_HELP = {
    PSNR: "against the clean image; higher is better",
    HELD_OUT: "measured on noise that training never saw; higher is better",
    HELD_OUT_DATA: "against measurements that training never saw; higher is better",
    RESIDUAL: "0.7 to 1 is usual; above, detail was lost",
}
EXPERIMENT = "Run the paper's experiment"
EXPERIMENT_HELP = (
    "In a minute or two, a network with a random code fits a noisy chest X-ray in five ways. Plain DIP goes on to fit "
    "the noise, ordinary Bayes (MFVI at T = 1/N) blurs, and the cold posterior rises and stays. SGLD and MC dropout "
    "are the paper's other baselines."
)


def comparison_help(restores: bool) -> str:
    calibrated = "expected error against the clean" if restores else "total variance against the noisy"
    return (
        f"Means ± standard deviations over seeds. UCE is the paper's calibration error of the {calibrated} image. "
        "Coverage is the share of clean pixels inside the 90% intervals of the expected error, and ranking is "
        "that map's rank correlation with the true error."
    ) + ("" if restores else " Blur and total variation are tuned against the clean image.")


def region_note(study: Study) -> str:
    if study.region is None:
        return ""
    place = "top {}, left {}, {} × {} px".format(*study.region)
    return f"The image is large, so the trials work on the part with the most detail: {place}."


def best_note(search: Search, study: Study) -> str:
    """Names the best trial, with its settings and its score."""
    if not study.finished:
        return "Best: none yet"
    best = study.best
    label = label_of(search.settings_at(best.values))
    return (
        f"Best: trial {best.number}, {label}. {study.score_name}: {best.score:.2f}"
        + ", in a short fit" * best.is_estimate
    )


def short_fits_note(study: Study) -> str:
    return "A short fit adds a few steps to a finished one, so its score is an estimate." if study.continues else ""


def trial_rows(study: Study, running: bool = False) -> Rows:
    best = study.best if study.finished else None
    body = []
    for trial in study.trials:
        state = str(trial.state)
        if state == "finished" and study.continues:
            state = "short fit" if trial.is_short else "full fit"
        if trial.state == "pending":
            state = "stopped" if not running else f"{trial.progress.fraction:.0%}" if trial.progress else "waiting"
        if trial is best:
            state = "best" if state in ("finished", "full fit") else f"best, {state}"
        name = f"{trial.number} (yours)" if trial is study.current else str(trial.number)
        values = (f"{trial.values[axis.name]:.3g}" for axis in study.axes)
        body.append([name, str(trial.step), *values, "" if trial.score is None else f"{trial.score:.2f}", state])
    return Rows(["Trial", "Step", *(axis.label for axis in study.axes), study.score_name, "State"], body)


def comparison_rows(table: Table) -> Rows:
    columns = {
        "final_psnr": ("Final PSNR (dB)", 1, 2),
        "best_psnr": ("Best PSNR (dB)", 1, 2),
        "ssim": ("SSIM", 1, 3),
        "uce": ("UCE × 1000", 1000, 2),
        "coverage": ("Coverage (%)", 100, 0),
        "ranking": ("Ranking", 1, 2),
    }

    def cell(spreads: dict[str, Spread], name: str) -> str:
        if name not in spreads:
            return ""
        _, factor, digits = columns[name]
        return " ± ".join(f"{factor * value:.{digits}f}" for value in spreads[name] if value is not None)

    def count(entries: list[Entry]) -> str:
        finished, diverged = sum(each.scores is not None for each in entries), sum(each.diverged for each in entries)
        return f"{finished} of {len(entries)}" + (f", {diverged} diverged" if diverged else "") if entries else ""

    variants = table.by_variant()
    body = [
        [label, count(variants.get(label, [])), *(cell(spreads, name) for name in columns)]
        for label, spreads in table.summary().items()
    ]
    return Rows(["Variant", "Seeds", *(title for title, *_ in columns.values())], body)
