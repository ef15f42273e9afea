"""Do a dataset's tasks on a Dask cluster. Its workers need lucilite, but none of the files."""

import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker

from lucilite.interpreter.datasets.tasks import Outcome, Task, Worker
from lucilite.interpreter.inputs.base import Report
from lucilite.models.errors import LuciliteError


class _Resident(WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands a plugin once to each worker, those that join later included."""

    def __init__(self, worker: Worker) -> None:
        self._pickled = pickle.dumps(worker)
        self._idle: list[Worker] = []  # A copy for each thread, as a model may have state.

    def run(self, batch: Sequence[Task]) -> list[Outcome]:
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = pickle.loads(self._pickled)
        try:
            return worker.run(batch)
        finally:
            self._idle.append(worker)


class Cluster:
    def __init__(self, worker: Worker, address: str, report: Report) -> None:
        self._address, self._plugin = address, f"lucilite-{uuid.uuid4().hex}"
        with self._explaining_failures():
            self._client = Client(address, set_as_default=False)
        try:
            with self._explaining_failures():
                self._client.register_plugin(_Resident(worker), name=self._plugin)
                if not self._client.nthreads():
                    report(f"waiting for a worker to join {address}")
        except BaseException:
            self.close()
            raise

    def capacity(self) -> int:
        with self._explaining_failures():
            return 2 * max(int(sum(self._client.nthreads().values())), 1)

    def submit(self, batch: Sequence[Task]) -> Callable[[], list[Outcome]]:
        with self._explaining_failures():
            # As bytes, which Dask passes on as they are; it would search and rebuild a list.
            future = self._client.submit(_run, self._plugin, pickle.dumps(batch), pure=False)
        return lambda: self._outcomes(future, batch)

    def close(self) -> None:
        with suppress(Exception):  # The scheduler may be gone, and the plugin with it.
            self._client.unregister_worker_plugin(self._plugin)
        self._client.close()

    def _outcomes(self, future: Future, batch: Sequence[Task]) -> list[Outcome]:
        """Dask repeats a dead worker's batch by itself, and gives up on one that kills several."""
        with self._explaining_failures():
            try:
                return list(future.result())
            except KilledWorker:
                return [Outcome(problem=f"{task.name}: its workers kept dying") for task in batch]

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Whatever a remote process raised.
            reason = str(error) or type(error).__name__
            raise LuciliteError(f"the Dask cluster at {self._address} failed: {reason}") from None


def _run(plugin: str, batch: bytes) -> list[Outcome]:
    resident: _Resident = get_worker().plugins[plugin]
    return resident.run(pickle.loads(batch))
