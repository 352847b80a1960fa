"""Which files a batch reads, which of them are denoised together, and where each one's results go."""

import os
import unicodedata
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePath
from typing import NamedTuple

from coldpost.errors import ImageError
from coldpost.images import dicom
from coldpost.images.files import base_name, stem_of
from coldpost.images.series.dicom import dicom_series
from coldpost.images.series.folders import images_in, is_collection, is_dicomdir
from coldpost.images.series.grouping import numbered
from coldpost.images.series.series import SeriesFile
from coldpost_app.cli.flags import ImageFlags
from coldpost_app.cli.terminal import say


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
            names = (f"{stem} ({number}){plain.removeprefix(stem)}" for number in count(2))
            name = next(each for each in names if _key(folder, each) not in taken and _key(folder, each) not in own)
        taken.add(_key(folder, name or plain))
        items.append(item._replace(name=name))
    return items


def split(items: list[Item], flags: ImageFlags) -> tuple[list[list[Item]], list[Item]]:
    """The files of each series in their order, and the other images."""
    if flags.add_noise is not None or flags.frame not in (None, 0, "all"):  # experiments on each image by itself
        return [], list(filter(_is_image, items))
    files = {item.file(): item for item in items}
    found, others = dicom_series(files)
    groups = [list(each.files) for each in found if flags.frame == "all" or len(each) == len(each.files)]
    if flags.frame == "all":
        groups += numbered(others)
    elif runs := numbered(others):  # which may well be of different patients
        say(f"{runs[0][0].name} and its like are denoised one by one. If they are a series, give --frame all.")
    series = [[files[file] for file in group] for group in groups if len(group) > 1]
    taken = {item for slices in series for item in slices}
    return series, [item for item in items if item not in taken and _is_image(item)]


def _is_image(item: Item) -> bool:
    """A PACS exports reports and the like beside the images."""
    if (header := item.file().header()) is not None and (kind := dicom.other_kind(header)):
        say(f"{item.path.name}: left out, as it is no image, but {kind}.")
        return False
    return True


def _items_in(collection: Path, output: Path) -> list[Item]:
    if not (files := images_in(collection)):
        raise ImageError(f"There are no images in {collection}.")
    root = collection.parent if is_dicomdir(collection) else collection
    return [Item(root / path, output / path.parent, None, None if file.path else file) for path, file in files.items()]


def _key(folder: Path, name: str) -> str:
    """A key that is equal for two files whose results some file system would not tell apart."""
    return unicodedata.normalize("NFC", f"{folder}/{stem_of(name)}").casefold()
