from dataclasses import replace

import numpy as np
import pytest

from lucilite import Interpreter, ModelBuilder, OperatorError, run_op, serialize_model
from lucilite.models import ElementType, Tensor
from lucilite.models.graph import BlockQuantization
from tests.support.cases import (
    Case,
    Constant,
    Fed,
    Output,
    one_operator,
    random_input,
    random_output,
    random_values,
)
from tests.support.elementwise import SPECIAL, check_plain, every_value
from tests.support.matching import assert_matches
from tests.support.oracle import litert

QUANTIZED = ["int8", "uint8", "int16"]


@pytest.mark.parametrize("dtype", QUANTIZED)
@pytest.mark.parametrize("source", ["float32", "float16"])
def test_quantize(rng, source, dtype):
    x = random_input(rng, (70, 143), source)
    one_operator("QUANTIZE", x, outputs=random_output(rng, dtype)).check()


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("scale", [1.0, 0.25, 0.1])
def test_quantize_on_and_beside_ties(dtype, scale):
    ties = (np.arange(-300, 300, dtype=np.float32) + 0.5) * np.float32(scale)
    x = np.stack([np.nextafter(ties, np.float32(-1e9)), ties, np.nextafter(ties, np.float32(1e9))])
    one_operator("QUANTIZE", Fed(x), outputs=Output(dtype, (scale, 5))).check()


def test_quantize_saturates_what_litert_leaves_undefined():
    x = Fed(np.float32([np.inf, 1e30, -np.inf, np.nan]))
    one_operator("QUANTIZE", x, outputs=Output("int8", (1, 3))).check(
        [np.int8([127, 127, -128, -128])]
    )


@pytest.mark.parametrize("source", ["int8", "uint8"])
@pytest.mark.parametrize("target", QUANTIZED)
@pytest.mark.parametrize("scale", [0.25, 1.0, 4.0, 1.7])
def test_requantize(source, target, scale):
    x = Fed(np.arange(256).astype(source), (1, 7))
    one_operator("QUANTIZE", x, outputs=Output(target, (scale, 0))).check()


@pytest.mark.parametrize("dtype", [*QUANTIZED, "float16"])
def test_dequantize(rng, dtype):
    x = random_input(rng, (5, 61), dtype)
    one_operator("DEQUANTIZE", x, outputs=Output("float32")).check(tolerance=0)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_per_channel(rng, axis):
    shape = (3, 4, 19)
    quantization = rng.uniform(0.02, 0.1, shape[axis]), rng.integers(-9, 9, shape[axis]), axis
    x = Fed(random_input(rng, shape, "int8").values, quantization)
    one_operator("DEQUANTIZE", x, outputs=Output("float32")).check(tolerance=0)
    x, output = random_input(rng, shape, "float32"), Output("int8", quantization, shape)
    one_operator("QUANTIZE", x, outputs=output).check()


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("int16", "int8"),
        ("int16", "int16"),
        ("int16", "int32"),
        ("int32", "int8"),
        ("int32", "int16"),
    ],
)
def test_requantize_wide_integers(source, target):
    x = Fed(every_value("int16").astype(source), (0.013, 0))
    output = Output(target, (2.9, 5) if target == "int8" else (0.009, 0))
    case = one_operator("QUANTIZE", x, outputs=output)
    case.check()
    case.check_micro()


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_micro(rng, dtype):
    real, stored = (random_input(rng, (999,), each) for each in ("float32", dtype))
    one_operator("QUANTIZE", real, outputs=random_output(rng, dtype)).check_micro()
    one_operator("QUANTIZE", stored, outputs=random_output(rng, "int8")).check_micro()
    one_operator("DEQUANTIZE", stored, outputs=Output("float32")).check_micro(tolerance=0)


@pytest.mark.parametrize("dtype", ["int4", "uint4"])
def test_through_four_bits(rng, dtype):
    builder = ModelBuilder()
    stored, real = builder.tensor(None, dtype, (0.7, 2)), builder.tensor(None, "float32")
    builder.add_operator("QUANTIZE", [builder.input([3, 33])], [stored])
    builder.add_operator("DEQUANTIZE", [stored], [real])
    Case(builder.build(real), [random_values(rng, (3, 33), "float32")]).check(tolerance=0)


@pytest.mark.parametrize("dtype", ["int4", "uint4", "int2"])
@pytest.mark.parametrize("quantization", [(0.3, 1), ([0.1, 0.2, 0.7], [0, 1, 0], 0)], ids=str)
def test_dequantize_packed_weights(rng, dtype, quantization):
    x = Constant(random_values(rng, (3, 7), dtype), quantization, dtype)
    one_operator("DEQUANTIZE", x, outputs=Output("float32")).check(tolerance=0)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_dequantize_floats_that_litert_refuses(rng, dtype):
    x = Constant(random_values(rng, (3, 7), dtype), dtype=dtype)
    case = one_operator("DEQUANTIZE", x, outputs=Output("float32"))
    case.check([x.values.astype(np.float32)], tolerance=0)


def test_dequantize_with_a_scale_of_zero():
    one_operator("DEQUANTIZE", Fed(np.int8([0, 2]), (0, 0)), outputs=Output("float32")).check()


def blockwise_case(weights, scales):
    builder = ModelBuilder()
    builder.constant(scales)
    real = builder.tensor(None, "float32")
    builder.add_operator("DEQUANTIZE", [builder.constant(weights, "int4")], [real])
    model = builder.build(real)
    (graph,) = model.subgraphs
    blocks = BlockQuantization(0, None, weights.shape[-1] // scales.shape[-1])
    tensors = (*graph.tensors[:-1], replace(graph.tensors[-1], block_quantization=blocks))
    return Case(replace(model, subgraphs=(replace(graph, tensors=tensors),)), [])


def test_dequantize_blocks(rng):
    weights, scales = random_values(rng, (3, 64), "int4"), np.float16(rng.uniform(1, 2, (3, 2)))
    expected = weights.reshape(3, 2, 32) * np.float32(scales)[..., None]
    blockwise_case(weights, scales).check([expected.reshape(3, 64)], tolerance=0)


def test_blocks_that_do_not_fit_are_refused(rng):
    case = blockwise_case(random_values(rng, (3, 64), "int4"), np.ones((2, 2), np.float16))
    with pytest.raises(OperatorError, match=r"blocks of shape \[2, 2\] do not divide"):
        case.run()


@pytest.mark.parametrize(("low", "high", "bits"), [(-1.3, 4, 8), (0.5, 6, 4), (-7, -1, 16)])
def test_fake_quant(rng, low, high, bits):
    x = np.concatenate([SPECIAL, random_values(rng, (999,), "float32")])
    check_plain("FAKE_QUANT", x, min=low, max=high, num_bits=bits)


def test_fake_quant_with_a_narrow_range():
    x = Fed(np.float32([-9, -2.6, 0.4, 9]))
    case = one_operator("FAKE_QUANT", x, min=-3, max=3, num_bits=3, narrow_range=True)
    case.check([np.float32([-3, -3, 0, 3])])


def test_fake_quant_needs_a_range():
    with pytest.raises(OperatorError, match="they must be finite and rising"):
        run_op("FAKE_QUANT", SPECIAL, min=1, max=1, num_bits=8)


def test_a_constant_that_is_dequantized_into_a_state_is_written_once(rng, backend):
    """TensorFlow's converter starts the states of a float16 LSTM so."""
    builder = ModelBuilder()
    state = builder.add_tensor(Tensor("state", ElementType.FLOAT32, (1, 3), is_variable=True))
    builder.add_operator("DEQUANTIZE", [np.float16([[0, 1, 2]])], [state])
    weights = [random_values(rng, shape, "float32") for shape in ((3, 2), (3, 3), (3,))]
    model = builder.build(builder.op("RNN", builder.input([1, 2]), *weights, state))
    x, interpreter = np.float32([[1, 2]]), Interpreter(model, backend=backend)
    for (expected,) in litert.run_calls(serialize_model(model), [[x]] * 3):
        assert_matches(interpreter.run(x)[0], expected)
