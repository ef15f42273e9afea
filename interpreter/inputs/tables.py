"""Read CSV and its kin, as spreadsheets and scripts save them."""

import csv
import io
import re
from typing import NamedTuple

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import Report, as_text
from lucilite.interpreter.inputs.numerals import is_number, parse_numbers
from lucilite.models.element_type import Array

# The comma comes late because it may be a decimal mark, and the space because it may be padding.
_SEPARATORS = "\t;|, "
_MISSING = re.compile(r"n/?a|null|none|[-?]|#.*", re.IGNORECASE)


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(content: bytes, decimal_mark: str | None, report: Report) -> Array:
    """The numbers, in rows and columns, without any title, header or empty row."""
    rows = _rows(as_text(content), decimal_mark)
    start = _first_data_row(rows)
    header, body = rows[start - 1].cells if start else [], rows[start:]
    if start:
        report(f"took the text before line {body[0].line} for a title or header")
    columns = _filled_columns(body)
    if _has_row_names(header, columns):
        report("took the first column, which has no heading, for row numbers")
        columns = columns[1:]
    texts = [_number_at(row, column) for row in body for column in columns]
    return parse_numbers(texts, decimal_mark).reshape(len(body), len(columns))


def _rows(text: str, decimal_mark: str | None) -> list[_Row]:
    """Split by the separator that leaves the most numbers."""
    lines = io.StringIO(text, newline=None).readlines()
    used = [each for each in _SEPARATORS if each in text and each != decimal_mark] or ["\t"]
    best = max(used, key=lambda separator: _fitness(_split(lines[:200], separator)))
    return _split(lines, best)


def _split(lines: list[str], separator: str) -> list[_Row]:
    if separator == " ":
        split = [line.split() for line in lines]
    else:
        try:
            split = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:  # One long cell, so this is not the separator.
            split = [[line] for line in lines]
    rows = (_Row(n, [cell.strip() for cell in cells]) for n, cells in enumerate(split, 1))
    return [row for row in rows if any(row.cells) and not re.match(r"#(\s|$)", row.cells[0])]


def _fitness(rows: list[_Row]) -> tuple[int, int]:
    """How many rows are all numbers, or else begin with one."""
    samples = [[cell for cell in row.cells[:20] if cell] for row in rows]
    whole = sum(all(map(is_number, cells)) for cells in samples if cells)
    return whole, 0 if whole else sum(is_number(cells[0]) for cells in samples if cells)


def _first_data_row(rows: list[_Row]) -> int:
    """A row of data with a bad cell must not pass for a header, or it would vanish unnoticed."""
    filled = [[cell for cell in row.cells if cell] for row in rows]
    for position, cells in enumerate(filled):
        has_data = any(is_number(cell) or _MISSING.fullmatch(cell) for cell in cells if cell != "#")
        is_title = not is_number(cells[0]) and len(cells) < len(filled[-1])
        if has_data and not is_title:
            return position + _is_numbered_header(rows[position:])
    raise UsageError("it has no row of numbers")


def _is_numbered_header(rows: list[_Row]) -> bool:
    """pandas heads columns 0, 1, 2 and so on. Data could too, but not above fractions."""
    first, *others = (row.cells for row in rows)
    headings = first[1:] if first[0] == "" else first
    if len(headings) < 2 or headings != list(map(str, range(len(headings)))):
        return False
    has_row_numbers = first[0] == "" and all(cells[0] for cells in others)
    return bool(others) and (has_row_numbers or all("." in cells[-1] for cells in others))


def _filled_columns(body: list[_Row]) -> list[int]:
    return sorted({column for row in body for column, cell in enumerate(row.cells) if cell})


def _has_row_names(header: list[str], columns: list[int]) -> bool:
    headed = [column for column, heading in enumerate(header) if heading]
    return len(columns) > 1 and headed == columns[1:]


def _number_at(row: _Row, column: int) -> str:
    cell = row.cells[column] if column < len(row.cells) else ""
    if not is_number(cell):
        problem = f"has {cell[:40]!r}, which is not a number" if cell else "is empty"
        raise UsageError(f"line {row.line}, column {column + 1} {problem}")
    return cell
