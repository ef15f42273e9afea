import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import (
    Constant,
    Fed,
    Output,
    one_operator,
    random_input,
    random_output,
    random_values,
)

TYPES = ["float32", "int8", "uint8"]
ACTIVATIONS = ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]


def random_weights(rng, shape, axis, x):
    """Weights and a bias that go with the input `x`."""
    dtype, channels = x.values.dtype, shape[axis]
    values = random_values(rng, shape, dtype)
    if dtype == np.float32:
        return Constant(values / 10), Constant(random_values(rng, channels, dtype))
    scales = rng.uniform(0.002, 0.004, channels if dtype == np.int8 and rng.random() < 0.7 else 1)
    zero_point = int(rng.integers(100, 156)) if dtype == np.uint8 else 0
    bias = rng.integers(-9000, 9000, channels, np.int32)
    return Constant(values, (scales, zero_point, axis)), Constant(
        bias, (scales * x.quantization[0], 0)
    )


def random_convolution(rng, name, dtype, groups=1):
    taps, strides, dilations = rng.choice([1, 1, 2, 3, 3, 5], 2), *rng.choice([1, 1, 2, 3], (2, 2))
    height, width = (taps - 1) * dilations + rng.integers(1, [9, 30])
    channels = int(rng.choice([1, 2, 3, 7, 8, 12, 21, 32]))
    x = random_input(rng, (rng.integers(1, 3), height, width, channels * groups), dtype)
    options = {
        "padding": rng.choice(["SAME", "VALID"]),
        "fused_activation_function": rng.choice(ACTIVATIONS),
        "stride_h": strides[0],
        "stride_w": strides[1],
        "dilation_h_factor": dilations[0],
        "dilation_w_factor": dilations[1],
    }
    if name == "CONV_2D":
        outputs = int(rng.choice([1, 3, 8, 11, 16, 27, 40, 70])) * groups
        weights = random_weights(rng, (outputs, *taps, channels), 0, x)
    else:
        options["depth_multiplier"] = repeats = int(rng.choice([1, 1, 2, 3]))
        weights = random_weights(rng, (1, *taps, channels * repeats), 3, x)
    return one_operator(name, x, *weights, outputs=random_output(rng, dtype, 0.1), **options)


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("seed", range(16))
def test_matches_litert(rng, name, dtype, seed):
    random_convolution(rng, name, dtype).check()


@pytest.mark.parametrize("dtype", TYPES)
def test_groups(rng, dtype):
    random_convolution(rng, "CONV_2D", dtype, groups=3).check()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(1, 1, 1, 700), (3, 7, 7, 130), (1, 23, 17, 5)])
def test_pointwise(rng, dtype, shape):
    x = random_input(rng, shape, dtype)
    weights = random_weights(rng, (150, 1, 1, shape[3]), 0, x)
    one_operator("CONV_2D", x, *weights, outputs=random_output(rng, dtype, 0.3)).check()


def test_ties_round_twice():
    x = Fed(np.int8([1, 2, -2, 5, 10, -10]).reshape(1, 1, 6, 1), (1, 0))
    weights, bias = (
        Constant(np.ones((1, 1, 1, 1), np.int8), (1, 0)),
        Constant(np.int32([0]), (1, 0)),
    )
    case = one_operator("CONV_2D", x, weights, bias, outputs=Output("int8", (4, 0)))
    case.check([np.int8([1, 1, -1, 2, 3, -3]).reshape(1, 1, 6, 1)])
    case.check()


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("factor", [2.0, 1.0, 0.5, 2.0**-3, 2.0**-23, 1.37 * 2.0**-23])
def test_sums_on_rounding_boundaries(name, dtype, factor):
    """Each channel's bias sits on a tie, and the inputs walk across it."""
    middle = 128 if dtype == "uint8" else 0
    x = Fed((np.arange(-128, 128) + middle).astype(dtype).reshape(1, 16, 16, 1), (1, middle))
    bias = np.round((np.arange(-20, 20) + 0.5) / factor).astype(np.int32)
    weights = np.ones((40, 1, 1, 1) if name == "CONV_2D" else (1, 1, 1, 40), dtype)
    output = Output(dtype, (1 / factor, middle))
    one_operator(name, x, Constant(weights, (1, 0)), Constant(bias, (1, 0)), outputs=output).check()


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
def test_the_largest_products_sum_exactly(name):
    x = Fed(np.full((1, 17, 17, 8), 255, np.uint8), (1, 0))
    shape = (8, 17, 17, 8) if name == "CONV_2D" else (1, 17, 17, 8)
    weights = Constant(np.full(shape, 255, np.uint8), (1, 0))
    total = 255 * 255 * weights.values.size // 8
    bias = Constant(np.arange(8, dtype=np.int32) - total, (1, 0))
    one_operator(name, x, weights, bias, outputs=Output("uint8", (1, 9)), padding="VALID").check()


def test_weights_at_run_time_and_no_bias(rng):
    x, weights = (
        random_input(rng, (1, 5, 5, 3), "float32"),
        random_input(rng, (4, 3, 3, 3), "float32"),
    )
    expected = one_operator("CONV_2D", x, weights, np.zeros(4, np.float32)).oracle()
    one_operator("CONV_2D", x, weights).check(expected)
    one_operator("CONV_2D", x, weights.values, None).check(expected)


@pytest.mark.parametrize(
    ("weights", "bias", "options", "message"),
    [
        ((4, 3, 3, 2), 4, {}, "do not fit the 3 channels"),
        ((4, 3, 3, 3), 5, {}, "one value for each of 4 channels"),
        ((4, 3, 3), 4, {}, "must have rank 4"),
        ((4, 3, 3, 3), 4, {"stride_w": 0}, "stride 0"),
        ((4, 9, 9, 3), 4, {"padding": "VALID"}, "window of 9 does not fit an axis of 5"),
    ],
)
def test_refusals(weights, bias, options, message):
    arrays = [np.zeros(shape, np.float32) for shape in ((1, 5, 5, 3), weights, bias)]
    with pytest.raises(OperatorError, match=message):
        run_op("CONV_2D", *arrays, **options)
