"""Time lucilite interleaved with its peers, in a child process because a peer can abort."""

import os
import pickle
import subprocess
import sys
import tempfile
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from lucilite.interpreter.api import Interpreter
from lucilite.models.element_type import Array
from lucilite.models.errors import LuciliteError
from lucilite.tools.bench.calls import peer_call, whole_call
from lucilite.tools.bench.runtimes import OURS
from lucilite.tools.bench.timing import Latency, time_interleaved
from lucilite.tools.child_processes import python_command
from lucilite.tools.oracle.client import DEFAULT_TIMEOUT

_CHILD = f"from {__name__} import serve; serve()"
_STARTING = "lucilite is starting "  # The child logs this before each runtime's name.


@dataclass(frozen=True)
class TimingJob:
    content: bytes
    inputs: Sequence[Array]
    peers: Sequence[str]
    thread_counts: Sequence[int]
    seconds: float  # For each thread count.
    settings: Mapping[str, Any] = field(default_factory=dict)  # For our interpreter.


@dataclass
class RuntimeTimings:
    latencies: dict[int, Latency] = field(default_factory=dict)  # By thread count.
    outputs: list[Array] = field(default_factory=list)  # Of its first call.
    error: str | None = None


def time_in_child(job: TimingJob) -> dict[str, RuntimeTimings]:
    """Timings by runtime. After an abort or a hang, retry without the peer that started last."""
    command, pipe = python_command(__name__, "-P", "-c", _CHILD), subprocess.PIPE
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        path = Path(folder, "model.tflite")
        path.write_bytes(job.content)
        request = pickle.dumps((replace(job, content=b""), str(path)))
        timeout = DEFAULT_TIMEOUT + job.seconds * len(job.thread_counts)
        try:
            child = subprocess.run(command, input=request, stdout=pipe, stderr=log, timeout=timeout)
        except subprocess.TimeoutExpired:
            how = "it hung"
        else:
            if child.returncode == 0:
                timings: dict[str, RuntimeTimings] = pickle.loads(child.stdout)
                return timings
            how = f"it aborted with status {child.returncode}"
        log.seek(0)
        last_started = log.read().decode(errors="replace").rpartition(_STARTING)[2]
    others = [peer for peer in job.peers if not last_started.startswith(peer)]
    if len(others) == len(job.peers):
        raise LuciliteError(f"the process that times the model failed: {how}")
    failed = {peer: RuntimeTimings(error=how) for peer in job.peers if peer not in others}
    return time_in_child(replace(job, peers=others)) | failed


def _run_here(job: TimingJob, path: str) -> dict[str, RuntimeTimings]:
    timings = {name: RuntimeTimings() for name in (OURS, *job.peers)}
    for threads in job.thread_counts:
        calls = {}
        for name, timing in timings.items():
            if timing.error:
                continue
            print(_STARTING + name, file=sys.stderr, flush=True)
            try:
                if name == OURS:
                    settings = {**job.settings, "cache_weights": False}  # The file is temporary.
                    ours = Interpreter(path, num_threads=threads, **settings)
                    call = whole_call(ours, job.inputs)
                else:
                    call = peer_call(name, path, job.inputs, threads)
                timing.outputs = [np.array(output) for output in call()]
                calls[name] = call
            except Exception as error:
                message = textwrap.shorten(str(error) or repr(error), 300)
                timings[name] = RuntimeTimings(error=message)
        for name, latency in time_interleaved(calls, job.seconds, threads).items():
            timings[name].latencies[threads] = latency
    return timings


def serve() -> None:
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # What the peers print must not reach the answer.
        warnings.simplefilter("ignore")
        pickle.dump(_run_here(*pickle.load(sys.stdin.buffer)), answer)
