"""A whole call on each runtime that can be timed: set the inputs, invoke, get the outputs.

As a script, it makes one call and prints its peak memory. It imports nothing of lucilite's at the
top, so that a peer's process does not pay for that.
"""

import importlib
import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
WholeCall = Callable[[], list[Array]]


def whole_call(interpreter: Any, inputs: Sequence[Array]) -> WholeCall:
    """For our interpreter or for LiteRT's, which have the same methods."""
    indexed_inputs = []
    for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape)
        indexed_inputs.append((detail["index"], array))
    interpreter.allocate_tensors()
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def call() -> list[Array]:
        for index, array in indexed_inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return list(map(interpreter.get_tensor, outputs))

    return call


def peer_call(peer: str, path: str, inputs: Sequence[Array], threads: int) -> WholeCall:
    """A peer can abort, so call this only in a child process."""
    if peer == "openvino":
        return _openvino_call(path, inputs, threads)
    # Under `lucilite exec`, these finders would make lucilite its own peer.
    sys.meta_path[:] = [x for x in sys.meta_path if not x.__module__.startswith("lucilite.")]
    litert = importlib.import_module("ai_edge_litert.interpreter")
    return whole_call(litert.Interpreter(model_path=path, num_threads=threads), inputs)


def _openvino_call(path: str, inputs: Sequence[Array], threads: int) -> WholeCall:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Blocks its import.
    core = importlib.import_module("openvino").Core()
    model = core.read_model(path)
    model.reshape({index: list(array.shape) for index, array in enumerate(inputs)})
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # By default, some processors get bfloat16.
        "ENABLE_CPU_PINNING": False,  # It would pin the thread that the others run on too.
    }
    request, listed = core.compile_model(model, "CPU", settings).create_infer_request(), [*inputs]
    return lambda: list(request.infer(listed).values())


def serve() -> None:
    runtime, model, inputs, threads, settings = pickle.load(sys.stdin.buffer)
    if runtime == "lucilite":
        from lucilite import Interpreter

        whole_call(Interpreter(model, num_threads=threads, **settings), inputs)()
    else:
        peer_call(runtime, model, inputs, threads)()
    if sys.platform == "linux":  # getrusage would count the memory of the parent process too.
        with open("/proc/self/status") as status:
            print("".join(line for line in status if line.startswith("VmHWM")))


if __name__ == "__main__":
    serve()
