"""Run tasks in child processes, so that an item that crashes or hangs affects no other item."""

import io
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, NoReturn, cast

from lucilite.kernels.deadline import watching_deadlines
from lucilite.models.errors import LimitError, LuciliteError
from lucilite.tools.child_processes import crash_cause, python_command
from lucilite.tools.datasets.tasks import DatasetTask, ItemResult, Worker, describe
from lucilite.tools.user_kernels import as_kernels

# `multiprocessing` cannot be used: it forbids children of daemon processes, such as Dask workers.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class WorkerProcesses:
    """Several threads may call `run` at once. Each gets a process, which later calls reuse."""

    def __init__(self, setup: bytes) -> None:
        self._setup = setup
        self._idle: list[_WorkerProcess] = []
        self._alive: set[_WorkerProcess] = set()
        self._lock = threading.Lock()
        self._is_closed = False

    def run(self, batch: Sequence[DatasetTask]) -> list[ItemResult]:
        outcomes: list[ItemResult] = []
        retried = None  # The position of an item whose process has died once.
        while len(outcomes) < len(batch):
            child = self._take_child()
            try:
                child.send(pickle.dumps(batch[len(outcomes) :]))
                while len(outcomes) < len(batch):
                    outcomes.append(child.receive())
            except LimitError as error:
                self._discard(child)
                outcomes.append(batch[len(outcomes)].failure(str(error)))
            except ChildProcessError as error:
                self._discard(child)
                if retried == len(outcomes):  # One death may have another cause, so two are needed.
                    outcomes.append(batch[len(outcomes)].failure(str(error)))
                else:
                    retried = len(outcomes)
            else:
                self._idle.append(child)
        return outcomes

    def close(self) -> None:
        """Kill every process. Any call of `run` that is in progress then raises an error."""
        with self._lock:
            self._is_closed = True
            for child in self._alive:
                child.kill()
            while self._idle:
                self._idle.pop().close()

    def _take_child(self) -> "_WorkerProcess":
        with self._lock:
            if self._is_closed:
                raise LuciliteError("the run has ended")
            if self._idle:
                return self._idle.pop()
            self._alive.add(child := _WorkerProcess())
        try:
            child.send(self._setup)
            child.receive()
        except (ChildProcessError, LuciliteError) as error:  # No item is to blame for this.
            self._discard(child)
            raise LuciliteError(f"cannot start a worker: {error}") from None
        return child

    def _discard(self, child: "_WorkerProcess") -> None:
        with self._lock:
            self._alive.remove(child)
        child.close()


def setup_for(worker: Worker, kernels_file: str | None = None) -> bytes:
    """The first message to a process. It names the user's kernels, which the process loads."""
    settings = worker.job.interpreter._runtime.settings
    names = {id(kernel): name for name, kernel in settings.kernels.items() if kernels_file}

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            return names.get(id(value))

    stream = io.BytesIO()
    pickle.dump(kernels_file, stream)
    Pickler(stream).dump(worker)
    return stream.getvalue()


class _WorkerProcess:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            python_command(__name__, "-c", _START, *map(str, sys.path)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C must reach only the parent, which kills the child.
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)

    def send(self, message: bytes) -> None:
        with suppress(OSError):  # The process has died, which `receive` reports.
            _write(self._requests, message)

    def receive(self) -> Any:
        try:
            reply = pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            how = f"of {cause}" if (cause := crash_cause(status)) else f"with status {status}"
            raise ChildProcessError(f"its process died {how}, perhaps for lack of memory") from None
        if isinstance(reply, LuciliteError):
            raise reply
        return reply

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self.kill()


def serve() -> NoReturn:
    """The main loop of a child. It replies once to the setup message, and once to each task."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Windows, it shares the parent's console.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Keep whatever a user's kernel prints out of the replies.
    # On Windows, loading a DLL can block for as long as a thread is reading standard input.
    messages = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(messages, requests), daemon=True).start()
    lock = threading.RLock()

    def reply(message: object) -> None:
        with lock:
            try:
                _write(replies, message)
            except OSError:  # The parent is gone.
                os._exit(0)

    def give_up(error: LuciliteError) -> NoReturn:
        with lock:
            reply(error)
            os._exit(1)

    setup = io.BytesIO(requests.get())
    kernels_file = pickle.load(setup)
    with watching_deadlines(give_up):
        try:
            worker = _load_worker(setup, kernels_file)
        except Exception as error:
            give_up(LuciliteError(describe(error)))
        reply(None)
        while True:
            for task in pickle.loads(requests.get()):
                reply(*worker.run([task]))


def _load_worker(setup: IO[bytes], kernels_file: str | None) -> Worker:
    kernels = as_kernels(kernels_file)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: Any) -> Any:
            return kernels[name]

    with setup:
        return cast(Worker, Unpickler(setup).load())


def _listen(stream: IO[bytes], requests: "queue.SimpleQueue[bytes]") -> None:
    """The pipe closes when the parent ends or is killed, so no process is ever left behind."""
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        os._exit(0)


def _write(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream)
    stream.flush()
