"""Do a dataset's tasks on this machine."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection

from lucilite.interpreter.datasets.tasks import Outcome, Task, Worker
from lucilite.models.errors import LuciliteError

_worker: Worker  # Set in each process of a pool.


class ThisProcess:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def capacity(self) -> int:
        return 1

    def submit(self, batch: Sequence[Task]) -> Callable[[], list[Outcome]]:
        return lambda: self._worker.run(batch)

    def close(self) -> None:
        pass


class Processes:
    """Not threads: for small items, most of the time goes to Python, decoding and formatting."""

    def __init__(self, worker: Worker, count: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._count = count
        self._far_end, self._lifeline = context.Pipe(duplex=False)
        start = (pickle.dumps(worker), self._far_end)
        self._executor = ProcessPoolExecutor(count, context, _start, start)

    def capacity(self) -> int:
        return 2 * self._count

    def submit(self, batch: Sequence[Task]) -> Callable[[], list[Outcome]]:
        with _explaining_deaths():
            future = self._executor.submit(_run, batch)
        return _explaining_deaths()(future.result)

    def close(self) -> None:
        self._lifeline.close()
        self._executor.shutdown()
        self._far_end.close()


@contextmanager
def _explaining_deaths() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor:
        raise LuciliteError("a worker process died, perhaps for lack of memory") from None


def _start(worker: bytes, lifeline: Connection) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and ends the pool.
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()
    _worker = pickle.loads(worker)


def _end_with(lifeline: Connection) -> None:
    """The pipe closes when the parent is done or is killed, so no worker is ever left behind."""
    lifeline.poll(None)
    os._exit(0)


def _run(batch: Sequence[Task]) -> list[Outcome]:
    return _worker.run(batch)
