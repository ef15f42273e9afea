"""Give LiteRT thousands of doubtful models, many of which corrupt its memory or make it abort.

The oracle's child process takes too long to restart for that. This one forks a worker instead.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress

from lucilite.tools.oracle.child import _LiteRT

CRASHED = "it crashed"

_REQUESTS_PER_WORKER = 200  # Limits the harm that a model can do to the answers after it.
_SECONDS_PER_REQUEST = 20


def ask_litert(requests):
    """For each runtime, model content and inputs: the outputs, or a message if there are none."""
    command = [sys.executable, "-P", __file__]
    child = subprocess.run(command, input=pickle.dumps(requests), capture_output=True, check=True)
    return pickle.loads(child.stdout)


def _serve():
    import resource

    import ml_dtypes  # noqa: F401  Imported once, for all the workers.
    from ai_edge_litert import interpreter  # noqa: F401

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    requests, answers, output = pickle.load(sys.stdin.buffer), [], os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What LiteRT prints must not reach the answers.
    while batch := requests[len(answers) :][:_REQUESTS_PER_WORKER]:
        answered = _in_worker(batch)
        # An earlier model may have caused a crash, so only a worker's first request is blamed.
        answers += answered or [CRASHED]
    with output:
        pickle.dump(answers, output)


def _in_worker(requests):
    """The answers that a new worker gives before it ends."""
    reading, writing = os.pipe()
    if not (worker := os.fork()):
        for request in requests:
            signal.alarm(_SECONDS_PER_REQUEST)
            with open(writing, "wb", closefd=False) as pipe:
                pickle.dump(_answer(*request), pipe)
        os._exit(0)
    os.close(writing)
    answers = []
    with open(reading, "rb") as pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            answers.append(pickle.load(pipe))
    os.waitpid(worker, 0)
    return answers


def _answer(runtime, content, inputs):
    try:
        return _LiteRT(runtime, content, keeps_tensors=False).call(inputs, None)
    except Exception as error:
        return str(error)


if __name__ == "__main__":
    _serve()
