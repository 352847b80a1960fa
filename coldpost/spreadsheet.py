"""CSV files in which text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

# Some spreadsheets split a line at semicolons or tabs, and so begin a cell in the middle of ours.
_FORMULA = re.compile(r"""(^|[;\t\n])(?=[\s"]*[=+\-@])""")


def csv_of(columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. Numbers stay as they are."""
    file = io.StringIO()
    writer = csv.DictWriter(file, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(cell) for name, cell in row.items()} for row in rows)
    return file.getvalue()


def _inert(cell: Any) -> Any:
    return _FORMULA.sub(r"\1'", cell.replace("\r", " ")) if isinstance(cell, str) else cell
