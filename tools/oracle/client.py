"""LiteRT and TFLite Micro, in a child process because they can abort or hang."""

import contextlib
import importlib.util
import pickle
import queue
import signal
import subprocess
import tempfile
import textwrap
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Self

from lucilite.models.element_type import Array
from lucilite.models.errors import LuciliteError, install_hint
from lucilite.tools.child_processes import crash_cause, python_command

REFERENCE = "litert"
OPTIMIZED = "litert-optimized"
XNNPACK = "xnnpack"
MICRO = "micro"
RUNTIMES = {
    REFERENCE: "LiteRT's reference",
    OPTIMIZED: "LiteRT's optimized kernels",
    XNNPACK: "XNNPACK",
    MICRO: "TFLite Micro",
}
DEFAULT_TIMEOUT = 300.0

# Identifies a stream of calls that spans several requests: the submodel's operator (None for the
# whole model), and the number of calls so far. Starting a whole model ends all earlier streams.
Stream = tuple[int | None, int]

_CHILD = Path(__file__).with_name("child.py")
_WAIT_SLICE = 0.1
_MAX_MESSAGE_LENGTH = 300


class OracleError(LuciliteError):
    """The other runtime gave no result."""


class OracleRefusedError(OracleError):
    """It raised an error: it does not accept this model or these inputs."""


class OracleCrashedError(OracleError):
    """It aborted, or it hung and was stopped."""


class OracleHungError(OracleCrashedError):
    """It gave no answer in time."""


class OracleMissingError(OracleError):
    """It is not installed."""


def is_installed(runtime: str) -> bool:
    package = "tflite_micro" if runtime == MICRO else "ai_edge_litert"
    spec = importlib.util.find_spec(package)
    # The empty package that `lucilite exec` supplies for a missing LiteRT has no folder.
    return bool(spec and spec.submodule_search_locations)


def require_installed(runtime: str) -> None:
    if not is_installed(runtime):
        name, extra = ("TFLite Micro", "micro") if runtime == MICRO else ("LiteRT", "validate")
        raise OracleMissingError(f"this needs {name}, from {install_hint(extra)}")


class Oracle:
    """One child process serves all requests. It starts on first use, and again after a crash."""

    def __init__(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.timeout = timeout  # Seconds for one request.
        self._child: _OracleProcess | None = None

    def run(self, content: bytes, inputs: Sequence[Array], runtime: str = REFERENCE) -> list[Array]:
        """The outputs of one call. The model's inputs are resized to the arrays."""
        return self.run_calls(content, [inputs], runtime)[0]

    def run_calls(
        self,
        content: bytes,
        calls: Sequence[Sequence[Array]],
        runtime: str = REFERENCE,
        tensors: Sequence[int] | None = None,
        stream: Stream | None = None,
    ) -> list[list[Array]]:
        """The outputs, or else the given tensors, after each of several calls in a row.

        A tensor that the runtime never wrote comes as None. Never ask for a resource tensor:
        reading one can crash LiteRT.
        """
        if self._child is None or runtime not in self._child.used:
            require_installed(runtime)
        child = self._child = self._child or _OracleProcess()
        child.used.add(runtime)
        try:
            answer = child.ask((runtime, content, calls, tensors, stream), self.timeout)
        except BaseException as error:  # Also after an interrupt: a late answer would be misread.
            self.close()
            if isinstance(error, OracleCrashedError):
                raise error.prefixed(f"{RUNTIMES[runtime]} ") from None
            raise
        if isinstance(answer, str):
            logged = child.last_log_lines() if runtime == MICRO else ""  # Only its log says why.
            raise OracleRefusedError(f"{RUNTIMES[runtime]} refused: {_brief(logged or answer)}")
        results: list[list[Array]] = answer
        return results

    def close(self) -> None:
        if self._child is not None:
            self._child.stop()
            self._child = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _brief(message: str) -> str:
    """Shorten a message. LiteRT repeats the same text for each faulty tensor."""
    return textwrap.shorten(message, _MAX_MESSAGE_LENGTH, placeholder=" [...]").rstrip(". ;")


class _OracleProcess:
    def __init__(self) -> None:
        self.used: set[str] = set()
        pipe, command = subprocess.PIPE, python_command(f"{__package__}.child", "-P", str(_CHILD))
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log)
        self.stop = weakref.finalize(self, _stop, self._process, self._log)

    def ask(self, request: object, timeout: float) -> Any:
        self._log.truncate(0)
        answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._exchange, args=(request, answers), daemon=True).start()
        # Counting short waits leaves out the time that the machine or this job was suspended.
        for _ in range(max(1, round(timeout / _WAIT_SLICE))):
            with contextlib.suppress(queue.Empty):
                answer = answers.get(timeout=_WAIT_SLICE)
                if answer is None:
                    raise OracleCrashedError(self._how_it_ended())
                return answer
        raise OracleHungError(f"hung: it gave no answer in {timeout:g} seconds")

    def last_log_lines(self) -> str:
        self._log.seek(0)
        lines = map(str.strip, self._log.read().decode(errors="replace").splitlines())
        return "; ".join([line for line in lines if line and not line.startswith("INFO")][-3:])

    def _exchange(self, request: object, answers: "queue.SimpleQueue[Any]") -> None:
        assert self._process.stdin
        assert self._process.stdout
        try:
            pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            answers.put(pickle.load(self._process.stdout))
        except Exception:
            answers.put(None)

    def _how_it_ended(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        status, logged = self._process.returncode or 0, self.last_log_lines()
        cause = signal.Signals(-status).name if status < 0 else crash_cause(status)
        return f"aborted ({cause or f'exit status {status}'})" + (f": {logged}" if logged else "")


def _stop(process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    process.kill()
    process.wait()
    for stream in filter(None, (process.stdin, process.stdout, log)):
        with contextlib.suppress(OSError):
            stream.close()
