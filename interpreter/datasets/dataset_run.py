"""Take a dataset's items through a pool to a destination, a few at a time and in order."""

import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tqdm import tqdm

from lucilite.interpreter.datasets.destinations import Destination
from lucilite.interpreter.datasets.journal import Journal
from lucilite.interpreter.datasets.listing import Item, Listing
from lucilite.interpreter.datasets.tasks import Outcome, Pool, Task
from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import Report

# Small files travel in batches, as each trip to a worker costs more than many of them take.
_BATCH_ITEMS = 16
_BATCH_BYTES = 2**20
_MOST_GUESSES = 50


@dataclass
class Tally:
    done: int = 0
    done_before: int = 0
    failed: int = 0


@dataclass(frozen=True)
class _Pending:
    item: Item
    stamp: str
    task: Task


class DatasetRun:
    def __init__(
        self, listing: Listing, destination: Destination, journal: Journal | None, report: Report
    ) -> None:
        self._listing, self._destination, self._journal = listing, destination, journal
        self._report = report
        self._tally = Tally()
        self._guesses: set[str] = set()

    def through(self, pool: Pool) -> Tally:
        # The bar shows on a terminal, unless the results are scrolling by there.
        is_hidden = not sys.stderr.isatty() or (self._journal is None and sys.stdout.isatty())
        with tqdm(total=len(self._listing), unit=" items", disable=is_hidden, leave=False) as bar:
            self._bar = bar
            for pending, outcome in _in_order(pool, self._batches(pool.capacity())):
                self._settle(pending, outcome)
                bar.update()
        self._destination.finish(self._records)
        return self._tally

    def _batches(self, capacity: int) -> Iterator[list[_Pending]]:
        most = 1 if capacity == 1 else min(len(self._listing) // (4 * capacity), _BATCH_ITEMS)
        batch, size = [], 0
        for pending in self._left():
            batch.append(pending)
            size += sum(len(file.content) for file in pending.task.files)
            if len(batch) >= most or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _left(self) -> Iterator[_Pending]:
        for item in self._listing:
            stamp = item.stamp()
            is_recorded = self._journal is not None and self._journal.stamp(item.name) == stamp
            if is_recorded and self._destination.has(item):
                self._tally.done_before += 1
                self._bar.update()
            else:
                yield _Pending(item, stamp, _task(item))

    def _settle(self, pending: _Pending, outcome: Outcome) -> None:
        item = pending.item
        for guess in outcome.guesses:
            self._say_once(guess, item)
        if outcome.problem:
            self._tally.failed += 1
            self._say(f"error: {outcome.problem}")
            if self._journal:
                self._journal.forget(item.name)
            return
        kept = self._destination.put(item, outcome.content)
        if self._journal:
            self._journal.record(item.name, pending.stamp, kept)
        self._tally.done += 1

    def _say_once(self, guess: str, item: Item) -> None:
        """Guesses that differ only in their file and their numbers are of one kind."""
        kind = guess
        for _, path in item.words:
            kind = kind.removeprefix(path)
        kind = re.sub(r"\d+", "", kind)
        if kind not in self._guesses and len(self._guesses) < _MOST_GUESSES:
            self._guesses.add(kind)
            self._say(guess)

    def _say(self, message: str) -> None:
        self._bar.clear()
        self._report(message)

    def _records(self) -> Iterator[bytes]:
        for item in self._listing:
            if self._journal and (content := self._journal.content(item.name)) is not None:
                yield content


def _task(item: Item) -> Task:
    try:
        return Task(item.name, item.read())
    except UsageError as error:
        return Task(item.name, (), str(error))


def _in_order(pool: Pool, batches: Iterable[list[_Pending]]) -> Iterator[tuple[_Pending, Outcome]]:
    under_way: deque[tuple[list[_Pending], Callable[[], list[Outcome]]]] = deque()

    def oldest() -> Iterator[tuple[_Pending, Outcome]]:
        batch, wait = under_way.popleft()
        return zip(batch, wait(), strict=True)

    for batch in batches:
        under_way.append((batch, pool.submit([pending.task for pending in batch])))
        while len(under_way) >= pool.capacity():
            yield from oldest()
    while under_way:
        yield from oldest()
