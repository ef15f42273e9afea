import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Fed, Output, one_operator
from tests.support.elementwise import SPECIAL, check_plain, every_value, pairs

ALL = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
TYPES = {
    ALL: "float32 int32 int64",
    "EQUAL NOT_EQUAL": "bool",
    "EQUAL LESS": "float16 int16",
    "LESS": "bfloat16",
}


def quantized_case(name, dtype, scales):
    """Every pair of 256 values that are spread over the type."""
    values = every_value(dtype)[:: 257 if dtype == "int16" else 1]
    zero_points = (0, 0) if dtype == "int16" else (3, 100)
    a, b = map(Fed, (values[:, None], values), zip(scales, zero_points, strict=True))
    return one_operator(name, a, b, outputs=Output("bool"))


@pytest.mark.parametrize(("name", "dtype"), pairs(TYPES))
def test_plain_numbers(rng, name, dtype):
    a, b = (rng.integers(-2, 3, shape).astype(dtype) for shape in [(4, 1, 11), (6, 11)])
    check_plain(name, a, b, output="bool")


@pytest.mark.parametrize("name", ALL.split())
def test_infinities_and_nan(name):
    check_plain(name, SPECIAL[:, None], SPECIAL, output="bool")


@pytest.mark.parametrize(("name", "dtype"), pairs({ALL: "int8 uint8 int16"}))
def test_quantized(rng, name, dtype):
    quantized_case(name, dtype, rng.uniform(0.001, 0.02, 2)).check()


@pytest.mark.parametrize("name", ["EQUAL", "GREATER"])
def test_micro(rng, name):
    quantized_case(name, "int8", rng.uniform(0.001, 0.02, 2)).check_micro()


def test_large_scales():
    case = quantized_case("LESS", "int8", (1, 2.5))
    a, b = (values.astype(int) for values in case.inputs)
    case.check([a - 3 < 2.5 * (b - 100)])


@pytest.mark.parametrize("name", ["EQUAL", "NOT_EQUAL"])
def test_strings(name):
    words = np.array([b"", b"a", b"ab", b"b"], object)
    one_operator(name, Fed(words[:, None]), Fed(words), outputs=Output("bool")).check()
    scalar = np.array(b"a", object)
    case = one_operator(name, Fed(scalar), Fed(scalar), outputs=Output("bool"))
    case.check([np.array(name == "EQUAL")])


def test_strings_have_no_order():
    with pytest.raises(OperatorError, match="is string; accepted: float32"):
        run_op("LESS", np.array([b"a"], object), np.array([b"b"], object))
