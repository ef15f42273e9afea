"""LiteRT, in a child process because it can abort. Run as a script, this file is that child."""

import atexit
import os
import pickle
import subprocess
import sys
import warnings

REFERENCE = "BUILTIN_REF"
OPTIMIZED = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
MICRO = "MICRO"  # Not LiteRT, but TFLite Micro.


class OracleError(Exception):
    """LiteRT refused the model, or died on it."""


class Oracle:
    def __init__(self):
        self._child = None
        atexit.register(self.close)

    def run(self, content, inputs, resolver=REFERENCE):
        """The outputs of one call. Inputs are resized to the arrays."""
        return self.run_calls(content, [inputs], resolver)[0]

    def run_calls(self, content, calls, resolver=REFERENCE, tensors=None):
        """The outputs, or else the given tensors, after each of several calls in a row."""
        if self._child is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._child = subprocess.Popen([sys.executable, "-P", __file__], **pipes)
        try:
            pickle.dump((content, calls, resolver, tensors), self._child.stdin)
            self._child.stdin.flush()
            answer = pickle.load(self._child.stdout)
        except (EOFError, OSError):
            self.close()
            raise OracleError("LiteRT died") from None
        if isinstance(answer, str):
            raise OracleError(answer)
        return answer

    def close(self):
        if self._child is not None:
            self._child.kill()
            self._child.communicate()
            self._child = None


def _answer(content, calls, resolver, tensors):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType[resolver],
        experimental_preserve_all_tensors=tensors is not None,
    )
    details = interpreter.get_input_details()
    for detail, array in zip(details, calls[0], strict=True):
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    wanted = tensors or [detail["index"] for detail in interpreter.get_output_details()]
    results = []
    for inputs in calls:
        for detail, array in zip(details, inputs, strict=True):
            if array.size:
                interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
        results.append([_read(interpreter, index) for index in wanted])
    return results


def _answer_from_micro(content, calls):
    from ai_edge_litert.schema_py_generated import Model
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    interpreter = Interpreter.from_bytes(content, arena_size=2**26)
    count = Model.GetRootAs(content).Subgraphs(0).OutputsLength()
    results = []
    for inputs in calls:
        for position, array in enumerate(inputs):
            interpreter.set_input(array, position)
        interpreter.invoke()
        results.append([interpreter.get_output(position) for position in range(count)])
    return results


def _read(interpreter, index):
    import numpy as np

    detail = interpreter._get_tensor_details(index, 0)
    if 0 in detail["shape"]:  # LiteRT cannot read an empty tensor.
        return np.empty(detail["shape"], detail["dtype"])
    return np.asarray(interpreter.get_tensor(index))


def _serve():
    answers = os.fdopen(os.dup(1), "wb")
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    warnings.simplefilter("ignore")
    while True:
        request = pickle.load(sys.stdin.buffer)
        try:
            answer = _answer_from_micro(*request[:2]) if MICRO in request else _answer(*request)
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        pickle.dump(answer, answers)
        answers.flush()


litert = Oracle()

if __name__ == "__main__":
    _serve()
