"""`coldpost tune` and `coldpost compare`: one job, a table, and a report."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from coldpost.atomic import replacing
from coldpost.errors import RunError, SettingsError
from coldpost.evaluation.comparison import Comparison, example, method_variants
from coldpost.images.files import split_name
from coldpost.jobs.saved_settings import SavedSettings, checked_name
from coldpost.jobs.service import Service
from coldpost.jobs.store import Run, fingerprint
from coldpost.jobs.work import Work, kind_of
from coldpost.settings import Settings
from coldpost.tuning.search import Search
from coldpost_app import text
from coldpost_app.cli.flags import ImageFlags
from coldpost_app.cli.inputs import read_problem
from coldpost_app.cli.terminal import Bars, announce_wait, print_rows, say
from coldpost_app.reports import files_of


def tune(
    service: Service, search: Search, save: str | None, output: Path | None, overwrite: bool, as_json: bool
) -> None:
    name = None if save is None else checked_name(save)
    run = _complete(service, search, output, overwrite)
    study, best = run.outcome, run.outcome.best
    if name:
        SavedSettings(service.store.root).save(name, search.settings_at(best.values))
        say(f"Saved as {name}; use it with coldpost denoise --settings.")
    if as_json:
        trials = [{**trial.values, "score": trial.score, "state": trial.state} for trial in study.trials]
        outcome = {"best": {**best.values, "score": best.score}, "score_name": study.score_name, "trials": trials}
        print(json.dumps({"run": run.record.id, "settings": asdict(search.settings_at(best.values)), **outcome}))
    else:
        print_rows(text.trial_rows(study))
        print("Best:", *(f"--{setting.replace('_', '-')} {value:g}" for setting, value in best.values.items()))


def comparison(
    file: Path | None,
    reference: Path | None,
    image: ImageFlags,
    values: dict[str, Any],
    methods: str,
    pairs: Sequence[str],
    seeds: int,
) -> Comparison:
    if file is None:
        if reference or pairs or values or image != ImageFlags():
            raise SettingsError("Those flags need an image; without one, the example runs as it is.")
        return replace(example(), seeds=seeds)
    settings = Settings.of(values)
    variants = [text.variant_at(settings, pair) for pair in pairs]
    variants = variants or method_variants(settings, [method.strip() for method in methods.split(",")])
    return Comparison(read_problem(file, reference, image), tuple(variants), seeds)


def compare(service: Service, work: Comparison, output: Path, overwrite: bool) -> None:
    print_rows(text.comparison_rows(_complete(service, work, output, overwrite).outcome))


def write_files(run: Run, folder: Path, overwrite: bool) -> None:
    files = files_of(run)
    if not files:
        raise RunError(f"Run {run.record.id} has no result yet.")
    if not overwrite and (existing := next((name for name in files if (folder / name).exists()), None)):
        raise RunError(f"{folder / existing} already exists; choose another folder, or give --overwrite.")
    for name, make in files.items():
        content = make()
        with replacing(folder / name) as file:
            file.write(content)
        say(f"Wrote {folder / name}")


def _complete(service: Service, work: Work, output: Path | None, overwrite: bool) -> Run:
    """Run or continue `work`. Its report is written after an interruption too."""
    if output and not overwrite:
        _check_free(output, work)
    announce_wait(service, work)
    job = service.run_command(work)
    try:
        Bars().wait_for_any([job])
    finally:
        job.stop()
        job.done.wait()
        if output and job.run.outcome and job.run.record.state != "failed":
            write_files(job.run, output, overwrite=True)
    if job.run.record.state != "finished":
        raise RunError(job.run.record.summary)
    return job.run


def _check_free(output: Path, work: Work) -> None:
    """Before the wait: a report may only be replaced by that of the same run, which it names."""
    stem = f"{split_name(work.problems[0].cropped.image)[0]}.{kind_of(work)}"
    report, table = output / f"{stem}.html", output / f"{stem}.csv"
    is_ours = report.is_file() and fingerprint(work).encode() in report.read_bytes()
    if not is_ours and (existing := next((path for path in (report, table) if path.exists()), None)):
        raise RunError(f"{existing} is from another run; choose another folder, or give --overwrite.")
