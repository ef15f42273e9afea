"""Read the columns of a dataset's tables, and the keys of its JSON records, in one order."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import islice
from textwrap import shorten

from lucilite.interpreter.errors import UsageError
from lucilite.models.errors import LuciliteError, shell_quoted
from lucilite.tools.datasets.listing import Listing
from lucilite.tools.errors import OptionNeededError
from lucilite.tools.inputs.base import InputFile, StepLogger, suffix_of
from lucilite.tools.inputs.sources import JSON_SUFFIXES, TABLE_SUFFIXES, assign, naming
from lucilite.tools.inputs.values import column_names
from lucilite.tools.job import Job
from lucilite.tools.outputs.result import RunResult

_SAMPLED_ITEMS = 32

Order = dict[str, list[str]]  # The column names for each input, by the input's name.


def find_order(job: Job, listing: Listing) -> str | None:
    """The dataset's order of columns, as JSON.

    The most common set of columns among the first items wins, in the order first seen.
    """
    if job.input_options.columns:
        return None
    suffixes = (*JSON_SUFFIXES, *TABLE_SUFFIXES)
    items = (x for x in listing if any(suffix_of(path) in suffixes for _, path in x.named_paths))
    orders: list[Order] = []
    for item in islice(items, _SAMPLED_ITEMS):
        with suppress(LuciliteError):  # The error is reported later, when the item runs.
            orders += filter(None, [_order_of(job, item.read(job.entry.limits)[0])])
    counts = Counter(map(_unordered, orders))
    return json.dumps(max(orders, key=lambda x: counts[_unordered(x)])) if orders else None


class OrderedJob(Job):
    """A job that picks an item's columns by name when they are not in the dataset's order."""

    def __init__(self, job: Job, order: str | None) -> None:
        super().__init__(job.interpreter, job.entry, job.input_options, job.output_options)
        self._order: Order = json.loads(order or "{}")

    def run(
        self, files: Sequence[InputFile], report: StepLogger, *, wants_picture: bool = False
    ) -> RunResult:
        options = self.input_options
        own = {} if options.columns else _order_of(self, files)
        has_tables = any(file.suffix in TABLE_SUFFIXES for file in files)
        others = {x: names for x, names in own.items() if not self._agrees(x, names, has_tables)}
        if not others:
            return super().run(files, report, wants_picture=wants_picture)
        port, names = others.popitem()
        usual = _spelled_like(self._order.get(port, []), names)
        if len(own) > 1 or sorted(names) != sorted(usual):
            cause = f"its columns are {_listed(names)}, and the dataset's are {_listed(usual)}"
            if len(own) > 1 or not set(usual) <= set(names):
                raise UsageError(cause)
            raise OptionNeededError.of(cause, f"--columns {shell_quoted(','.join(usual or names))}")
        by_name = copy(self)
        by_name.input_options = replace(options, columns=tuple(usual))
        return by_name.run(files, report, wants_picture=wants_picture)

    def is_in_order(self, files: Sequence[InputFile]) -> bool:
        own = _order_of(self, files) if self._order else {}
        return all(names == self._order.get(port) for port, names in own.items())

    def _agrees(self, port: str, names: list[str], has_tables: bool) -> bool:
        """Tables may have different headings, as long as no shared heading changes its column."""
        usual = _spelled_like(self._order.get(port, []), names)
        moved = set(names) & set(usual) - {x for x, y in zip(names, usual, strict=False) if x == y}
        return names == usual or (has_tables and not moved)


def _order_of(job: Job, files: Sequence[InputFile]) -> Order:
    if not any(map(_may_name_columns, files)):
        return {}
    order, options = {}, job.input_options
    for port, source in assign(files, job.entry, options, lambda _: None).items():
        with naming(source.file):
            if names := column_names(source, port, options, job.entry.limits):
                order[port.name] = names
    return order


def _may_name_columns(file: InputFile) -> bool:
    suffix = file.suffix
    return suffix in TABLE_SUFFIXES or (suffix in JSON_SUFFIXES and b"{" in file.content)


def _spelled_like(names: list[str], others: list[str]) -> list[str]:
    """Respell `names` as in `others` where only case and spacing differ, unless names collide."""
    by_key = {_key(name): name for name in others}
    if len(by_key) < len(others) or len(set(map(_key, names))) < len(names):
        return names
    return [by_key.get(_key(name), name) for name in names]


def _key(name: str) -> str:
    return re.sub(r"[\s_]", "", name.casefold())


def _listed(names: Sequence[str]) -> str:
    return shorten(", ".join(names), 60) or "unnamed"


def _unordered(order: Order) -> frozenset[tuple[str, str]]:
    return frozenset((port, _key(name)) for port, names in order.items() for name in names)
