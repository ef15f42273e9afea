"""What the tests of operators that only move elements have in common."""

import numpy as np
import pytest

from lucilite import Interpreter, OperatorError, run_op
from tests.support.cases import Fed, random_input

# The types that nearly all of LiteRT's moving kernels take.
COMMON = ["float32", "int8", "uint8", "int16", "int32", "int64"]
HALVES = ["float16", "bfloat16"]
FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]


def random_data(rng, shape, dtype):
    """Like `random_input`, for strings too."""
    if dtype != "string":
        return random_input(rng, shape, dtype)
    words = [rng.bytes(length) + b"." for length in rng.integers(0, 5, shape).flat]
    return Fed(np.array(words, object).reshape(shape), dtype="string")


def alike(rng, x, shape):
    """Another input with the type and quantization of `x`."""
    return Fed(random_data(rng, shape, x.dtype).values, x.quantization, x.dtype)


def assert_refused(message, operator, /, *inputs, **options):
    with pytest.raises(OperatorError, match=message):
        run_op(operator, *inputs, **options)


def allocated_shape(case):
    """The first output's shape as it is known before anything runs."""
    interpreter = Interpreter(model_content=case.model)
    interpreter.allocate_tensors()
    return interpreter.get_output_details()[0]["shape"].tolist()
