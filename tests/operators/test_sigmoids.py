import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Fed, Output, one_operator, random_quantization, random_values
from tests.support.elementwise import check_plain, every_value

OUTPUTS = {
    "TANH": {"int8": (2**-7, 0), "uint8": (2**-7, 128), "int16": (2**-15, 0)},
    "LOGISTIC": {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0)},
}
pytestmark = pytest.mark.parametrize("name", OUTPUTS)


def sigmoid_case(name, dtype, quantization):
    x = Fed(every_value(dtype), quantization)
    return one_operator(name, x, outputs=Output(dtype, OUTPUTS[name][dtype]))


@pytest.mark.parametrize("spread", [1e-6, 1, 30])
def test_floats(rng, name, spread):
    check_plain(name, rng.normal(0, spread, 1001).astype(np.float32))


def test_floats_at_the_extremes(name):
    check_plain(name, np.float32([np.inf, -np.inf, np.nan, 0, 1e30, -100, 1e-30]))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_halves(rng, name, dtype):
    check_plain(name, random_values(rng, (301,), dtype))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("scale", [0.005, 0.03, 0.2])
def test_every_byte(rng, name, dtype, scale):
    sigmoid_case(name, dtype, random_quantization(rng, dtype, scale)).check()


@pytest.mark.parametrize("scale", [2**-12, 2**-11, 2**-10, 1e-6, 3e-4, 0.01])
def test_every_int16(name, scale):
    sigmoid_case(name, "int16", (scale, 0)).check()


@pytest.mark.parametrize(
    ("dtype", "scale"), [("int8", 0.004), ("int8", 0.05), ("int8", 0.6), ("int16", 2e-4)]
)
def test_micro(rng, name, dtype, scale):
    sigmoid_case(name, dtype, random_quantization(rng, dtype, scale)).check_micro()


def test_another_int16_output_scale_is_refused(name):
    case = one_operator(name, Fed(np.int16([1]), (0.001, 0)))
    with pytest.raises(OperatorError, match="it must be 1/32768"):
        case.run()


def test_a_coarse_int16_scale_wraps_as_in_litert(name):
    x = Fed(np.arange(-(2**15), 2**15).astype(np.int16), (16.93, 0))
    one_operator(name, x, outputs=Output(np.int16, (2**-15, 0))).check()
