"""Read CSV and its kin, as spreadsheets and scripts save them."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import product
from textwrap import shorten
from typing import NamedTuple

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import InputOptions, Report, as_text
from lucilite.interpreter.inputs.numerals import is_number, parse_numbers
from lucilite.models.element_type import Array

# The comma comes late because it may be a decimal mark, and the space because it may be padding.
_REMARK = re.compile(r"#(\s|$)|sep=.?$")  # A comment, or Excel's note of the separator.
_SEPARATORS = "\t;|, "
_MISSING = re.compile(r"n/?a|null|none|[-?]|#.*", re.IGNORECASE)


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_table(content: bytes, options: InputOptions, report: Report) -> Array:
    """The numbers, in rows and columns, without any title, header or empty row."""
    rows = _rows(as_text(content), options.decimal_mark)
    if options.columns:
        body, columns = _below_headings(rows, options.columns)
    else:
        body, columns = _find_numbers(rows, report)
    texts = [row.cell(column) for row in body for column in columns]
    try:
        return parse_numbers(texts, options.decimal_mark).reshape(len(body), len(columns))
    except UsageError:
        _refuse_first_bad_cell(body, columns)
        raise


def _below_headings(rows: list[_Row], headings: Sequence[str]) -> tuple[list[_Row], list[int]]:
    for position, row in enumerate(rows):
        if all(row.cells.count(heading) == 1 for heading in headings):
            return rows[position + 1 :], [row.cells.index(heading) for heading in headings]
    raise UsageError(f"it has no header that names each of {list(headings)} once")


def _find_numbers(rows: list[_Row], report: Report) -> tuple[list[_Row], list[int]]:
    start = _first_data_row(rows)
    header, body = rows[start - 1].cells if start else [], rows[start:]
    columns = sorted({column for row in body for column, cell in enumerate(row.cells) if cell})
    if start:
        headings = shorten(", ".join(filter(None, header)), 60)
        report(f"took the data from line {body[0].line} on, in the order of its header: {headings}")
    if len(columns) > 1 and columns[1:] == [column for column, cell in enumerate(header) if cell]:
        report("took the first column, which has no heading, for row numbers")
        columns = columns[1:]
    return body, columns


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
    return [row for row in rows if any(row.cells) and not _REMARK.match(row.cells[0])]


def _fitness(rows: list[_Row]) -> tuple[int, int]:
    """How many rows are all numbers; failing that, how many have one."""
    samples = [[cell for cell in row.cells[:20] if cell] for row in rows]
    whole = sum(all(map(is_number, cells)) for cells in samples if cells)
    return whole, 0 if whole else sum(any(map(is_number, cells)) for cells in samples)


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


def _refuse_first_bad_cell(body: list[_Row], columns: list[int]) -> None:
    for row, column in product(body, columns):
        if not is_number(cell := row.cell(column)):
            problem = f"has {cell[:40]!r}, which is not a number" if cell else "is empty"
            is_text_column = not any(is_number(other.cell(column)) for other in body)
            advice = "; --columns picks columns by their headings" * is_text_column
            raise UsageError(f"line {row.line}, column {column + 1} {problem}{advice}") from None
