"""`coldpost denoise`: many files, several at a time, none of which can spoil the others."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from coldpost import export
from coldpost.errors import ColdpostError, ImageError, RunError, SettingsError
from coldpost.jobs.job import Job
from coldpost.jobs.service import Service
from coldpost.jobs.work import Denoising
from coldpost.settings import Settings
from coldpost_app import text
from coldpost_app.cli.flags import ImageFlags
from coldpost_app.cli.inputs import read_problem
from coldpost_app.cli.listing import Item, list_items
from coldpost_app.cli.terminal import Bars, announce_wait, say


@dataclass
class Batch:
    service: Service
    settings: Settings
    flags: ImageFlags
    output: Path
    overwrite: bool
    as_json: bool
    _running: dict[Job, Item] = field(default_factory=dict)
    _tally: Counter[str] = field(default_factory=Counter)
    _items: list[Item] = field(default_factory=list)
    _inputs: set[Path] = field(default_factory=set)

    def run(self, paths: list[Path], reference: Path | None) -> int:
        """The exit code: 0 if every image is done, else 1."""
        self._items = list_items(paths, self.output)
        if reference and len(self._items) > 1:
            raise SettingsError("--reference goes with one image, not several.")
        self._inputs = {path.resolve() for path in [*(item.path for item in self._items), reference] if path}
        waiting, bars = self._items[::-1], Bars()
        try:
            while waiting or self._running:
                starting = waiting and len(self._running) < (self.service.cluster or self.service.local).capacity
                job = None if starting else bars.wait_for_any(self._running)
                item = waiting.pop() if job is None else self._running.pop(job)
                try:
                    self._start(item, reference) if job is None else self._finish(job, item)
                except ColdpostError as error:
                    self._report(item, "failed", str(error), {"error": str(error)})
        except KeyboardInterrupt:
            self._keep_what_there_is()
            raise
        if len(self._items) > 1:
            say(", ".join(f"{self._tally[state]} {state}" for state in ("denoised", "skipped", "failed")) + ".")
        return 1 if self._tally["failed"] else 0

    def _start(self, item: Item, reference: Path | None) -> None:
        work = Denoising(read_problem(item.path, reference, self.flags, item.name), self.settings)
        paths = {part: item.folder / name for part, name in export.file_names(work.problem.cropped.image).items()}
        if clash := next((path for path in paths.values() if path.resolve() in self._inputs), None):
            raise ImageError(f"The result of {item.path.name} would replace the input {clash}; choose another folder.")
        existing = [path for path in paths.values() if path.exists()]
        if existing and not self.overwrite:
            earlier = _same_work(paths["settings"], work)
            if earlier is None:
                raise ImageError(f"{existing[0]} holds another result; choose another folder, or give --overwrite.")
            if earlier["finished"] and len(existing) == len(paths):
                self._report(item, "skipped", f"{item.path.name}: already finished.", earlier)
                return
        try:
            item.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RunError(f"Cannot write to {item.folder}: {error.strerror}.") from error
        if not self._running and not self._tally["denoised"]:
            announce_wait(self.service, work)
        job = self.service.run_command(work)
        if job in self._running:  # the same image under the same name, in another folder
            job.done.wait()
            self._finish(job, item)
        else:
            self._running[job] = item

    def _finish(self, job: Job, item: Item) -> None:
        run = job.run
        if run.record.state != "finished":
            raise RunError(run.record.summary)
        problem = run.work.problems[0].cropped
        written = export.save_result(run.outcome, problem.image, item.folder, overwrite=True)
        if len(self._items) > 1:  # a second copy of a whole folder would only fill the disk
            with suppress(RunError):
                self.service.delete(run.record.id)
        summary = f"{item.path.name} → {written[0]}. Noise {text.describe_noise(problem)}. {run.record.summary}."
        self._report(item, "denoised", summary, export.describe(run.outcome, problem.image))

    def _keep_what_there_is(self) -> None:
        for job in self._running:
            job.stop()
        for job, item in self._running.items():
            job.done.wait()
            if result := job.run.outcome:
                written = export.save_result(
                    result, job.run.work.problems[0].cropped.image, item.folder, overwrite=True
                )
                say(
                    f"{written[0]} holds the result after {result.progress.step} of {result.progress.iterations} steps."
                )

    def _report(self, item: Item, state: str, message: str, details: dict[str, Any]) -> None:
        self._tally[state] += 1
        say(message if item.path.name in message or len(self._items) == 1 else f"{item.path.name}: {message}")
        if self.as_json:
            print(json.dumps({"file": str(item.path), "state": state, **details}), flush=True)


def _same_work(path: Path, work: Denoising) -> dict[str, Any] | None:
    """The description at `path`, if it is of this very image, noise and settings."""
    image = work.problem.cropped.image
    wanted = {
        "input": export.describe_input(image),
        "noise": export.describe_noise(work.problem.noise, image),
        "settings": asdict(work.settings),
    }
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier: dict[str, Any] = json.loads(path.read_bytes())
        if "finished" in earlier and all(
            earlier[key] == value for key, value in json.loads(json.dumps(wanted)).items()
        ):
            return earlier
    return None
