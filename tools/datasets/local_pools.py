"""Run a dataset's tasks on this machine."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from lucilite.tools.datasets.tasks import DatasetTask, ItemResult, Worker, WorkerPool
from lucilite.tools.datasets.worker_processes import WorkerProcesses, setup_for

_MAX_JOBS_ON_WINDOWS = 61  # The limit of Python's own process pool there.


def local_pool(worker: Worker, jobs: int, kernels_file: str | None = None) -> WorkerPool:
    """With a timeout, even one job runs in a child, since only a kill can stop native code."""
    if jobs == 1 and worker.job.entry.limits.timeout is None:
        return InProcessPool(worker)
    if sys.platform == "win32":
        jobs = min(jobs, _MAX_JOBS_ON_WINDOWS)
    return ProcessPool(worker, jobs, kernels_file)


class InProcessPool:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def capacity(self) -> int:
        return 1

    def submit(self, batch: Sequence[DatasetTask]) -> Callable[[], list[ItemResult]]:
        return lambda: self._worker.run(batch)

    def close(self) -> None:
        pass


class ProcessPool:
    """Threads would not help: small items spend most of their time in Python, holding the GIL."""

    def __init__(self, worker: Worker, count: int, kernels_file: str | None = None) -> None:
        self._count = count
        self._processes = WorkerProcesses(setup_for(worker, kernels_file))
        self._threads = ThreadPoolExecutor(count)  # Each waits for one process.

    def capacity(self) -> int:
        return 2 * self._count

    def submit(self, batch: Sequence[DatasetTask]) -> Callable[[], list[ItemResult]]:
        return self._threads.submit(self._processes.run, batch).result

    def close(self) -> None:
        self._processes.close()
        self._threads.shutdown(cancel_futures=True)
