"""Which files a batch reads, and where each one's results go."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from coldpost.errors import ImageError
from coldpost.images.files import looks_like_image, stem_of


class Item(NamedTuple):
    path: Path
    folder: Path
    name: str | None
    """Set where the file's own name would give the same results' names as another's."""


def list_items(paths: list[Path], output: Path) -> list[Item]:
    """Folders are searched in depth, and the output repeats their structure."""
    found: dict[Path, tuple[Path, Path]] = {}
    for path in paths:
        files = sorted(file for file in path.rglob("*") if _wanted(file, path)) if path.is_dir() else [path]
        if not files:
            raise ImageError(f"There are no images in {path}.")
        for file in files:
            found.setdefault(file.resolve(), (file, output if file == path else output / file.parent.relative_to(path)))
    items, seen = [], Counter[tuple[Path, str]]()
    for file, folder in found.values():
        stem = stem_of(file.name)
        seen[folder, stem.casefold()] += 1
        count = seen[folder, stem.casefold()]
        items.append(Item(file, folder, None if count == 1 else f"{stem} ({count}){file.name.removeprefix(stem)}"))
    return items


def _wanted(file: Path, root: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in file.relative_to(root).parts)
    is_result = file.stem.endswith(".denoised") or file.name.endswith(".std.tif")
    return file.is_file() and not (is_hidden or is_result or file.name == "DICOMDIR") and looks_like_image(file)
