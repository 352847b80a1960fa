"""How much room the data folder takes and may take. Nothing here deletes."""

import os
import re
from collections.abc import Callable, Sized
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from coldpost.errors import SettingsError
from coldpost.fitting.presets import prior_of
from coldpost.jobs.run import Record, Run

_UNITS = {"B": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}
_MAPS = 4  # of a result


class Usage(NamedTuple):
    """In bytes."""

    used: int
    quota: int | None

    def __str__(self) -> str:
        return size_text(self.used) + ("" if self.quota is None else f" of {size_text(self.quota)}")


def size_text(size: int) -> str:
    unit = next((unit for unit, factor in _UNITS.items() if size < 999.5 * factor), "TB")
    return f"{float(f'{size / _UNITS[unit]:.3g}'):g} {unit}"


def parse_size(text: str) -> int:
    """Bytes, from "50GB" or "1.5 TB"."""
    factors = {unit.upper(): factor for unit, factor in _UNITS.items()}
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *([KMGT]?B)", text.strip().upper())
    if found is None:
        raise SettingsError(f"A size is a number and one of {', '.join(_UNITS)}, such as 50GB, not {text!r}.")
    return round(float(found[1]) * factors[found[2]])


def folder_size(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # a save may have replaced it meanwhile
                size += Path(parent, name).lstat().st_size
    return size


def expected_size(run: Run[Any]) -> int:
    """Roughly what a run will take: its images, its setup, and one result."""
    problems = run.work.problems
    images = [image.pixels for each in problems for image in (each.image, each.reference, each.hints.repeat) if image]
    arrays = {id(array): array for array in (*images, *(run.setup.arrays.values() if run.setup else ()))}
    return sum(array.nbytes for array in arrays.values()) + results_size(run)


def results_size(run: Run[Any]) -> int:
    maps = (_MAPS + 1) * len(run.work) if isinstance(run.work, Sized) else _MAPS  # a series keeps its input too
    problem, settings = run.work.fits[0]
    weights = 2 * prior_of(problem, settings).network.layout.size  # a posterior's means and spreads
    return 4 * (maps * run.work.problems[0].cropped.image.pixels.size + weights)  # in float32


def surplus(
    records: list[Record], size_of: Callable[[Record], int], older_than: float | None, keep: int | None
) -> list[Record]:
    """Oldest first: the runs begun over `older_than` days ago, and as many more as leave at most `keep` bytes.

    A run that is in progress, or was interrupted and will go on, is never among them.
    """
    if older_than is None and keep is None:
        raise SettingsError("Say which runs may go: those older than some days, or those beyond a size.")
    if older_than is not None and not older_than >= 0:
        raise SettingsError(f"An age is a number of days from 0, not {older_than!r}.")
    now, left, chosen = datetime.now(UTC), sum(map(size_of, records)), []
    for record in sorted(records, key=lambda record: record.created):
        days = (now - datetime.fromisoformat(record.created)).total_seconds() / 86_400
        if record.state != "running" and (
            (older_than is not None and days > older_than) or (keep is not None and left > keep)
        ):
            chosen.append(record)
            left -= size_of(record)
    return chosen
