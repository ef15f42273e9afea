import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Constant, Fed, Output, one_operator, random_input
from tests.support.layers import (
    ACTIVATIONS,
    FLOAT,
    HYBRID,
    HYBRID_INT4,
    INT8,
    INT8_BY_INT4,
    INT16,
    INT16_BY_INT4,
    INT16_NARROW,
    TIE_FACTORS,
    UINT8,
    Numbers,
)

NAMES = ["CONV_2D", "DEPTHWISE_CONV_2D"]


def random_convolution(rng, name, numbers, groups=1):
    taps, strides, dilations = rng.choice([1, 1, 2, 3, 3, 5], 2), *rng.choice([1, 1, 2, 3], (2, 2))
    height, width = (taps - 1) * dilations + rng.integers(1, [9, 30])
    channels = int(rng.choice([1, 2, 3, 7, 8, 12, 21, 32]))
    x = numbers.random_input(rng, (rng.integers(1, 3), height, width, channels * groups))
    options = numbers.options | {
        "padding": rng.choice(["SAME", "VALID"]),
        "fused_activation_function": rng.choice(ACTIVATIONS),
        "stride_h": strides[0],
        "stride_w": strides[1],
        "dilation_h_factor": dilations[0],
        "dilation_w_factor": dilations[1],
    }
    if name == "CONV_2D":
        shape, axis = (int(rng.choice([1, 3, 8, 11, 16, 27, 40, 70])) * groups, *taps, channels), 0
    else:
        options.pop("quantized_bias_type", None)
        options["depth_multiplier"] = repeats = int(rng.choice([1, 1, 2, 3]))
        shape, axis = (1, *taps, channels * repeats), 3
    # LiteRT reads past the end of a single scale in these two kernels.
    needs_all_scales = numbers.is_hybrid and (groups > 1 or name != "CONV_2D")
    weights = numbers.random_weights(rng, shape, axis, per_channel=needs_all_scales or None)
    bias = numbers.random_bias(rng, x, weights, axis)
    return one_operator(name, x, weights, bias, outputs=numbers.random_output(rng), **options)


def random_options_3d(rng):
    options = {"padding": rng.choice(["SAME", "VALID"])}
    options["fused_activation_function"] = rng.choice(ACTIVATIONS)
    for axis in "dhw":
        options[f"stride_{axis}"], options[f"dilation_{axis}_factor"] = rng.integers(1, [4, 3])
    return options


def random_convolution_3d(rng):
    inputs, outputs = rng.integers(1, 6, 2)
    x = FLOAT.random_input(rng, (2, *rng.integers(5, 9, 3), inputs))
    weights = FLOAT.random_weights(rng, (*rng.integers(1, 4, 3), inputs, outputs), 4)
    bias = [FLOAT.random_bias(rng, x, weights, 4)] if rng.random() < 0.7 else []
    return one_operator("CONV_3D", x, weights, *bias, **random_options_3d(rng))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("numbers", [FLOAT, INT8, UINT8], ids=str)
@pytest.mark.parametrize("seed", range(8))
def test_matches_litert(rng, name, numbers, seed):
    random_convolution(rng, name, numbers).check()


@pytest.mark.parametrize(
    ("name", "numbers"),
    [(name, numbers) for name in NAMES for numbers in (INT16, INT8_BY_INT4)]
    + [("CONV_2D", INT16_NARROW), ("CONV_2D", INT16_BY_INT4)],
    ids=str,
)
@pytest.mark.parametrize("seed", range(3))
def test_mixed_widths(rng, name, numbers, seed):
    random_convolution(rng, name, numbers).check()


@pytest.mark.parametrize(
    ("name", "numbers"),
    [(name, HYBRID) for name in NAMES]
    + [("CONV_2D", HYBRID_INT4), ("CONV_2D", Numbers("float32", "uint8", "float32"))],
    ids=str,
)
@pytest.mark.parametrize("seed", range(8))
def test_dynamic_range_has_the_same_bits(rng, name, numbers, seed):
    random_convolution(rng, name, numbers).check(tolerance=0)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("numbers", [INT8, INT16, INT8_BY_INT4], ids=str)
def test_matches_micro(rng, name, numbers):
    random_convolution(rng, name, numbers).check_micro()


@pytest.mark.parametrize("numbers", [FLOAT, INT8, UINT8, INT16, HYBRID], ids=str)
def test_groups(rng, numbers):
    random_convolution(rng, "CONV_2D", numbers, groups=3).check()


@pytest.mark.parametrize("seed", range(8))
def test_three_dimensions(rng, seed):
    random_convolution_3d(rng).check()


@pytest.mark.parametrize("numbers", [FLOAT, INT8, UINT8], ids=str)
@pytest.mark.parametrize("shape", [(1, 1, 1, 700), (3, 7, 7, 130), (1, 23, 17, 5)])
def test_pointwise(rng, numbers, shape):
    x = numbers.random_input(rng, shape)
    weights = numbers.random_weights(rng, (150, 1, 1, shape[3]))
    bias = numbers.random_bias(rng, x, weights)
    one_operator("CONV_2D", x, weights, bias, outputs=numbers.random_output(rng)).check()


def test_ties_round_twice():
    x = Fed(np.int8([1, 2, -2, 5, 10, -10]).reshape(1, 1, 6, 1), (1, 0))
    weights, bias = (
        Constant(np.ones((1, 1, 1, 1), np.int8), (1, 0)),
        Constant(np.int32([0]), (1, 0)),
    )
    case = one_operator("CONV_2D", x, weights, bias, outputs=Output("int8", (4, 0)))
    case.check([np.int8([1, 1, -1, 2, 3, -3]).reshape(1, 1, 6, 1)])
    case.check()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("numbers", [INT8, UINT8, INT16], ids=str)
@pytest.mark.parametrize("factor", TIE_FACTORS)
def test_sums_on_rounding_boundaries(name, numbers, factor):
    shape = (-1, 1, 1, 1) if name == "CONV_2D" else (1, 1, 1, -1)
    *inputs, output = numbers.sums_near_ties(factor, (1, 16, 16, 1), shape)
    one_operator(name, *inputs, outputs=output).check()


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
