"""Read JSON and JSON Lines: nested lists, records of numbers, or an object of named inputs."""

import json
from typing import Any

import numpy as np

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import as_text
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
            lines = filter(str.strip, text.split("\n"))
            return [json.loads(line, object_pairs_hook=_object) for line in lines]
    except (ValueError, RecursionError) as error:
        raise UsageError(f"it is not valid JSON: {error}") from None


def as_array(value: Any) -> Array:
    """Nested lists as an array. A record stands for the list of its values."""
    try:
        array = np.array(_without_records(value, {}, 0))
    except (ValueError, RecursionError) as error:
        if isinstance(error, UsageError):
            raise
        raise UsageError("its lists are not all of one length and depth") from None
    if array.dtype.hasobject:
        raise UsageError("it has a null, or a whole number of more than 64 bits")
    return array


def has_records(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
    return isinstance(value, dict)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("an object has the same key twice")
    return dict(pairs)


def _without_records(value: Any, keys_at_depth: dict[int, list[str]], depth: int) -> Any:
    if isinstance(value, dict):
        keys = keys_at_depth.setdefault(depth, list(value))
        if value.keys() != set(keys):
            raise UsageError(f"one record has the keys {keys}, and another {list(value)}")
        value = [value[key] for key in keys]
    if isinstance(value, list):
        return [_without_records(item, keys_at_depth, depth + 1) for item in value]
    return value
