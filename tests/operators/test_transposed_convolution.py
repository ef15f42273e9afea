import struct
from dataclasses import replace

import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.operators.test_convolution import random_options_3d
from tests.support.cases import Case, Constant, Fed, one_operator
from tests.support.layers import (
    ACTIVATIONS,
    FLOAT,
    HYBRID,
    INT8,
    INT16,
    INT16_NARROW,
    TIE_FACTORS,
    UINT8,
)

NAME = "TRANSPOSE_CONV"


def output_extents(rng, inputs, spans, strides, padding):
    """Any of the sizes that the forward convolution would bring to `inputs`."""
    smallest = (inputs - 1) * strides + (1 if padding == "SAME" else spans)
    return smallest + rng.integers(strides)


def random_transposed(rng, numbers, shape_kind=Constant, has_bias=None):
    inputs, taps, strides = rng.integers(1, [[9], [6], [4]], (3, 2))
    depth, channels = rng.choice([1, 3, 8, 19], 2)
    padding = rng.choice(["SAME", "VALID"])
    x = numbers.random_input(rng, (rng.integers(1, 3), *inputs, depth))
    weights = numbers.random_weights(rng, (channels, *taps, depth), 0, numbers.is_hybrid or None)
    shape = len(x.values), *output_extents(rng, inputs, taps, strides, padding), channels
    has_bias = rng.random() < 0.7 if has_bias is None else has_bias
    return one_operator(
        NAME,
        shape_kind(np.int32(shape)),
        weights,
        x,
        *([numbers.random_bias(rng, x, weights)] if has_bias else []),
        outputs=numbers.random_output(rng),
        padding=padding,
        stride_h=strides[0],
        stride_w=strides[1],
        fused_activation_function=rng.choice(ACTIVATIONS),
        **numbers.options,
    )


def random_transposed_3d(rng):
    options = random_options_3d(rng)
    (inputs, taps), (depth, channels) = rng.integers(1, 4, (2, 3)), rng.integers(1, 6, 2)
    strides = np.array([options[f"stride_{axis}"] for axis in "dhw"])
    spans = (taps - 1) * [options[f"dilation_{axis}_factor"] for axis in "dhw"] + 1
    shape = np.int32(
        [2, *output_extents(rng, inputs, spans, strides, options["padding"]), channels]
    )
    x = FLOAT.random_input(rng, (2, *inputs, depth))
    weights = FLOAT.random_weights(rng, (*taps, channels, depth), 3)
    inputs = shape, weights, x, FLOAT.random_bias(rng, x, weights, 3)
    return one_operator("CONV_3D_TRANSPOSE", *inputs, **options)


def mediapipe_case(rng, raw_options, taps=(2, 2)):
    x, weights = FLOAT.random_input(rng, (2, 5, 7, 6)), FLOAT.random_weights(rng, (3, *taps, 6))
    bias = FLOAT.random_bias(rng, x, weights)
    case = one_operator("Convolution2DTransposeBias", x, weights, bias)
    main = case.model.subgraphs[0]
    operator = replace(main.operators[0], custom_options=raw_options)
    model = replace(case.model, subgraphs=(replace(main, operators=(operator,)),))
    return Case(model, case.inputs), (weights, x, bias)


@pytest.mark.parametrize("numbers", [FLOAT, INT8, UINT8, INT16, INT16_NARROW, HYBRID], ids=str)
@pytest.mark.parametrize("seed", range(6))
def test_matches_litert(rng, numbers, seed):
    random_transposed(rng, numbers).check()


@pytest.mark.parametrize("numbers", [INT8, INT16], ids=str)
@pytest.mark.parametrize("has_bias", [False, True])
def test_matches_micro(rng, numbers, has_bias):
    random_transposed(rng, numbers, has_bias=has_bias).check_micro()


@pytest.mark.parametrize("numbers", [INT8, UINT8, INT16, INT16_NARROW], ids=str)
@pytest.mark.parametrize("factor", TIE_FACTORS[2:])
def test_sums_on_rounding_boundaries(numbers, factor):
    x, weights, bias, output = numbers.sums_near_ties(factor, (1, 16, 16, 1), (-1, 1, 1, 1))
    shape = [1, 16, 16, len(bias.values)]
    one_operator(NAME, shape, weights, x, bias, outputs=output, **numbers.options).check()


def test_output_shape_at_run_time(rng):
    random_transposed(rng, FLOAT, shape_kind=Fed).check()


@pytest.mark.parametrize("seed", range(8))
def test_three_dimensions(rng, seed):
    random_transposed_3d(rng).check()


@pytest.mark.parametrize(
    ("padding", "taps", "extents"),
    [("SAME", (2, 2), (10, 21)), ("SAME", (5, 4), (10, 21)), ("VALID", (3, 4), (11, 22))],
)
def test_mediapipe_form_equals_the_builtin(rng, padding, taps, extents):
    case, inputs = mediapipe_case(rng, struct.pack("<iii", 1 + (padding == "VALID"), 3, 2), taps)
    builtin = one_operator(NAME, [2, *extents, 3], *inputs, padding=padding, stride_h=2, stride_w=3)
    case.check(builtin.oracle())


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b"\1\0", "have 2 bytes; they need 12"),
        (struct.pack("<iii", 0, 2, 2), "its padding is 0"),
        (struct.pack("<iii", 1, 0, 2), "stride 0"),
    ],
)
def test_mediapipe_refusals(rng, raw, message):
    with pytest.raises(OperatorError, match=message):
        mediapipe_case(rng, raw)[0].run()


@pytest.mark.parametrize(
    ("shape", "depth", "message"),
    [
        ([1, 9, 8, 2], 3, r"output shape \[1, 9, 8, 2\] does not fit"),
        ([2, 8, 8, 2], 3, "does not fit"),
        ([1, 8, 8, 5], 3, "does not fit"),
        ([1, 8, 8], 3, r"must have shape \[4\]"),
        ([1, 8, 8, 2], 4, "do not fit the 3 channels"),
    ],
)
def test_refusals(shape, depth, message):
    weights, x = np.zeros((2, 3, 3, depth), np.float32), np.zeros((1, 4, 4, 3), np.float32)
    with pytest.raises(OperatorError, match=message):
        run_op(NAME, np.int32(shape), weights, x, stride_h=2, stride_w=2)
