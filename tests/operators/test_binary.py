import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Fed, one_operator, random_input, random_values
from tests.support.elementwise import SHAPES, SPECIAL, check_plain, pairs, plain_case

INTEGERS = "int8 uint8 int16 uint16 int32 uint32"
STABLEHLO = "STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM"
TYPES = {
    "MINIMUM MAXIMUM": "float32 float16 bfloat16 int8 uint8 int16 int32 int64",
    "ATAN2": "float32 float16 bfloat16 float64",
    "LOGICAL_AND LOGICAL_OR": "bool",
    "BITWISE_XOR RIGHT_SHIFT": INTEGERS,
    STABLEHLO: f"float32 float16 float64 {INTEGERS} int64 uint64 bool",
    "STABLEHLO_AND": f"{INTEGERS} int64 uint64 bool",
}


@pytest.mark.parametrize(("name", "dtype"), pairs(TYPES))
def test_every_type(rng, name, dtype):
    check_plain(name, *(random_values(rng, (3, 19), dtype) for _ in range(2)))


@pytest.mark.parametrize("shapes", SHAPES[3:7], ids=str)
def test_broadcasting(rng, shapes):
    plain_case(rng, "MAXIMUM", "float32", shapes).check()
    plain_case(rng, "LOGICAL_OR", "bool", shapes).check()


def test_extremes_compare_stored_values(rng):
    a, b = (random_input(rng, (99,), "int8") for _ in range(2))
    one_operator("MAXIMUM", a, b).check()
    one_operator("MINIMUM", a, b).check_micro()


@pytest.mark.parametrize(
    "name", ["MINIMUM", "MAXIMUM", "POW", "ATAN2", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"]
)
def test_infinities_and_nan(name):
    check_plain(name, SPECIAL.repeat(SPECIAL.size), np.tile(SPECIAL, SPECIAL.size))


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
def test_shifts(rng, dtype):
    x = random_values(rng, (32,), dtype)
    check_plain("STABLEHLO_SHIFT_LEFT", x, np.arange(32, dtype=dtype))
    check_plain("RIGHT_SHIFT", x, np.arange(-2, 62, 2, dtype=dtype))


@pytest.mark.parametrize("exponent", [2, 3, 0.5, -1.5, 0, [[2]], [1, 2, 3]], ids=str)
def test_float_powers(rng, exponent):
    x = Fed(rng.uniform(-1, 4, (9, 3)).astype(np.float32))
    one_operator("POW", x, np.array(exponent, np.float32)).check()


def test_integer_powers():
    x = Fed(np.arange(-9, 10, dtype=np.int32)[:, None])
    one_operator("POW", x, Fed(np.arange(9, dtype=np.int32))).check()
    one_operator("POW", x, np.int32([3])).check()


def test_a_negative_integer_exponent_is_refused(backend):
    with pytest.raises(OperatorError, match="exponent is -1; it cannot be negative"):
        one_operator("POW", Fed(np.int32([2])), Fed(np.int32([-1]))).run(backend)
