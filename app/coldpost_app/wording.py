"""Numbers and tables as text. It loads no fitting code, so that a command that needs none is quick."""

from typing import NamedTuple


class Rows(NamedTuple):
    header: list[str]
    body: list[list[str]]


def number(value: float | None) -> str:
    """The shortest text that reads back as `value`; empty for None."""
    return "" if value is None else str(value).removesuffix(".0").replace("e-0", "e-")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
