import numpy as np
import pytest

from tests.support.cases import Fed, one_operator, random_input


def random_pool(rng, name, dtype):
    taps, strides = rng.integers(1, 5, 2), rng.integers(1, 4, 2)
    height, width = taps + rng.integers(0, [8, 20])
    x = random_input(rng, (rng.integers(1, 3), height, width, rng.choice([1, 3, 8, 21])), dtype)
    return one_operator(
        name,
        x,
        padding=rng.choice(["SAME", "VALID"]),
        filter_height=taps[0],
        filter_width=taps[1],
        stride_h=strides[0],
        stride_w=strides[1],
        fused_activation_function=rng.choice(["NONE", "RELU", "RELU6"]),
    )


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("seed", range(8))
def test_max_pool(rng, dtype, seed):
    random_pool(rng, "MAX_POOL_2D", dtype).check()


def test_max_pool_passes_over_nan():
    x = np.float32([np.nan, 1, -np.inf, -np.inf, np.nan, np.nan, np.inf, 2]).reshape(1, 1, 8, 1)
    one_operator("MAX_POOL_2D", Fed(x), filter_height=1, filter_width=2, stride_w=2).check()
