import numpy as np
import pytest

from tests.support.cases import Fed, Output, one_operator, random_quantization


@pytest.mark.parametrize("spread", [1e-6, 0.05, 1, 30])
def test_float_tanh(rng, spread):
    one_operator("TANH", Fed(rng.normal(0, spread, 1001).astype(np.float32))).check()


def test_float_tanh_at_the_extremes():
    one_operator("TANH", Fed(np.float32([np.inf, -np.inf, np.nan, 0, 1e30, -100, 1e-30]))).check()


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("seed", range(5))
def test_every_byte_of_tanh(rng, dtype, seed):
    x = Fed(np.arange(256).astype(dtype), random_quantization(rng, dtype, 0.02))
    one_operator(
        "TANH", x, outputs=Output(dtype, (1 / 128, 128 if dtype == "uint8" else 0))
    ).check()
