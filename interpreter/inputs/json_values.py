"""Read JSON and JSON Lines: nested lists, records of numbers, or an object of named inputs."""

import io
import json
from collections.abc import Sequence
from textwrap import shorten
from typing import Any

import numpy as np

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import Report, as_text
from lucilite.models.element_type import Array


def read_json(content: bytes) -> Any:
    """The document, or a list of them if there is one on each line."""
    text = as_text(content)
    try:
        try:
            return json.loads(text, object_pairs_hook=_object)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            lines = filter(str.strip, io.StringIO(text, newline=None))
            return [json.loads(line, object_pairs_hook=_object) for line in lines]
    except (ValueError, RecursionError) as error:
        raise UsageError(f"it is not valid JSON: {error}") from None


def as_array(value: Any, keys: Sequence[str], report: Report) -> Array:
    """Nested lists as an array. A record stands for its values: those of `keys`, or else all."""
    first = value
    while isinstance(first, list) and first:
        first = first[0]
    if isinstance(first, dict) and not keys:
        keys = list(first)
        report(f"took each record's values in the order {shorten(', '.join(keys), 60)}")
    try:
        array = np.array(_without_records(value, keys) if keys else value)
    except KeyError as error:
        raise UsageError(f"a record lacks the key {error}") from None
    except (ValueError, RecursionError):
        raise UsageError("its lists are not all of one length and depth") from None
    if array.dtype.hasobject:
        raise UsageError("it has a null, an object among its numbers, or a number beyond 64 bits")
    return array


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("an object has the same key twice")
    return dict(pairs)


def _without_records(value: Any, keys: Sequence[str]) -> Any:
    if isinstance(value, dict):
        return [value[key] for key in keys]
    return [_without_records(item, keys) for item in value] if isinstance(value, list) else value
