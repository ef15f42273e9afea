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


@pytest.mark.parametrize("name", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16"])
@pytest.mark.parametrize("seed", range(6))
def test_matches_litert(rng, name, dtype, seed):
    random_pool(rng, name, dtype).check()


@pytest.mark.parametrize("name", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_matches_micro(rng, name, dtype):
    random_pool(rng, name, dtype).check_micro()


@pytest.mark.parametrize("seed", range(4))
def test_l2_pool(rng, seed):
    random_pool(rng, "L2_POOL_2D", "float32").check()


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16"])
@pytest.mark.parametrize("side", [6, 40])
def test_the_average_of_a_whole_image(rng, dtype, side):
    x = random_input(rng, (2, side, side, 70), dtype)
    options = {"filter_height": side, "filter_width": side, "padding": "VALID"}
    one_operator("AVERAGE_POOL_2D", x, **options).check()


def test_a_long_int16_average_just_short_of_a_tie_rounds_down():
    x = np.full((1, 1, 1001, 1), 32000, np.int16)
    x[0, 0, :500] += 1
    options = {"filter_height": 1, "filter_width": 1001, "padding": "VALID"}
    one_operator("AVERAGE_POOL_2D", Fed(x, (1, 0)), **options).check()


def test_max_pool_passes_over_nan():
    x = np.float32([np.nan, 1, -np.inf, -np.inf, np.nan, np.nan, np.inf, 2]).reshape(1, 1, 8, 1)
    one_operator("MAX_POOL_2D", Fed(x), filter_height=1, filter_width=2, stride_w=2).check()


@pytest.mark.parametrize("name", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
@pytest.mark.parametrize("size", [8, 60001])
def test_a_window_far_larger_than_the_image(rng, name, size):
    x = random_input(rng, (1, 3, 6, 5), "int8")
    one_operator(name, x, filter_height=size, filter_width=size, stride_w=2).check()
