"""Which files a batch reads, and where each one's results go."""

# ruff: noqa: PTH112  (pathlib raises for a name that is too long, or in a folder that is closed)

import os
import unicodedata
from itertools import count
from pathlib import Path
from typing import NamedTuple

from coldpost.errors import ImageError
from coldpost.images.files import base_name, files_in, stem_of


class Item(NamedTuple):
    path: Path
    folder: Path
    name: str | None
    """Set where the file's own name would give the same results' names as another's."""


def list_items(paths: list[Path], output: Path) -> list[Item]:
    """Folders are searched in depth, and the output repeats their structure."""
    found: dict[str, tuple[Path, Path]] = {}
    for path in paths:
        files = files_in(path) if os.path.isdir(path) else [path]
        if not files:
            raise ImageError(f"There are no images in {path}.")
        for file in files:
            folder = output if file == path else output / file.parent.relative_to(path)
            found.setdefault(os.path.realpath(file), (file, folder))
    own = {_key(folder, base_name(file.name)) for file, folder in found.values()}
    items, taken = [], set()
    for file, folder in found.values():
        name, plain = None, base_name(file.name)
        if _key(folder, plain) in taken:
            stem = stem_of(plain)
            numbered = (f"{stem} ({number}){plain.removeprefix(stem)}" for number in count(2))
            name = next(each for each in numbered if _key(folder, each) not in taken and _key(folder, each) not in own)
        taken.add(_key(folder, name or plain))
        items.append(Item(file, folder, name))
    return items


def _key(folder: Path, name: str) -> str:
    """The same for two files whose results some file system would not tell apart."""
    return unicodedata.normalize("NFC", f"{folder}/{stem_of(name)}").casefold()
