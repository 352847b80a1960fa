"""A set of files in an output folder: whose it is, and how it is replaced."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coldpost.atomic import Content, holding, refuse_to_overwrite
from coldpost.images.files import SUFFIXES, stem_of

Description = dict[str, Any]
"""The content of NAME.json."""

UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError)
"""What reading a description raises if it is absent, damaged or something else."""


@dataclass(frozen=True)
class FileSet:
    """Files in one folder that are written together. The last one is their mark: it says what made them."""

    paths: Sequence[Path]
    recognise: Callable[[bytes], Description | None] = lambda _: None
    """Reads the mark's content, and gives a description with the key "finished" if the same request wrote it."""

    def earlier(self) -> Description | None:
        """What the same request left, which is "finished" only if it is whole. Refuses anything else that is there."""
        existing = list(filter(os.path.lexists, self.paths))
        with suppress(*UNREADABLE):
            if found := self.recognise(self.paths[-1].read_bytes()):
                return found | {"finished": found["finished"] and len(existing) == len(self.paths)}
        refuse_to_overwrite(existing)
        return None

    def superseded(self) -> list[Path]:
        """The pictures of an earlier set under this mark, in other formats. Writing this one removes them."""
        if not os.path.lexists(self.paths[-1]):
            return []
        suffixes = [case(each) for group in SUFFIXES.values() for each in group for case in (str.lower, str.upper)]
        pictures = (path for path in self.paths if stem_of(path.name) != path.name)
        others = (path.with_name(stem_of(path.name) + suffix) for path in pictures for suffix in suffixes)
        return [path for path in others if path not in self.paths and os.path.isfile(path)]  # noqa: PTH113

    def write(self, contents: Sequence[Content], overwrite: bool) -> None:
        """Write one content to each path: all, or none. Replacing another result needs `overwrite`."""
        with holding(self.paths[-1].parent) as held:
            if not overwrite:
                self.earlier()
            superseded = self.superseded()
            held.write({path.name: content for path, content in zip(self.paths, contents, strict=True)})
            for path in superseded:
                if not any(map(path.samefile, self.paths)):  # where a name's case does not count
                    path.unlink()


def write_files(folder: Path, files: Mapping[str, Content], overwrite: bool) -> list[Path]:
    """Write one set, by name, and return its paths."""
    paths = [folder / name for name in files]
    FileSet(paths).write(list(files.values()), overwrite)
    return paths


def settle(folder: Path) -> None:
    """Undo whatever a killed process had half written there."""
    if os.access(folder, os.W_OK):
        with holding(folder):
            pass
