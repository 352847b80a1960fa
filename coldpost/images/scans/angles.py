"""The angles of a scan's views, as people type them and as spreadsheets and programs save them."""

import csv
import io
import json
import math
import re
from collections import Counter
from itertools import takewhile, zip_longest

import numpy as np

from coldpost.errors import SettingsError
from coldpost.images.image import MAX_FRAMES, Array

_MOST_TEXT = 4 * 2**20
_MOST_COLUMNS = 100
_FORMS = "Give START:STOP:STEP such as 0:180:4, or a list of degrees such as 0, 4, 8"
_HOW_MANY = f"There must be from 2 to {MAX_FRAMES:,} angles. {_FORMS}."
_DECIMAL_COMMAS = "The angles seem to have decimal commas. Write them with decimal points."
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?\s*[°\ufffd]?", re.IGNORECASE)  # Windows's ° is no UTF-8
_SPOILT = re.compile(r"|#.*|n/?a|nan|null|none|-?inf(inity)?|[-(]?\d[\d.,]*\S?\D?", re.IGNORECASE)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")  # but no spreadsheet's error
_OF_VIEWS = re.compile(r"\s*(view|index|frame|image|projection|number|n[or]?)\W*", re.IGNORECASE)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_RADIANS = re.compile(r"(?<![a-z])rad(ians?)?(?![a-z])", re.IGNORECASE)
_OF_ANGLES = re.compile(r"angle|theta|omega|[θω°]|(?<![a-z])(phi|rot(ation)?|deg(rees?)?|rad(ians?)?)(?![a-z])", re.I)

_Rows = list[list[str]]


def decode_angles(data: bytes, name: str) -> Array:
    """A `.npy` file, or text as for `parse_angles`."""
    if len(data) > _MOST_TEXT:
        raise SettingsError(f"{name} is too large for a list of angles.")
    try:
        if data.startswith(b"\x93NUMPY"):
            return np.load(io.BytesIO(data)).squeeze()
        if "\0" in (text := data.decode(json.detect_encoding(data), "replace")):  # by its byte-order mark
            raise ValueError("no text")
        return parse_angles(text)
    except SettingsError as error:
        raise SettingsError(f"{name}: {error}") from error
    except (ValueError, EOFError, MemoryError, csv.Error) as error:
        raise SettingsError(f"{name} is neither text nor a .npy array. Save the angles as CSV UTF-8.") from error


def parse_angles(text: str) -> Array:
    """Degrees, from START:STOP:STEP without STOP itself, from a list, or from a table with a row for each view."""
    if ":" in text and "\n" not in text.strip():
        return _steps(text)
    lines = [line.partition(" # ")[0].strip(" ") for line in text.splitlines() if re.search(r"[^\s,;\"']", line)]
    if len(lines) > 2 * MAX_FRAMES:
        raise SettingsError(_HOW_MANY)
    # A comment before the numbers may hold the columns' titles.
    comments = [line.lstrip("# ") for line in takewhile(_COMMENT.match, lines)]
    lines = [line for line in lines if line and not _COMMENT.match(line)]
    if lines and lines[0].startswith("[") and lines[-1].rstrip().endswith("]"):  # JSON, or a printed array
        lines = [" ".join(lines)]
    angles = _in_a_line("".join(lines)) if len(lines) < 2 else _in_a_table(comments, lines)
    if not 0 < len(angles) <= MAX_FRAMES:
        raise SettingsError(_HOW_MANY)
    return angles


def _steps(text: str) -> Array:
    if len(parts := text.split(":")) != 3 or "," in text:
        raise SettingsError(f"{_FORMS}, not {text[:40]!r}.")
    start, stop, step = map(_number, parts)
    if not step or not 0 < (stop - start) / step <= MAX_FRAMES:
        raise SettingsError(f"{text.strip()} must give from 2 to {MAX_FRAMES:,} angles, as START:STOP:STEP.")
    return start + step * np.arange(math.ceil((stop - start) / step - 1e-3))


def _in_a_line(line: str) -> Array:
    if re.search(r"\d,\d", line) and re.search(r"\d(\s*;|[ \t])\s*[-\d]|\"\d+,\d+\"", line):
        raise SettingsError(_DECIMAL_COMMAS)
    cells = re.findall(r"[^\s,;\"'\[\]]+", line)
    return np.array([_number(cell) for cell in cells[bool(cells and _OF_ANGLES.match(cells[0])) :]])


def _in_a_table(comments: list[str], lines: list[str]) -> Array:
    delimiter = _delimiter(lines)
    rows = [_cells(line, delimiter) for line in comments + lines]
    start = len(comments) + _title_rows(rows[len(comments) :])
    if start == len(rows) - 1:
        return _in_a_line(lines[-1])
    if max(map(len, rows)) > _MOST_COLUMNS:
        raise SettingsError("Give one view a line, or all the angles on one line.")
    columns = list(zip_longest(*rows[start:], fillvalue=""))
    titles = _titles(rows[:start], columns)
    named = [at for at, title in enumerate(titles) if _OF_ANGLES.search(title)]
    if delimiter == "," and not named and _may_be_one_column(lines[start - len(comments) :], columns):
        raise SettingsError(_DECIMAL_COMMAS)
    cells, title = columns[at := _column_of_angles(columns, named)], titles[at]
    if _OF_VIEWS.fullmatch(title) and _counts(cells):
        raise SettingsError(f"The column {title.strip()!r} numbers the views, and there are no angles beside it.")
    with_comma = [cell for cell in cells if "," in cell]
    if with_comma and delimiter != ";" and all(map(_THOUSANDS.fullmatch, with_comma)):
        raise SettingsError(f"The comma in {with_comma[0]} could mark thousands or decimals. Write it without one.")
    angles = np.array([_number(cell) for cell in cells])
    return np.degrees(angles) if _RADIANS.search(title) and "deg" not in title.lower() else angles


def _delimiter(lines: list[str]) -> str:
    numbers = [line for line in lines if re.match(r"-?\d", line)]
    if all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in numbers) and len({"," in line for line in numbers}) > 1:
        return ";"  # one column with decimal commas, which whole numbers lack
    return next((each for each in "\t;," if each in re.sub('"[^"]*"', "", lines[-1])), " ")


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip().strip("'") for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _title_rows(rows: _Rows) -> int:
    """The number of rows before the first that has numbers, or spoilt ones, where most rows have theirs."""
    places = [tuple(at for at, cell in enumerate(row) if _NUMBER.fullmatch(cell)) for row in rows]
    usual = next((each for each, _ in Counter(reversed(places)).most_common() if each), ())
    for index, row in enumerate(rows):
        cells = [row[at] if at < len(row) else "" for at in usual]
        is_of_pandas = len(usual) > 1 and row == ["", *map(str, range(len(row) - 1))]
        if (
            any(cells)
            and not is_of_pandas
            and all(_NUMBER.fullmatch(cell) or _SPOILT.fullmatch(cell) for cell in cells)
        ):
            return index
    return len(rows) - 1


def _titles(rows: _Rows, columns: list[tuple[str, ...]]) -> list[str]:
    """Each column's name and unit. A line that leaves a column of numbers untitled is the title of the whole."""
    if len(columns) == 1:
        return [" ".join(cell for row in rows[-2:] for cell in row)]
    later = [at for at, column in enumerate(columns) if at and _has_numbers(column)]
    headers = [row for row in rows[-2:] if len(row) == len(columns) and all(row[at] for at in later)]
    return [" ".join(row[at] for row in headers) for at in range(len(columns))]


def _may_be_one_column(lines: list[str], columns: list[tuple[str, ...]]) -> bool:
    """Whether lines such as 0,5 and 1,5 could have decimal commas, and are not plainly numbered views."""
    if not all(re.fullmatch(r"[^,]*\d,\d+", line) for line in lines):
        return False
    return not (_counts(columns[0]) and 2 < len(lines) == len(set(columns[-1])))


def _column_of_angles(columns: list[tuple[str, ...]], named: list[int]) -> int:
    """The column whose title names angles, or else the only one that is neither constant nor view numbers."""
    if len(columns) == 1 or len(named) == 1:
        return next(iter(named), 0)
    found = [at for at in named or range(len(columns)) if _has_numbers(columns[at]) and len(set(columns[at])) > 1]
    if found and _counts(columns[found[0]]):
        numbers, *found = found
        if not found or not any(columns[numbers + 1]):
            raise SettingsError(
                "One column may number the views, and there are no angles beside it. If it does hold the angles, "
                "give it the title angle."
            )
    if len(found) != 1:
        first = " and ".join(columns[at][0] for at in found[:2]) or "no angle"
        raise SettingsError(f"One line holds {first}. Give one column, or the title angle to the right one alone.")
    return found[0]


def _has_numbers(column: tuple[str, ...]) -> bool:
    return any(map(_NUMBER.fullmatch, column))


def _counts(column: tuple[str, ...]) -> bool:
    """Whether it runs 0, 1, 2 or 1, 2, 3."""
    if not all(map(_NUMBER.fullmatch, column)):
        return False
    return {_number(cell) - index for index, cell in enumerate(column)} in ({0}, {1})


def _number(cell: str) -> float:
    if not (cell := cell.strip()):
        raise SettingsError("The column of angles is empty, or has an empty cell.")
    if not _NUMBER.fullmatch(cell):
        raise SettingsError(f"{cell[:40]!r} is not an angle. {_FORMS}.")
    return float(cell.rstrip("°\ufffd").replace("−", "-").replace(",", "."))
