import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Constant, Fed, Output, one_operator, random_input, random_output
from tests.support.elementwise import every_value, every_value_case, pairs

CLAMPS = "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1"


def prelu_case(rng, dtype, alpha_shape):
    x = random_input(rng, (8, 25, 17, 13), dtype)
    alpha = random_input(rng, alpha_shape, "int8" if dtype == "int16" else dtype, 0.005, Constant)
    return one_operator("PRELU", x, alpha, outputs=random_output(rng, dtype))


@pytest.mark.parametrize("name", CLAMPS.split())
def test_float_clamps(rng, name):
    one_operator(name, random_input(rng, (2, 31, 17), "float32")).check()


@pytest.mark.parametrize(("name", "dtype"), pairs({CLAMPS: "int8 uint8", "RELU RELU6": "int16"}))
def test_quantized_clamps(rng, name, dtype):
    every_value_case(rng, name, dtype).check()


@pytest.mark.parametrize("name", CLAMPS.split())
def test_ties(name):
    x = Fed(every_value("int8"), (2**-6, 0))
    one_operator(name, x, outputs=Output("int8", (2**-4, 3))).check()


@pytest.mark.parametrize("alpha", [0.2, 0.0, -0.5, 1.5])
def test_leaky_relu(rng, alpha):
    one_operator("LEAKY_RELU", random_input(rng, (9, 131), "float32"), alpha=alpha).check()
    for dtype in ["int8", "uint8", "int16"]:
        every_value_case(rng, "LEAKY_RELU", dtype, alpha=alpha).check()


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16"])
@pytest.mark.parametrize("alpha_shape", [(1, 1, 13), (25, 17, 13), (1,)], ids=str)
def test_prelu(rng, dtype, alpha_shape):
    prelu_case(rng, dtype, alpha_shape).check()


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("seed", range(2))
def test_micro(rng, dtype, seed):
    every_value_case(rng, "RELU", dtype).check_micro()
    every_value_case(rng, "RELU6", dtype).check_micro()
    every_value_case(rng, "LEAKY_RELU", dtype, alpha=0.3).check_micro()
    prelu_case(rng, dtype, (13,)).check_micro()


def test_alpha_cannot_enlarge_the_input():
    with pytest.raises(OperatorError, match="must broadcast to the shape of"):
        run_op("PRELU", np.ones(3, np.float32), np.ones((2, 3), np.float32))
