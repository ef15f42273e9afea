import numpy as np
import pytest

from tests.support.cases import Constant, Fed, Output, one_operator, random_input, random_output

TYPES = ["float32", "int8", "uint8"]
CLAMPS = ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"]


@pytest.mark.parametrize("name", CLAMPS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(3,), (2, 31, 17)], ids=str)
def test_clamps(rng, name, dtype, shape):
    one_operator(name, random_input(rng, shape, dtype), outputs=random_output(rng, dtype)).check()


@pytest.mark.parametrize("name", CLAMPS)
def test_ties(name):
    x = Fed(np.arange(256).astype(np.int8), (2**-6, 0))
    one_operator(name, x, outputs=Output("int8", (2**-4, 3))).check()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("alpha", [0.2, 0.0, -0.5, 1.5])
def test_leaky_relu(rng, dtype, alpha):
    x = random_input(rng, (9, 131), dtype)
    one_operator("LEAKY_RELU", x, outputs=random_output(rng, dtype), alpha=alpha).check()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("alpha_shape", [(1, 1, 13), (13,), (5, 7, 13), (1,)], ids=str)
def test_prelu(rng, dtype, alpha_shape):
    x = random_input(rng, (2, 5, 7, 13), dtype)
    alpha = random_input(rng, alpha_shape, dtype, 0.005, Constant)
    one_operator("PRELU", x, alpha, outputs=random_output(rng, dtype)).check()
