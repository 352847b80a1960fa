"""What a command is to leave in a folder: its work, its files, and whether they are there already."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, cast

from coldpost.atomic import Content
from coldpost.export.earlier import is_of_other_pixels, is_same_request
from coldpost.export.folder import Description, FileSet, settle
from coldpost.export.leftovers import leftovers, refuse_leftovers, remove_leftovers
from coldpost.export.result import derivation, describe, describe_input, encode_part, file_names
from coldpost.export.series import SeriesFiles
from coldpost.fitting.problem import Problem
from coldpost.images.image import Image
from coldpost.images.saving.precision import Precision
from coldpost.images.saving.writing import write_map
from coldpost.jobs.run import Run
from coldpost.jobs.series_work import SeriesDenoising
from coldpost.jobs.volume import Volume
from coldpost.jobs.work import Denoising, Work
from coldpost.settings import Settings

Runs = Callable[[], Iterator[Run]]
"""Opens the run of each of an output's works, one at a time."""


class Output(ABC):
    """`notices` gathers what its user should hear, as sentences."""

    is_written_unfinished: ClassVar[bool] = True
    """Whether an interruption writes what there is. If not, that stays in the stored runs."""

    def __init__(self, sets: Sequence[FileSet]) -> None:
        self.sets, self.notices = sets, list[str]()

    @abstractmethod
    def works(self) -> Iterable[Work]: ...

    @abstractmethod
    def contents(self, runs: Runs) -> Iterable[Sequence[Content]]:
        """For each set, the content of each of its files."""

    @property
    def folders(self) -> set[Path]:
        return {each.paths[-1].parent for each in self.sets}

    @property
    def marks(self) -> list[Path]:
        return [each.paths[-1] for each in self.sets]

    def is_finished(self) -> bool:
        """Whether the same request has written all of it. Another result in any file's place is a `RunError`."""
        for folder in self.folders:
            settle(folder)
        return self._is_whole([each.earlier() for each in self.sets])

    def _is_whole(self, earlier: list[Description | None]) -> bool:
        return bool(earlier) and all(each and each["finished"] for each in earlier)

    def write(self, runs: Runs, overwrite: bool) -> None:
        for files, contents in zip(self.sets, self.contents(runs), strict=True):
            files.write(contents, overwrite)

    def descriptions(self) -> list[Description]:
        """The descriptions that are in the folder now."""
        return [json.loads(path.read_bytes()) for path in self.marks]


class ImageOutput(Output):
    """The three files of one denoised or restored image."""

    def __init__(self, work: Denoising, folder: Path, overwrite: bool, strength: float = 1.0) -> None:
        self.work, self._strength = work, strength
        paths = _paths(work.problem, folder, overwrite)
        super().__init__([FileSet(paths, self._recognise)])

    def _recognise(self, mark: bytes) -> Description | None:
        return found if is_same_request(found := json.loads(mark), self.work, self._strength) else None

    def works(self) -> Iterable[Work]:
        return [self.work]

    def contents(self, runs: Runs) -> Iterable[Sequence[Content]]:
        problem, result = self.work.problem, next(runs()).outcome
        assert result is not None
        part = problem.cropped
        result = result.blended(self._strength, part.score)
        return [[encode_part(each, result, part.image, problem.hints) for each in ("denoised", "std", "settings")]]


class SeriesOutput(Output):
    """Three files for each file of a series, in that file's one of `folders`."""

    is_written_unfinished = False

    def __init__(self, work: SeriesDenoising, folders: Sequence[Path], overwrite: bool, strength: float) -> None:
        self.work, self._strength, series = work, strength, work.series
        sets = []
        for folder, file, slices in zip(folders, series.files, series.slices_by_file, strict=True):
            index = work.index if work.index in slices else slices[0]
            # Only a region's name depends on its pixels, so no other slice is read for its name.
            image = series[index] if work.problem.region else replace(work.problem.image, name=file.name)
            paths = _paths(replace(work.problem, image=image), folder, overwrite, series.precision)
            sets.append(FileSet(paths, partial(self._recognise, index)))
        super().__init__(sets)

    def _recognise(self, index: int, mark: bytes) -> Description | None:
        found, asked = json.loads(mark), cast("Settings", self.work.request[0])
        alone = Denoising(replace(self.work.problem, image=self.work.series[index]), asked)
        is_of_it = not self.work.series.is_stack or found["series"]["sha256"] == self.work.digest
        return found if is_of_it and is_same_request(found, alone, self._strength) else None

    def _is_whole(self, earlier: list[Description | None]) -> bool:
        """Whether they are of one result of these very files. Slices that were finished one by one count too."""
        series, found = self.work.series, [each.get("series") or {} for each in earlier if each]
        pairs = zip(found, series.files, strict=True)
        if (
            super()._is_whole(earlier)
            and len({each.get("key") for each in found}) == 1
            and all(each.get("file_sha256") in (None, file.digest) for each, file in pairs)
        ):
            if gone := leftovers(self.marks):
                more = f"That result has {len(gone)} more, such as {gone[0].stem}; --overwrite leaves them out."
                self.notices.append(f"{series.name}: {more}")
            return True
        refuse_leftovers(self.marks)
        if found:
            self.notices.append(f"{series.name}: its series is there in part, or has changed, so it is written anew.")
        return False

    def works(self) -> Iterable[Work]:
        return [self.work]

    def contents(self, runs: Runs) -> Iterable[Sequence[Content]]:
        result = next(runs()).outcome
        assert result is not None
        files = SeriesFiles(result, self.work.series, self._strength)
        return (list(files.contents(index).values()) for index in range(len(self.sets)))

    def write(self, runs: Runs, overwrite: bool) -> None:
        for path in remove_leftovers(self.marks) if overwrite else ():
            gone = path.with_suffix("")
            self.notices.append(f"Removed the earlier result {gone}, as the series no longer has that slice.")
        super().write(runs, overwrite)


class VolumeOutput(Output):
    """The rows of a scan as one stack, its error map and a description of each slice."""

    is_written_unfinished = False

    def __init__(self, volume: Volume, name: str, folder: Path) -> None:
        self._volume, self._inputs = volume, list[dict[str, Any]]()
        stem = f"{name}.rows{volume.rows[0]}-{volume.rows[-1]}.restored"
        super().__init__([FileSet([folder / f"{stem}{end}" for end in (".tif", ".std.tif", ".json")], self._recognise)])

    def _recognise(self, mark: bytes) -> Description | None:
        pairs = zip(json.loads(mark)["slices"], self._volume, strict=True)
        return {"finished": True} if all(is_same_request(*pair) for pair in pairs) else None

    def works(self) -> Iterator[Work]:
        for work in self._volume:
            self._inputs.append(describe_input(work.problem.image))
            yield work

    def contents(self, runs: Runs) -> Iterable[Sequence[Content]]:
        def slices() -> Iterator[tuple[Any, Image, Any]]:
            return ((run.outcome, run.work.problems[0].image, run.work.problems[0].hints) for run in runs())

        def write(name: str, file: BinaryIO) -> None:
            result, data, _ = next(slices())
            canvas = replace(result.operator.canvas(data, result.mean), frames=len(self._inputs))
            maps = (getattr(each[0], name) for each in slices())
            write_map(file, maps, canvas, derivation(result, data), is_stack=True)

        # A run that was taken up holds the notices of the command that began it, which may have been of one row.
        described = [describe(*each) | {"input": own} for each, own in zip(slices(), self._inputs, strict=True)]
        return [[partial(write, "mean"), partial(write, "std"), json.dumps({"slices": described}, indent=2).encode()]]


def _paths(problem: Problem, folder: Path, overwrite: bool, precision: Precision | None = None) -> list[Path]:
    """A region takes a name of its own only where other pixels have the image's.

    A series gives its `precision`, and its files are written with all their frames.
    """

    def paths_of(image: Image) -> list[Path]:
        return [folder / name for name in file_names(image, problem.operator, precision).values()]

    image = problem.cropped.image
    own = paths_of(image := replace(image, frames=1) if precision else image)
    if image.region is None:
        return own
    settle(folder)
    plain = paths_of(replace(image, region=None))
    return own if os.path.lexists(own[-1]) or (not overwrite and is_of_other_pixels(plain[-1], problem)) else plain
