"""What the numbers in files' names say of their slices, as in scan_t02_z013.tif."""

import re
from collections.abc import Sequence

from coldpost.images.files import stem_of
from coldpost.images.places import Place

_NUMBER = re.compile(r"([a-z]*)[ _-]?(\d+)", re.IGNORECASE)
_CHANNELS = ("c", "ch", "chan", "channel", "w", "e", "echo")


def pattern_of(name: str) -> tuple[str, ...] | None:
    """A key that images share if their names differ in their numbers alone. None for other or hidden files."""
    parts = tuple(re.split(r"\d+", name))
    return parts if len(parts) > 1 and stem_of(name) != name and not name.startswith(".") else None


def places_by_name(names: Sequence[str]) -> list[Place]:
    """Positions from file names: one number counts the slices, and any others that change tell volumes apart."""
    found = [_NUMBER.findall(name) for name in names]
    if len(set(map(len, found))) > 1:
        return [Place()] * len(names)
    rows = [[int(digits) for _, digits in each] for each in found]
    distinct = [len(set(column)) for column in zip(*rows, strict=True)]
    changing = [at for at, count in enumerate(distinct) if count > 1]
    if not changing:
        return [Place()] * len(names)
    labels = [label.lower() for label, _ in found[0]]
    if distinct[changing[0]] == len(names):  # any other is a time, an angle or the like
        return [Place(number=row[changing[0]]) for row in rows]
    at = max(changing, key=lambda at: (labels[at] == "z", labels[at] not in _CHANNELS, at))
    return [Place(number=row[at], volume=(*row[:at], *row[at + 1 :])) for row in rows]
