"""The oracle's child process: a script that reads pickled requests and writes the answers.

It imports nothing of lucilite, so that the two sides of a comparison share no code.
"""

import os
import pickle
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]

_RESOLVERS = {
    "litert": "BUILTIN_REF",
    "litert-optimized": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "xnnpack": "AUTO",
}
_MICRO_ARENA_BYTES = 2**29  # Only the pages that a model touches are ever committed.


# By runtime and operator, the interpreter of each stream, and how many calls it has had.
_streams: dict[tuple[str, int | None], tuple[Any, int]] = {}


def _answer(
    runtime: str,
    content: bytes,
    calls: Sequence[Arrays],
    tensors: Sequence[int] | None,
    stream: tuple[int | None, int] | None,
) -> list[Arrays]:
    operator, earlier_calls = stream or (None, 0)
    if stream == (None, 0):
        _streams.clear()
    if earlier_calls:
        side, calls_made = _streams.pop((runtime, operator), (None, 0))
        if calls_made != earlier_calls:
            raise RuntimeError("the state of the earlier calls was lost in another failure")
    else:
        side = (_Micro if runtime == "micro" else _LiteRT)(runtime, content, tensors is not None)
    results = [side.call(inputs, tensors) for inputs in calls]
    if stream:
        _streams[runtime, operator] = side, earlier_calls + len(calls)
    return results


class _LiteRT:
    def __init__(self, runtime: str, content: bytes, keeps_tensors: bool) -> None:
        import ml_dtypes  # noqa: F401  LiteRT gives bfloat16 only once NumPy knows the type.
        from ai_edge_litert.interpreter import InterpreterWithCustomOps, OpResolverType
        from ai_edge_litert.pywrap_genai_ops import GenAIOpsRegisterer

        self._is_allocated = False
        self._interpreter = InterpreterWithCustomOps(
            [GenAIOpsRegisterer],  # Attention and the key-value caches, which no resolver includes.
            model_content=content,
            experimental_op_resolver_type=OpResolverType[_RESOLVERS[runtime]],
            experimental_preserve_all_tensors=keeps_tensors,
        )

    def call(self, inputs: Arrays, tensors: Sequence[int] | None) -> Arrays:
        interpreter = self._interpreter
        pairs = list(zip(interpreter.get_input_details(), inputs, strict=True))
        resized = [(each, array) for each, array in pairs if tuple(each["shape"]) != array.shape]
        for detail, array in resized:
            interpreter.resize_tensor_input(detail["index"], array.shape)
        if resized or not self._is_allocated:
            interpreter.allocate_tensors()
            self._is_allocated = True
        for detail, array in pairs:
            if array.size:
                # For a scalar string in an object array, LiteRT would copy the pointer.
                is_lone_string = array.dtype.hasobject and not array.ndim
                value = np.array(array.item()) if is_lone_string else array
                interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        if tensors is None:
            tensors = [detail["index"] for detail in interpreter.get_output_details()]
        return [_read(interpreter, index) for index in tensors]


def _read(interpreter: Any, index: int) -> Any:
    detail = interpreter._get_tensor_details(index, 0)
    if 0 in detail["shape"]:  # LiteRT cannot read an empty tensor.
        return np.empty(detail["shape"], detail["dtype"])
    try:
        return np.asarray(interpreter.get_tensor(index))
    except ValueError:
        if any(index == each["index"] for each in interpreter.get_output_details()):
            raise
        return None


class _Micro:
    def __init__(self, _: str, content: bytes, keeps_tensors: bool) -> None:
        from tflite_micro.python.tflite_micro.runtime import Interpreter, InterpreterConfig
        from tflite_micro.tensorflow.lite.micro.python.schema_py_generated import Model

        config = InterpreterConfig[
            "kPreserveAllTensors" if keeps_tensors else "kAllocationRecording"
        ]
        self._interpreter = Interpreter.from_bytes(content, [], _MICRO_ARENA_BYTES, config)
        self._outputs = range(Model.GetRootAs(content).Subgraphs(0).OutputsLength())

    def call(self, inputs: Arrays, tensors: Sequence[int] | None) -> Arrays:
        interpreter = self._interpreter
        for position, array in enumerate(inputs):
            interpreter.set_input(array, position)
        interpreter.invoke()
        if tensors is None:
            return [interpreter.get_output(position) for position in self._outputs]
        return [np.array(interpreter.GetTensor(i, 0)["tensor_data"]) for i in tensors]


def serve() -> None:
    # Under `lucilite exec`, these finders would make lucilite its own oracle.
    sys.meta_path[:] = [x for x in sys.meta_path if not x.__module__.startswith("lucilite.")]
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the runtimes print must not reach the answers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C, and stops us.
    warnings.simplefilter("ignore")
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        answer: list[Arrays] | str
        try:
            answer = _answer(*request)
        except Exception as error:
            answer = " ".join(str(error).split()) or type(error).__name__
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        del request, answer  # They may hold every tensor of a large model.


if __name__ == "__main__":
    serve()
