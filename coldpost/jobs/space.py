"""How much room the data folder takes and may take. Nothing here deletes."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import humanfriendly

from coldpost.errors import SettingsError
from coldpost.jobs.record import Record


class Usage(NamedTuple):
    """The room that the runs take and may take, in bytes."""

    used: int
    quota: int | None

    def __str__(self) -> str:
        return size_text(self.used) + ("" if self.quota is None else f" of {size_text(self.quota)}")


def size_text(size: int) -> str:
    return humanfriendly.format_size(size)


def parse_size(text: str) -> int:
    """Bytes, from "50GB" or "1.5 TB". A bare number is refused, as it could be meant in any unit."""
    with suppress(humanfriendly.InvalidSize):
        if text.strip().upper().endswith("B"):
            return humanfriendly.parse_size(text)
    raise SettingsError(f"A size is a number and a unit, such as 50GB, not {text!r}.")


def folder_size(folder: Path, but: str = "") -> int:
    """The bytes of all files in a folder, `but` those in a subfolder of that name."""
    size = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != but]
        for name in names:
            with suppress(OSError):  # a save may have replaced it meanwhile
                size += Path(parent, name).lstat().st_size
    return size


def surplus(
    records: list[Record], size_of: Callable[[Record], int], older_than: float | None, keep: int | None
) -> list[Record]:
    """The runs, oldest first, begun over `older_than` days ago, and as many more as leave at most `keep` bytes.

    A run that is in progress, or was interrupted and will go on, is never among them. One without a date counts as new.
    """
    if older_than is None and keep is None:
        raise SettingsError("Say which runs may go: those older than some days, or those beyond a size.")
    if older_than is not None and not older_than >= 0:
        raise SettingsError(f"An age is a number of days from 0, not {older_than!r}.")
    left, chosen = sum(map(size_of, records)), []
    for days, record in sorted(((_age(record), record) for record in records), key=lambda pair: -pair[0]):
        if record.state != "running" and (
            (older_than is not None and days > older_than) or (keep is not None and left > keep)
        ):
            chosen.append(record)
            left -= size_of(record)
    return chosen


def _age(record: Record) -> float:
    """A run's age in days. A date without a zone is in UTC."""
    try:
        created = datetime.fromisoformat(record.created)
    except ValueError:
        return 0
    return (datetime.now(UTC) - created.replace(tzinfo=created.tzinfo or UTC)).total_seconds() / 86_400
