"""`coldpost denoise`: many files, several at a time, none of which can spoil the others."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from coldpost.errors import ImageError, SettingsError, explain
from coldpost.export.outputs import ImageOutput, Output, SeriesOutput
from coldpost.images.files import SUFFIXES
from coldpost.images.series.grouping import joined, kind_of
from coldpost.images.series.series import Series
from coldpost.jobs.service import Service
from coldpost_app.cli.inputs import Inputs, is_sample, work_of
from coldpost_app.cli.listing import Item, list_items, split
from coldpost_app.cli.running import Courier, Delivery
from coldpost_app.cli.terminal import say


@dataclass
class Batch:
    service: Service
    inputs: Inputs
    reference: Path | None
    strength: float
    output: Path
    overwrite: bool
    as_json: bool
    _count: int = 0
    _tally: Counter[str] = field(default_factory=Counter)
    _items: dict[Delivery, list[Item]] = field(default_factory=dict)
    """The files of each delivery in progress."""
    _claimed: dict[Path, Item] = field(default_factory=dict)

    def run(self, paths: list[Path]) -> int:
        """The exit code: 0 if every image is done, else 1."""
        together, alone = split(list_items(paths, self.output), self.inputs.flags)
        items = [*chain(*together), *alone]
        self._count = len(items)
        if not items:
            raise ImageError("None of these files is an image.")
        for flag, is_given in ("--reference", self.reference), ("A repeat exposure", self.inputs.repeat):
            if is_given and len(items) > 1:
                raise SettingsError(f"{flag} goes with one image, not several.")
        read = [*(item.path for item in items), self.reference, self.inputs.repeat]
        deliveries = chain(*map(self._series_among, together), *map(self._alone, alone))
        Courier(self.service, self.overwrite, read).deliver(deliveries, self.output, self._report)
        if len(items) > 1:
            say(", ".join(f"{self._tally[state]} {state}" for state in ("denoised", "skipped", "failed")) + ".")
        return 1 if self._tally["failed"] else 0

    def _alone(self, item: Item) -> Iterator[Delivery]:
        with self._isolated([item]):
            inputs, frame = self.inputs, self.inputs.flags.frame
            if frame == "all" or (frame is None and item.path.name.lower().endswith(SUFFIXES["nifti"])):
                if not is_sample(item.path) and (stack := Series.of_stack(item.file())).is_stack:
                    yield self._series(stack, [item])
                    return
                inputs = replace(inputs, flags=replace(inputs.flags, frame=0))
            work = work_of(inputs.request(item.path, self.reference, item.name, item.member))
            yield self._delivery(ImageOutput(work, item.folder, self.overwrite, self.strength), [item])

    def _series_among(self, items: list[Item]) -> Iterator[Delivery]:
        """A file that cannot be read fails alone."""
        files, kinds = {item.file(): item for item in items}, {}
        for file, item in files.items():
            with self._isolated([item]):
                kinds[file] = kind_of(file)
        for series in joined(kinds):
            with self._isolated(own := [files[file] for file in series.files]):
                yield self._series(series, own)

    def _series(self, series: Series, items: list[Item]) -> Delivery:
        work = self.inputs.request_on(series[0], self.reference).work_on(series)
        return self._delivery(SeriesOutput(work, [item.folder for item in items], self.overwrite, self.strength), items)

    def _delivery(self, output: Output, items: list[Item]) -> Delivery:
        for mark, item in zip(output.marks, items, strict=True):
            if (other := self._claimed.setdefault(mark, item)) is not item:
                raise ImageError(f"The result of {item.path} would replace that of {other.path}; rename one of them.")
        delivery = Delivery(output, keeps_runs=self._count == 1 and isinstance(output, ImageOutput))
        self._items[delivery] = items
        return delivery

    def _report(self, delivery: Delivery) -> None:
        items, output, run = self._items.pop(delivery), delivery.output, delivery.run
        with self._isolated(items):
            if delivery.error:
                raise delivery.error
            descriptions, name = output.descriptions(), items[0].path.name
            if isinstance(output, SeriesOutput):
                name += f" ({len(output.work)} slices)"
                noise = f"Noise of slice {output.work.index}: {output.work.problem.describe_noise()}"
                say(f"{name} → {items[0].folder}. {noise}." if run else f"{name}: already finished.")
            elif run:
                noise = run.work.problems[0].cropped.describe_noise()
                say(f"{name} → {output.sets[0].paths[0]}. Noise {noise}. {run.record.summary}.")
            else:
                say(f"{name}: already finished.")
            for item, description in zip(items, descriptions, strict=True):
                self._record(item, "denoised" if run else "skipped", description)

    @contextmanager
    def _isolated(self, items: list[Item]) -> Iterator[None]:
        """Any failure inside is these files' alone."""
        try:
            yield
        except Exception as error:
            message, name = explain(error), items[0].path.name
            say(message if name in message or self._count == 1 else f"{name}: {message}")
            for item in items:
                self._record(item, "failed", {"error": message})

    def _record(self, item: Item, state: str, details: dict[str, Any]) -> None:
        self._tally[state] += 1
        for warning in details.get("warnings", ()):
            say(f"{item.path.name}: Warning: {warning}")
        if self.as_json:
            print(json.dumps({"file": str(item.path), "state": state, **details}), flush=True)
