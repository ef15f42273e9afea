"""Decide which file, or which part of a file, is for which input."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.arrays import read_numpy
from lucilite.interpreter.inputs.base import InputFile, Report, suffix_of
from lucilite.interpreter.inputs.json_values import read_json
from lucilite.interpreter.ports import Port, find_port, listed

NUMPY_SUFFIXES = (".npy", ".npz")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

Word = tuple[str | None, str]  # An input's name, if one was given, and a path.


@dataclass(frozen=True)
class Source:
    file: InputFile
    value: Any = None  # An array or JSON data, if the file is of a kind that can name inputs.


def split_word(word: str, ports: Sequence[Port]) -> Word:
    """The input's name, if any, and the path, from `path` or `name=path`. Both may hold "="."""
    for position, character in enumerate(word):
        if character == "=" and (port := find_port(ports, word[:position])):
            return port.name, os.path.expanduser(word[position + 1 :])
    name, _, path = word.partition("=")
    if os.path.exists(path) and not os.path.exists(word):
        raise UsageError(f"there is no input {name!r}; the inputs are {listed(ports)}")
    return None, word


def assign(files: Sequence[InputFile], ports: Sequence[Port], report: Report) -> dict[Port, Source]:
    """Names go first. What has no name takes the inputs that are left, in order."""
    assigned: dict[Port, Source] = {}
    unnamed = []
    for file in files:
        with naming(file):
            for port, source in list(_parts(file, ports, report)):
                if port is None:
                    unnamed.append(source)
                elif assigned.setdefault(port, source) is not source:
                    raise UsageError(f"input {port.name!r} is given twice")
    left = [port for port in ports if port not in assigned]
    if len(unnamed) > len(left):
        count = len(assigned) + len(unnamed)
        raise UsageError(f"{count} inputs were given, and the model takes {listed(ports)}")
    return assigned | dict(zip(left, unnamed, strict=False))


@contextmanager
def naming(file: InputFile) -> Iterator[None]:
    """Says which file an error is about."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{file.path}: {error}") from None


def _parts(
    file: InputFile, ports: Sequence[Port], report: Report
) -> Iterator[tuple[Port | None, Source]]:
    if not file.content:
        raise UsageError("the file is empty")
    target = None if file.input_name is None else find_port(ports, file.input_name)
    value = _structure(file)
    if not isinstance(value, dict):
        yield target, Source(file, value)
        return
    found = {key: port for key in value if (port := find_port([target] if target else ports, key))}
    if found:
        if unused := [key for key in value if key not in found]:
            report(f"{file.path}: left out {unused}, which name no input")
        yield from ((port, Source(file, value[key])) for key, port in found.items())
    elif len(value) == 1:
        yield target, Source(file, *value.values())
    elif value and not target and list(value) == [f"arr_{n}" for n in range(len(value))]:
        yield from ((None, Source(file, array)) for array in value.values())
    elif value and all(isinstance(item, int | float | str) for item in value.values()):
        yield target, Source(file, value)  # One record of features.
    else:
        raise UsageError(f"it holds {list(value)}, and the inputs are {listed(ports)}")


def _structure(file: InputFile) -> Any:
    suffix = suffix_of(file.path)
    if suffix in NUMPY_SUFFIXES:
        return read_numpy(file.content)
    return read_json(file.content) if suffix in JSON_SUFFIXES else None
