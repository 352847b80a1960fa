"""Which files a batch reads, and where each one's results go."""

import os
import unicodedata
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePath
from typing import NamedTuple

from coldpost.errors import ImageError
from coldpost.images.files import base_name, stem_of
from coldpost.images.series.folders import images_in, is_collection, is_dicomdir
from coldpost.images.series.series import SeriesFile


class Item(NamedTuple):
    path: Path
    folder: Path
    name: str | None
    """Set where the file's own name would give the same results' names as another's."""
    member: SeriesFile | None
    """Set if it comes out of a zip file, so that `path` only names it."""

    def file(self) -> SeriesFile:
        if self.member is None:
            return SeriesFile.at(self.path, self.name)
        return replace(self.member, name=PurePath(self.member.name).with_name(self.name or self.path.name).as_posix())


def list_items(paths: list[Path], output: Path) -> list[Item]:
    """Folders and zip files are searched in depth, and the output repeats their structure."""
    found: dict[str, Item] = {}
    for path in paths:
        for item in _items_in(path, output) if is_collection(path) else [Item(path, output, None, None)]:
            found.setdefault(os.path.realpath(item.path), item)
    own = {_key(item.folder, base_name(item.path.name)) for item in found.values()}
    items, taken = [], set()
    for item in found.values():
        name, plain, folder = None, base_name(item.path.name), item.folder
        if _key(folder, plain) in taken:
            stem = stem_of(plain)
            numbered = (f"{stem} ({number}){plain.removeprefix(stem)}" for number in count(2))
            name = next(each for each in numbered if _key(folder, each) not in taken and _key(folder, each) not in own)
        taken.add(_key(folder, name or plain))
        items.append(item._replace(name=name))
    return items


def _items_in(collection: Path, output: Path) -> list[Item]:
    if not (files := images_in(collection)):
        raise ImageError(f"There are no images in {collection}.")
    root = collection.parent if is_dicomdir(collection) else collection
    return [Item(root / path, output / path.parent, None, None if file.path else file) for path, file in files.items()]


def _key(folder: Path, name: str) -> str:
    """The same for two files whose results some file system would not tell apart."""
    return unicodedata.normalize("NFC", f"{folder}/{stem_of(name)}").casefold()
