"""`coldpost denoise`: many files, several at a time, none of which can spoil the others."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from coldpost import export
from coldpost.atomic import check_writable, holding, refuse_to_overwrite
from coldpost.errors import ImageError, RunError, SettingsError, explain
from coldpost.export.leftovers import leftovers
from coldpost.fitting.result import Result
from coldpost.images.dicom.reading import other_kind
from coldpost.images.files import SUFFIXES
from coldpost.images.image import Image
from coldpost.images.saving.precision import Precision
from coldpost.images.series.grouping import joined, kind_of
from coldpost.images.series.series import Series
from coldpost.jobs.job import Job
from coldpost.jobs.series_work import SeriesDenoising
from coldpost.jobs.service import Service
from coldpost.jobs.work import Denoising
from coldpost.settings import Settings
from coldpost_app.cli.earlier import Description, earlier_result, is_of_other_pixels
from coldpost_app.cli.flags import ImageFlags
from coldpost_app.cli.inputs import check_flags, is_sample, read_problem, repeat_file, series_work
from coldpost_app.cli.listing import Item, list_items
from coldpost_app.cli.progress import Bars, announce_wait
from coldpost_app.cli.series import Place, denoise, is_whole, split
from coldpost_app.cli.terminal import say


class _Task(NamedTuple):
    item: Item
    work: Denoising
    paths: dict[str, Path]
    """By part, as in `export.file_names`."""


@dataclass
class Batch:
    service: Service
    settings: Settings
    strength: float
    flags: ImageFlags
    output: Path
    overwrite: bool
    as_json: bool
    _running: dict[Job[Result], list[_Task]] = field(default_factory=dict)
    """The same image under the same name, in two folders, is one job."""
    _bars: Bars = field(default_factory=Bars)
    _tally: Counter[str] = field(default_factory=Counter)
    _items: list[Item] = field(default_factory=list)
    _inputs: set[str] = field(default_factory=set)
    _claimed: dict[Path, Item] = field(default_factory=dict)

    def run(self, paths: list[Path], reference: Path | None) -> int:
        """The exit code: 0 if every image is done, else 1."""
        together, alone = split(list_items(paths, self.output), self.flags)
        alone = list(filter(_is_image, alone))
        self._items = [*chain(*together), *alone]
        if not self._items:
            raise ImageError("None of these files is an image.")
        if reference and len(self._items) > 1:
            raise SettingsError("--reference goes with one image, not several.")
        check_flags(self.flags, len(self._items))
        inputs = [*(item.path for item in self._items), reference, repeat_file(self.flags)]
        self._inputs = {os.path.realpath(path) for path in inputs if path}
        waiting, bars = alone[::-1], self._bars
        for slices in together:
            self._files_of_a_series(slices)
        try:
            while waiting or self._running:
                if waiting and len(self._running) < (self.service.cluster or self.service.local).capacity:
                    self._start(waiting.pop(), reference)
                else:
                    self._finish(bars.wait_for_any(self._running))
        finally:
            self._keep_what_there_is()
        if len(self._items) > 1:
            say(", ".join(f"{self._tally[state]} {state}" for state in ("denoised", "skipped", "failed")) + ".")
        return 1 if self._tally["failed"] else 0

    def _start(self, item: Item, reference: Path | None) -> None:
        task = None
        with self._isolated(item):
            flags = self.flags
            is_volume = item.path.name.lower().endswith(SUFFIXES["nifti"])
            if flags.frame == "all" or (flags.frame is None and is_volume):
                if not is_sample(item.path) and (stack := Series.of_stack(item.file())).is_stack:
                    self._placed_series(series_work(stack, reference, flags, self.settings), [item])
                    return
                flags = replace(flags, frame=0)
            task = self._plan(
                item, Denoising(read_problem(item.path, reference, flags, item.name, member=item.member), self.settings)
            )
        if task is None:
            return
        check_writable(self.output)  # every file would fail, so this ends the batch
        with self._isolated(item):
            check_writable(item.folder)
            if not self._running and not self._tally["denoised"]:
                announce_wait(self.service, task.work)
            self._running.setdefault(self.service.run_command(task.work, renew=self.overwrite), []).append(task)

    def _plan(self, item: Item, work: Denoising) -> _Task | None:
        """None if it is finished."""
        task, earlier = self._place(item, work)
        if earlier and earlier["finished"]:
            self._report(item, "skipped", f"{item.path.name}: already finished.", earlier)
            return None
        return task

    def _place(
        self, item: Item, work: Denoising, precision: Precision | None = None
    ) -> tuple[_Task, Description | None]:
        """With what the same command left. A region takes its own name only where other pixels have the image's.

        A series gives its `precision`, and its files are written with all their frames.
        """
        if os.access(item.folder, os.W_OK):
            with holding(item.folder):  # which undoes what a killed batch had half written
                pass
        image = work.problem.cropped.image
        image = replace(image, frames=1) if precision else image
        own, plain = _paths(item, image, precision), _paths(item, replace(image, region=None), precision)
        is_taken = not self.overwrite and is_of_other_pixels(plain["settings"], work.problem)
        paths = own if is_taken or os.path.lexists(own["settings"]) else plain
        earlier = None if self.overwrite else earlier_result(paths, work, self.strength)
        if clash := next((path for path in paths.values() if os.path.realpath(path) in self._inputs), None):
            raise ImageError(f"The result of {item.path.name} would replace the input {clash}; choose another folder.")
        if (other := self._claimed.setdefault(paths["settings"], item)) is not item:
            raise ImageError(f"The result of {item.path} would replace that of {other.path}; rename one of them.")
        return _Task(item, work, paths), earlier

    def _files_of_a_series(self, items: list[Item]) -> None:
        """A file that cannot be read fails alone."""
        files, kinds = {item.file(): item for item in items}, {}
        for file, item in files.items():
            with self._isolated(item):
                kinds[file] = kind_of(file)
        for series in joined(kinds):
            check_writable(self.output)
            with self._isolated(*(own := [files[file] for file in series.files])):
                self._placed_series(series_work(series, None, self.flags, self.settings), own)

    def _placed_series(self, work: SeriesDenoising, items: list[Item]) -> None:
        """A result of another command in any file's place stops them all."""
        places = []
        for item, slices in zip(items, work.series.slices_by_file, strict=True):
            described = work.series[work.index if work.index in slices else slices[0]]
            alone = Denoising(replace(work.problem, image=described), self.settings)
            task, earlier = self._place(item, alone, work.series.precision)
            if earlier and work.series.is_stack and earlier.get("series", {}).get("sha256") != work.digest:
                refuse_to_overwrite(task.paths.values())
            places.append(Place(item, task.paths, earlier))
        self._series(work, places)

    def _series(self, work: SeriesDenoising, places: list[Place]) -> None:
        name = f"{places[0].item.path.name} ({len(work)} slices)"
        if is_whole([place.earlier for place in places], work.series):
            state, described = "skipped", [place.earlier or {} for place in places]
            gone = leftovers([place.paths["settings"] for place in places])
            more = (
                f" That result has {len(gone)} more, such as {gone[0].stem}; --overwrite leaves them out."
                if gone
                else ""
            )
            say(f"{name}: already finished.{more}")
        else:
            state, described = (
                "denoised",
                denoise(self.service, work, places, self.strength, self.overwrite, self._bars),
            )
            noise = work.problem.describe_noise()
            say(f"{name} → {places[0].item.folder}. Noise of slice {work.index}: {noise}.")
        for place, details in zip(places, described, strict=True):
            self._record(place.item, state, details)

    def _finish(self, job: Job[Result]) -> None:
        run, failures = job.run, self._tally["failed"]
        for task in self._running.pop(job):
            with self._isolated(task.item):
                if run.record.state != "finished" or run.outcome is None:
                    raise RunError(run.record.summary)
                details = self._write(task, run.outcome)
                part = run.work.problems[0].cropped
                noise = part.noise.describe(part.image)
                summary = f"{task.item.path.name} → {task.paths['denoised']}. Noise {noise}. {run.record.summary}."
                self._report(task.item, "denoised", summary, details)
        if len(self._items) > 1 and self._tally["failed"] == failures:
            with suppress(RunError):  # a second copy of a whole folder would only fill the disk
                self.service.delete(run.record.id)

    def _keep_what_there_is(self) -> None:
        for job in self._running:
            job.stop()
        for job, tasks in self._running.items():
            job.done.wait()
            for task in tasks:
                with self._isolated(task.item):
                    if result := job.run.outcome:
                        self._write(task, result)
                        steps = f"{result.progress.step} of {result.progress.iterations} steps"
                        say(f"{task.paths['denoised']} holds the result after {steps}.")

    def _write(self, task: _Task, result: Result) -> dict[str, Any]:
        """Returns the description that it wrote."""
        problem, result = task.work.problem, result.blended(self.strength, task.work.problem.cropped.score)
        files = {
            path.name: export.encode_part(part, result, problem.cropped.image, problem.hints)
            for part, path in task.paths.items()
        }
        with holding(task.item.folder) as folder:
            if not self.overwrite:  # another batch may have written here meanwhile
                earlier_result(task.paths, task.work, self.strength)
            folder.write(files)
        return json.loads(files[task.paths["settings"].name])

    @contextmanager
    def _isolated(self, item: Item, *rest_of_series: Item) -> Iterator[None]:
        """Any failure inside is these files' alone."""
        try:
            yield
        except Exception as error:
            self._report(item, "failed", explain(error), {"error": explain(error)})
            for each in rest_of_series:
                self._record(each, "failed", {"error": explain(error)})

    def _report(self, item: Item, state: str, message: str, details: dict[str, Any]) -> None:
        say(message if item.path.name in message or len(self._items) == 1 else f"{item.path.name}: {message}")
        self._record(item, state, details)

    def _record(self, item: Item, state: str, details: dict[str, Any]) -> None:
        self._tally[state] += 1
        for warning in details.get("warnings", ()):
            say(f"{item.path.name}: Warning: {warning}")
        if self.as_json:
            print(json.dumps({"file": str(item.path), "state": state, **details}), flush=True)


def _is_image(item: Item) -> bool:
    """A PACS exports reports and the like beside the images."""
    if (header := item.file().header()) is not None and (kind := other_kind(header)):
        say(f"{item.path.name}: left out, as it is no image, but {kind}.")
        return False
    return True


def _paths(item: Item, image: Image, precision: Precision | None) -> dict[str, Path]:
    return {part: item.folder / name for part, name in export.file_names(image, precision=precision).items()}
