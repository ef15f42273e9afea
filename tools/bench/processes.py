"""Time whole processes that load a model and run it once, and find their peak memory."""

import os
import pickle
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from lucilite.tools.bench import calls
from lucilite.tools.bench.child_timing import TimingJob
from lucilite.tools.bench.runtimes import OURS
from lucilite.tools.child_processes import python_command
from lucilite.tools.oracle.client import DEFAULT_TIMEOUT


@dataclass(frozen=True)
class ProcessCost:
    seconds: float
    peak_bytes: int | None  # Resident memory. It is measured only on Linux.


@dataclass(frozen=True)
class ProcessStarts:
    """The fastest of a runtime's processes. A peer has no cache, and so no `cold`."""

    cold: ProcessCost | None
    warm: ProcessCost


def measure_starts(job: TimingJob, from_file: bool, rounds: int = 1) -> dict[str, ProcessStarts]:
    """A runtime whose process fails is left out. The user's own cache is not touched.

    Unless `from_file`, lucilite is given the model as bytes, and so does not cache its weights.
    """
    cold: list[ProcessCost | None] = []
    warm: dict[str, list[ProcessCost | None]] = {name: [] for name in (OURS, *job.peers)}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.tflite")
            if from_file or job.peers:
                path.write_bytes(job.content)
            ours = str(path) if from_file else job.content
            cold.append(_run(job, OURS, ours, folder))
            for name, costs in warm.items():
                costs.append(_run(job, name, ours if name == OURS else str(path), folder))
    fastest = {name: _fastest(costs) for name, costs in warm.items()}
    return {
        name: ProcessStarts(_fastest(cold) if name == OURS else None, cost)
        for name, cost in fastest.items()
        if cost and (name != OURS or all(cold))
    }


def _run(job: TimingJob, runtime: str, model: str | bytes, folder: str) -> ProcessCost | None:
    settings = job.settings if runtime == OURS else {}
    request = pickle.dumps((runtime, model, job.inputs, job.thread_counts[0], settings))
    command = python_command(calls.__name__, "-P", calls.__file__)
    environment = os.environ | {"LUCILITE_CACHE": os.path.join(folder, "cache")}
    started = time.perf_counter()
    try:
        output = subprocess.check_output(
            command,
            input=request,
            stderr=subprocess.DEVNULL,
            env=environment,
            timeout=DEFAULT_TIMEOUT,
        )
    except subprocess.SubprocessError:
        return None
    peak = re.search(rb"VmHWM:\s*(\d+) kB", output)
    return ProcessCost(time.perf_counter() - started, 1024 * int(peak[1]) if peak else None)


def _fastest(costs: list[ProcessCost | None]) -> ProcessCost | None:
    """Noise only ever adds time."""
    return min(filter(None, costs), key=lambda cost: cost.seconds, default=None)
