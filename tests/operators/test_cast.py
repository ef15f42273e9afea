import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Constant, Fed, Output, one_operator, random_values
from tests.support.elementwise import SPECIAL, check_plain

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
TYPES = [*INTEGERS, "bool", "float16", "bfloat16", "float32", "float64", "complex64"]


@pytest.mark.parametrize("source", TYPES)
def test_every_pair_of_types(rng, source):
    x = random_values(rng, (37,), source)
    x[0] = 0
    for target in TYPES:
        check_plain("CAST", x, output=target)


@pytest.mark.parametrize("target", [*INTEGERS, "int4", "uint4", "int2", "bool", "bfloat16"])
def test_floats_beyond_the_type(target):
    edges = [127.9, -128.9, 255.5, 65535.5, 2**31, -(2**31), 2**32, 2**63, -1e30, 1.7]
    check_plain("CAST", np.float32([*SPECIAL, *edges]), output=target)


@pytest.mark.parametrize("source", ["int4", "uint4", "int2"])
def test_narrow_constants(rng, source):
    x = Constant(random_values(rng, (3, 7), source), dtype=source)
    one_operator("CAST", x, outputs=Output("float32")).check(tolerance=0)


def test_float8_rounds_to_even():
    case = one_operator("CAST", Fed(np.float32([1.125, 1.375, -3])), outputs=Output("float8_e5m2"))
    assert case.run()[0].astype(np.float32).tolist() == [1, 1.5, -3]


def test_quantization_is_ignored():
    one_operator("CAST", Fed(np.int8([-3, 9]), (0.5, 4)), outputs=Output("float32")).check()


@pytest.mark.parametrize(
    ("source", "shape", "target"),
    [
        ("float32", (3, 5), "int32"),
        ("uint32", (3, 5), "uint8"),
        ("int64", (), "int16"),
        ("int8", (5, 4), "uint32"),
        ("int32", (2,), "int64"),
        ("complex64", (3,), "float32"),
    ],
)
def test_bitcast(rng, source, shape, target):
    check_plain("BITCAST", random_values(rng, shape, source), output=target)


def test_bitcast_needs_the_right_number_of_pieces():
    with pytest.raises(OperatorError, match="must have size 4 to make one int32"):
        one_operator("BITCAST", Fed(np.int8([1, 2, 3])), outputs=Output("int32")).run()


def test_a_cast_to_strings_is_refused():
    with pytest.raises(OperatorError, match=r"output .* is string; accepted"):
        one_operator("CAST", Fed(np.int8([1])), outputs=Output("string")).run()
