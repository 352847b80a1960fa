"""`coldpost runs export`."""

from pathlib import Path

from coldpost.errors import RunError
from coldpost.export.folder import write_files
from coldpost.export.runs import pictures_of
from coldpost.jobs.store import Store
from coldpost_app.cli.terminal import say, warn


def export(run_id: str, data_dir: Path | None, folder: Path, overwrite: bool) -> None:
    run = Store(data_dir).open(run_id)
    if not (files := pictures_of(run)):
        from coldpost_app.reports import files_of  # noqa: PLC0415  (only a report waits for the plotting libraries)

        files = files_of(run)
    if not files:
        raise RunError(f"Run {run_id} has no result yet.")
    for path in write_files(folder, {name: make() for name, make in files.items()}, overwrite):
        say(f"Wrote {path}")
    if run.record.state == "failed":
        warn([f"Run {run_id} failed: {run.record.summary}"])
    if run.fraction < 1:
        warn([f"Run {run_id} is unfinished: this is what it had reached at {int(100 * run.fraction)}%."])
