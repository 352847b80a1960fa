"""`coldpost tune` and `coldpost compare`: one job, a table, and a report."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from coldpost.atomic import check_writable, holding, refuse_to_overwrite
from coldpost.errors import RunError, SettingsError
from coldpost.evaluation.comparison import Comparison, method_variants
from coldpost.fitting.presets import label_of
from coldpost.images.files import split_name
from coldpost.inference.base import Box
from coldpost.jobs.run import Outcome, Run
from coldpost.jobs.saved_settings import SavedSettings, checked_name
from coldpost.jobs.service import Service
from coldpost.jobs.work import Work
from coldpost.settings import METHODS, Settings
from coldpost.tuning.search import Search
from coldpost_app import text
from coldpost_app.cli.progress import Bars, announce_wait
from coldpost_app.cli.terminal import print_rows, say
from coldpost_app.reports import files_of


def tune(
    service: Service, search: Search, save: str | None, output: Path | None, overwrite: bool, as_json: bool
) -> None:
    name = None if save is None else checked_name(save)
    saved = SavedSettings(service.store.root)
    run, study = _complete(service, search, output, overwrite)
    best = study.best
    if name:
        with suppress(SettingsError):
            if (earlier := saved.load(name)) != search.settings_at(best.values):
                say(f"This replaces the settings that were saved as {name}: {earlier.preset}, {label_of(earlier)}.")
        saved.save(name, search.settings_at(best.values), overwrite=True)
        say(f"Saved as {name}; use it with coldpost denoise --settings.")
    if as_json:
        trials = [
            {**each.values, "score": each.score, "state": each.state, "role": each.role, "short": each.is_short}
            for each in study.trials
        ]
        outcome: dict[str, Any] = {
            "best": {**best.values, "score": best.score},
            "score_name": study.score_name,
            "trials": trials,
            "region": study.region,
        }
        outcome |= {"gain": study.gain, "spread": study.spread, "verdict": study.verdict(), "warnings": study.warnings}
        print(json.dumps({"run": run.record.id, "settings": asdict(search.settings_at(best.values)), **outcome}))
    else:
        print_rows(text.trial_rows(study))
        print("Best:", *(f"--{setting.replace('_', '-')} {value:g}" for setting, value in best.values.items()))
    for sentence in filter(None, (text.region_note(study), *study.verdict())):
        say(sentence)
    warn(study.warnings)


def box_from(ranges: Sequence[str]) -> Box:
    box = {}
    for each in ranges:
        name, _, ends = each.partition("=")
        box[name.strip().replace("-", "_")] = _two_numbers(
            ends, f"--box takes NAME=LOW,HIGH such as temperature=1e-8,1e-5, not {each!r}."
        )
    return box


def variants(
    values: dict[str, Any], methods: str | None, presets: str | None, pairs: Sequence[str], saved: Sequence[Settings]
) -> tuple[Settings, ...]:
    """The pairs or the methods under each preset, and then the `saved` settings. Without any of them, every method."""
    settings = Settings.of(values)
    if pairs:
        numbers = [_two_numbers(pair, f"--pair takes T,σ such as 1e-6,0.1, not {pair!r}.") for pair in pairs]
        chosen = [replace(settings, method="mfvi", temperature=first, prior_scale=second) for first, second in numbers]
    elif methods is not None:
        chosen = method_variants(settings, map(str.strip, methods.split(",")))
    else:
        chosen = [settings] if presets else [] if saved else method_variants(settings, METHODS)
    names = presets.split(",") if presets else [settings.preset]
    return (*(replace(each, preset=name.strip()) for name in names for each in chosen), *saved)


def _two_numbers(text: str, complaint: str) -> tuple[float, float]:
    try:
        first, second = map(float, text.split(","))
    except ValueError:
        raise SettingsError(complaint) from None
    return first, second


def compare(service: Service, work: Comparison, output: Path, overwrite: bool) -> None:
    _, table = _complete(service, work, output, overwrite)
    print_rows(text.comparison_rows(table))
    warn(table.warnings)


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")


def write_files(run: Run, folder: Path, overwrite: bool) -> None:
    files = {name: make() for name, make in files_of(run).items()}
    if not files:
        raise RunError(f"Run {run.record.id} has no result yet.")
    with holding(folder) as held:
        if not overwrite:
            refuse_to_overwrite(folder / name for name in files)
        held.write(files)
    for name in files:
        say(f"Wrote {folder / name}")


def _complete(service: Service, work: Work[Outcome], output: Path | None, overwrite: bool) -> tuple[Run, Outcome]:
    """Run or continue `work`. Its report is written after an interruption too."""
    guarded = None if overwrite else output
    if output:
        check_writable(output)
    if guarded:
        _check_free(guarded, work, service.command_id(work))
    announce_wait(service, work)
    job = service.run_command(work, renew=overwrite)
    try:
        Bars().wait_for_any([job])
    finally:
        job.stop()
        job.done.wait()
        if output and job.run.outcome and job.run.record.state != "failed":
            if guarded:  # another command may have written here meanwhile
                _check_free(guarded, work, job.run.record.id)
            write_files(job.run, output, overwrite=True)
    if job.run.record.state != "finished" or job.run.outcome is None:
        raise RunError(job.run.record.summary)
    return job.run, job.run.outcome


def _check_free(output: Path, work: Work, run_id: str) -> None:
    """A report may only be replaced by that of the same run, which it names."""
    stem = f"{split_name(work.problems[0].cropped.image)[0]}.{work.kind}"
    report, table = output / f"{stem}.html", output / f"{stem}.csv"
    with suppress(OSError):
        if run_id.encode() in report.read_bytes():
            return
    refuse_to_overwrite((report, table))
