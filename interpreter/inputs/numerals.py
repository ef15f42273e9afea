"""Read numbers as people and spreadsheets spell them."""

import re
from collections.abc import Sequence

import numpy as np

from lucilite.interpreter.errors import UsageError
from lucilite.models.element_type import Array

_MARKS = (".", ",")
_WORDS = {"true": 1, "false": 0, "nan": np.nan, "inf": np.inf, "infinity": np.inf}
_SPACING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"


def _pattern(mark: str) -> re.Pattern[str]:
    grouping = re.escape(_SPACING + ("," if mark == "." else "."))
    whole = rf"\d{{0,400}}|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}}){{1,9}}"
    return re.compile(rf"({whole})(?:{re.escape(mark)}(\d*))?(e[-+]?\d+)?", re.ASCII)


_PATTERNS = {mark: _pattern(mark) for mark in _MARKS}


def parse_number(text: str, mark: str) -> float | None:
    """The number, as an int if it is written as one; None if it is none with this decimal mark."""
    text = text.strip().lower().replace("\N{MINUS SIGN}", "-")
    sign = -1 if text.startswith("-") else 1
    unsigned = text[1:] if text.startswith(("+", "-")) else text
    if unsigned in _WORDS:
        return sign * _WORDS[unsigned]
    match = _PATTERNS[mark].fullmatch(unsigned)
    if match is None or not (match[1] or match[2]):
        return None
    whole, fraction, exponent = re.sub(r"\D", "", match[1]), match[2], match[3]
    if fraction is None and exponent is None:
        return sign * int(whole)
    return sign * float(f"{whole}.{fraction or 0}{exponent or ''}")


def is_number(text: str) -> bool:
    return any(parse_number(text, mark) is not None for mark in _MARKS)


def parse_numbers(texts: Sequence[str], mark: str | None) -> Array:
    """Numbers that share one decimal mark. With none given, the texts must settle it."""
    if mark is None and not any("," in text for text in texts):
        mark = "."
    readings = [[parse_number(text, each) for text in texts] for each in (mark or _MARKS)]
    complete = [reading for reading in readings if None not in reading]
    if not complete:
        odd = texts[min(readings, key=lambda reading: reading.count(None)).index(None)]
        kind = "spelled as the other numbers are" if is_number(odd) else "a number"
        raise UsageError(f"{odd[:40]!r} is not {kind}")
    if len(complete) > 1:
        odd = next(text for text in texts if "," in text)
        raise UsageError(
            f"the comma in {odd!r} may mark decimals or thousands; "
            "give --decimal , or --decimal . to say which mark is the decimal one"
        )
    numbers = np.array(complete[0])
    if numbers.dtype.hasobject:
        raise UsageError("it has a whole number of more than 64 bits")
    return numbers
