"""Messages on stderr, tables on stdout. File names are never read as markup."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table

from coldpost.errors import printable
from coldpost_app.wording import Rows

STDERR = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(text: str) -> None:
    STDERR.print(printable(text), soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")


def print_rows(rows: Rows) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for title in rows.header:
        table.add_column(title, overflow="fold")
    for cells in rows.body:
        table.add_row(*map(printable, cells))
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)
