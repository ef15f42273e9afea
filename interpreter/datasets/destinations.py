"""Where a dataset's results go: to standard output, into one file, or into a folder."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from lucilite.interpreter.cli.terminal import printable, show
from lucilite.interpreter.datasets.listing import Item
from lucilite.interpreter.datasets.tasks import Encoder
from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import Report, suffix_of
from lucilite.interpreter.outputs import formats
from lucilite.interpreter.outputs.documents import csv_of_item, json_line
from lucilite.interpreter.outputs.result import OutputOptions, Result
from lucilite.interpreter.outputs.summary import one_line
from lucilite.interpreter.outputs.targets import check_target, refuse_overwrite
from lucilite.models.files import remove_partial_files, replacing, write_atomically

TABLE_SUFFIXES = (".csv", ".jsonl", ".json")

Records = Callable[[], Iterator[bytes]]  # Gives what the journal holds, in the items' order.


class Destination(ABC):
    encode: Encoder
    path: Path | None = None
    journal_path: Path | None = None

    def is_ours(self, path: str) -> bool:
        """Whether this holds an earlier run's results, and so is no part of the dataset."""
        if not (self.path and self.journal_path and path.endswith(self.path.name)):
            return False
        return self.journal_path.exists() and Path(path).resolve() == self.path

    def prepare(self, inputs: Iterable[str]) -> None:  # noqa: B027
        """Refuse to go on if an input is in the way."""

    def has(self, item: Item) -> bool:
        """Whether the result is still there, of an item that the journal knows."""
        return True

    @abstractmethod
    def put(self, item: Item, content: bytes) -> bytes:
        """Take an item's result, and give what the journal must keep of it."""

    def finish(self, records: Records) -> None:  # noqa: B027
        pass


class Lines(Destination):
    def __init__(self) -> None:
        self.encode = _as_line

    def put(self, item: Item, content: bytes) -> bytes:
        show(content.decode())
        return b""


class PrintedJson(Destination):
    """One JSON list, printed as it grows."""

    def __init__(self) -> None:
        self.encode = _as_json
        self._separator = "["

    def put(self, item: Item, content: bytes) -> bytes:
        sys.stdout.write(f"{self._separator}\n{content.decode().rstrip()}")
        self._separator = ","
        return b""

    def finish(self, records: Records) -> None:
        print("[]" if self._separator == "[" else "\n]")


class Table(Destination):
    """One file for all items. It is put together from the journal, and appears only when whole."""

    path: Path

    def __init__(self, target: str, shared: Sequence[str]) -> None:
        check_target(target, shared, TABLE_SUFFIXES)
        self.path, self._suffix = Path(target).resolve(), suffix_of(target)
        self.journal_path = self.path.with_name(f".{self.path.name}.journal")
        self.encode = _as_csv if self._suffix == ".csv" else _as_json

    def prepare(self, inputs: Iterable[str]) -> None:
        refuse_overwrite(self.path, inputs)

    def put(self, item: Item, content: bytes) -> bytes:
        return content

    def finish(self, records: Records) -> None:
        if next(records(), None) is None:  # Nothing ran, so an older file is worth more.
            return
        join = {".csv": _joined_csv, ".json": _joined_json}.get(self._suffix)
        with replacing(self.path) as file:
            file.writelines(join(records) if join else records())


class Folder(Destination):
    """A file for each item, at the place that it has in the dataset."""

    path: Path

    def __init__(
        self, target: str, suffix: str, options: OutputOptions, shared: Sequence[str]
    ) -> None:
        self.path, self._suffix, self._shared = Path(target).resolve(), suffix, shared
        self.journal_path = self.path / ".journal"
        self.encode = partial(_as_file, suffix, options)

    def prepare(self, inputs: Iterable[str]) -> None:
        for path in inputs:
            if Path(path).resolve().is_relative_to(self.path):
                raise UsageError(f"cannot write into {self.path}: it holds inputs, such as {path}")
        self.path.mkdir(parents=True, exist_ok=True)

    def has(self, item: Item) -> bool:
        return os.path.exists(self._file_for(item))

    def put(self, item: Item, content: bytes) -> bytes:
        target = self._file_for(item)
        refuse_overwrite(target, [*self._shared, *(path for _, path in item.words)])
        os.makedirs(os.path.dirname(target), exist_ok=True)
        write_atomically(target, content)
        return b""

    def finish(self, records: Records) -> None:
        remove_partial_files(self.path)

    def _file_for(self, item: Item) -> str:
        return os.path.join(self.path, item.stem + self._suffix)


def _as_line(result: Result, name: str, report: Report) -> bytes:
    return printable(f"{name}: {one_line(result)}").encode()


def _as_json(result: Result, name: str, report: Report) -> bytes:
    return json_line(result, file=name)


def _as_csv(result: Result, name: str, report: Report) -> bytes:
    return csv_of_item(result, name)


def _as_file(
    suffix: str, options: OutputOptions, result: Result, name: str, report: Report
) -> bytes:
    return formats.encode(result, suffix, options, report)


def _joined_csv(records: Records) -> Iterator[bytes]:
    """Each record begins with a header, and the widest serves them all."""
    yield max((record.partition(b"\n")[0] for record in records()), key=len) + b"\n"
    yield from (record.partition(b"\n")[2] for record in records())


def _joined_json(records: Records) -> Iterator[bytes]:
    for position, record in enumerate(records()):
        yield (b",\n" if position else b"[\n") + record.rstrip()
    yield b"\n]\n"
