"""`coldpost tune` and `coldpost compare`: one job, a table, and a report."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from coldpost.atomic import Content
from coldpost.errors import SettingsError
from coldpost.evaluation.comparison import Comparison, method_variants
from coldpost.export.folder import Description, FileSet
from coldpost.export.outputs import Output, Runs
from coldpost.fitting.presets import label_of
from coldpost.inference.base import Box
from coldpost.jobs.run import Outcome, Run
from coldpost.jobs.saved_settings import SavedSettings, checked_name
from coldpost.jobs.service import Service
from coldpost.jobs.work import Work
from coldpost.notices import codes
from coldpost.settings import METHODS, Settings
from coldpost.tuning.search import Search
from coldpost_app import text
from coldpost_app.cli.running import Courier
from coldpost_app.cli.terminal import print_rows, say, warn
from coldpost_app.reports import files_of, report_names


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
        saved.save(name, search.settings_at(best.values))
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
        outcome |= {"gain": study.gain, "spread": study.spread, "verdict": study.verdict()}
        outcome |= {"warnings": study.warnings, "warning_codes": codes(study.warnings)}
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


class _ReportOutput(Output):
    """A table and its report, which names its run. It is written anew each time, as the run has all that it shows."""

    def __init__(self, work: Work, run_id: str, folder: Path | None) -> None:
        def recognise(report: bytes) -> Description | None:
            return {"finished": False} if run_id.encode() in report else None

        self._work, (report, table) = work, report_names(work)
        super().__init__([FileSet([folder / table, folder / report], recognise)] if folder else [])

    def works(self) -> Iterable[Work]:
        return [self._work]

    def contents(self, runs: Runs) -> Iterable[Sequence[Content]]:
        return ([make() for make in reversed(files_of(next(runs())).values())] for _ in self.sets)


def _complete(service: Service, work: Work[Outcome], output: Path | None, overwrite: bool) -> tuple[Run, Outcome]:
    run = Courier(service, overwrite, ()).complete(_ReportOutput(work, service.command_id(work), output), output)
    assert run is not None
    assert run.outcome is not None
    return run, run.outcome
