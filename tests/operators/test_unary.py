import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Fed, Output, one_operator, random_output, random_values
from tests.support.elementwise import SPECIAL, check_plain, every_value, every_value_case, pairs

OF_FLOATS = "ABS NEG SIGN SQUARE SQRT RSQRT EXP LOG SIN COS FLOOR CEIL ROUND"
TYPES = {
    OF_FLOATS: "float32",
    "NEG SIN COS FLOOR ROUND": "float16",
    "NEG FLOOR ROUND": "bfloat16",
    "ABS": "int16 int32",
    "NEG": "int8 int16 int32 int64",
    "SIGN": "float64 int32",
    "LOGICAL_NOT": "bool",
}


def root_case(rng, name, dtype, zero_point):
    """Every value that is not negative."""
    values, scale = every_value(dtype), 1e-3 if dtype == "int16" else 0.05
    x = Fed(values[values >= zero_point], (scale * rng.uniform(0.5, 2), zero_point))
    return one_operator(name, x, outputs=random_output(rng, dtype, scale / 4))


@pytest.mark.parametrize(("name", "dtype"), pairs(TYPES))
def test_every_type(rng, name, dtype):
    check_plain(name, random_values(rng, (3, 67), dtype))


@pytest.mark.parametrize("name", OF_FLOATS.split())
def test_ties_infinities_and_nan(name):
    check_plain(name, np.float32([*SPECIAL, -0.0, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.49999997]))


@pytest.mark.parametrize("name", ["REAL", "IMAG", "COMPLEX_ABS"])
@pytest.mark.parametrize(("dtype", "real"), [("complex64", "float32"), ("complex128", "float64")])
def test_complex(rng, name, dtype, real):
    check_plain(name, random_values(rng, (3, 5), dtype), output=real)


@pytest.mark.parametrize(("name", "dtype"), pairs({"ABS EXP LOG NEG": "int8 int16"}))
@pytest.mark.parametrize("seed", range(2))
def test_every_quantized_value(rng, name, dtype, seed):
    every_value_case(rng, name, dtype).check()


@pytest.mark.parametrize("name", ["SQRT", "RSQRT"])
@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", -128), ("int8", -9), ("int16", 0)])
def test_quantized_roots(rng, name, dtype, zero_point):
    root_case(rng, name, dtype, zero_point).check()


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_micro(rng, dtype):
    every_value_case(rng, "ABS", dtype).check_micro()
    root_case(rng, "RSQRT", dtype, 0).check_micro()


@pytest.mark.parametrize("name", ["SQRT", "RSQRT"])
def test_a_negative_quantized_value_has_no_root(name, backend):
    case = one_operator(name, Fed(np.int8([5, 2]), (0.5, 3)), outputs=Output("int8", (0.1, 0)))
    with pytest.raises(OperatorError, match="holds a negative value"):
        case.run(backend)


def test_exp_of_bytes_needs_quantization():
    with pytest.raises(OperatorError, match="needs one scale and zero point; it has none"):
        one_operator("EXP", Fed(np.int8([1]))).run()
