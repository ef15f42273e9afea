import numpy as np
import pytest

from lucilite import ModelBuilder, OperatorError
from lucilite.interpreter.validation.oracle import OPTIMIZED
from lucilite.models import ElementType
from lucilite.models.graph import BlockQuantization, Quantization, SparseLevel, Sparsity, Tensor
from tests.support.cases import Case, Constant, Fed, Output, one_operator, random_values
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

NAME = "FULLY_CONNECTED"
INT16_BY_INT16 = Numbers("int16", "int16", "int64")
BY_INT2 = [Numbers("int8", "int2", "int32"), Numbers("int16", "int2", "int64")]
HYBRIDS = [HYBRID, HYBRID_INT4, *(Numbers("float32", w, "float32") for w in ("int2", "uint8"))]


def random_fully_connected(rng, numbers, has_bias=None, kind=Constant, per_channel=None, **options):
    units, depth = rng.choice([1, 3, 8, 17, 40]), rng.choice([1, 5, 16, 37, 700])
    x = numbers.random_input(rng, (*rng.integers(1, 5, rng.integers(1, 3)), depth))
    weights = numbers.random_weights(rng, (units, depth), per_channel=per_channel, kind=kind)
    has_bias = rng.random() < 0.7 if has_bias is None else has_bias
    return one_operator(
        NAME,
        x,
        weights,
        numbers.random_bias(rng, x, weights) if has_bias else None,
        outputs=numbers.random_output(rng),
        fused_activation_function=rng.choice(ACTIVATIONS),
        keep_num_dims=rng.random() < 0.5,
        **numbers.options | options,
    )


def with_stored_weights(x, describe_weights, bias, output, **options):
    """A case whose weights are the Tensor that `describe_weights(builder)` gives."""
    builder = ModelBuilder()
    source = builder.input(x.values.shape, x.values.dtype, x.quantization)
    weights = builder.add_tensor(describe_weights(builder))
    offsets = builder.constant(bias.values, quantization=bias.quantization)
    result = builder.op(NAME, source, weights, offsets, quantization=output.quantization, **options)
    return Case(builder.build(result), [x.values])


def blockwise_case(rng, block_size, scales_shape=None, **options):
    x, shape = HYBRID.random_input(rng, (3, 128)), (12, 128)
    values = random_values(rng, shape, "int4")
    scales = rng.uniform(0.01, 0.1, scales_shape or (12, 128 // block_size)).astype(np.float16)

    def weights(builder):
        blocks = BlockQuantization(builder.constant(scales).index, None, block_size)
        return Tensor("", ElementType.INT4, shape, values, block_quantization=blocks)

    bias = Constant(random_values(rng, 12, "float32"))
    return with_stored_weights(x, weights, bias, Output(), **options)


def sparse_case(rng, x, weights, bias, output, width, **options):
    """The weights, less about half of their blocks of 1 by `width`."""
    units, depth = weights.values.shape
    kept = rng.random((units, depth // width)) < 0.5
    segments = np.cumsum([0, *kept.sum(1)], dtype=np.int32)
    columns = SparseLevel(segments=segments, indices=kept.nonzero()[1].astype(np.int32))
    tensor = Tensor(
        "",
        ElementType.of(weights.values.dtype),
        (units, depth),
        weights.values.reshape(units, -1, width)[kept].ravel(),
        weights.quantization and Quantization.of(*weights.quantization),
        sparsity=Sparsity((0, 1, 2), (1,), (SparseLevel(units), columns, SparseLevel(width))),
    )
    return with_stored_weights(x, lambda _: tensor, bias, output, **options)


@pytest.mark.parametrize("numbers", [FLOAT, INT8, UINT8, INT16], ids=str)
@pytest.mark.parametrize("seed", range(5))
def test_matches_litert(rng, numbers, seed):
    random_fully_connected(rng, numbers).check()


@pytest.mark.parametrize(
    "numbers", [INT16_NARROW, INT16_BY_INT16, INT8_BY_INT4, INT16_BY_INT4, *BY_INT2], ids=str
)
@pytest.mark.parametrize("seed", range(3))
def test_mixed_widths(rng, numbers, seed):
    random_fully_connected(rng, numbers).check()


@pytest.mark.parametrize("numbers", HYBRIDS, ids=str)
@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_dynamic_range_has_the_same_bits(rng, numbers, asymmetric, seed):
    random_fully_connected(rng, numbers, asymmetric_quantize_inputs=asymmetric).check(tolerance=0)


@pytest.mark.parametrize("asymmetric", [False, True])
def test_dynamic_range_on_ties_and_rows_of_one_sign(asymmetric):
    near_half = np.nextafter(np.float32(0.5), np.float32(0))
    ties = [127, near_half, -near_half, 0.5, -0.5, 1.5, -2.5, 2.5, near_half, -0.5, -127]
    x = np.float32([ties, [*ties[:-1], -128], np.abs(ties), -np.abs(ties), np.zeros(11)])
    identity = Constant(np.eye(11, dtype=np.int8), (1, 0))
    one_operator(NAME, Fed(x), identity, asymmetric_quantize_inputs=asymmetric).check(tolerance=0)


@pytest.mark.parametrize("activation", ["TANH", "SIGN_BIT"])
def test_activations_that_only_dynamic_range_has(rng, activation):
    x, weights = HYBRID.random_input(rng, (5, 9)), HYBRID.random_weights(rng, (7, 9))
    one_operator(NAME, x, weights, fused_activation_function=activation).check()


@pytest.mark.parametrize("numbers", [FLOAT, INT8, UINT8, INT16, HYBRID], ids=str)
def test_weights_at_run_time(rng, numbers):
    random_fully_connected(rng, numbers, kind=Fed).check()


@pytest.mark.parametrize("numbers", [INT8, UINT8, INT16, INT16_NARROW, INT16_BY_INT16], ids=str)
@pytest.mark.parametrize("factor", TIE_FACTORS)
def test_sums_on_rounding_boundaries(numbers, factor):
    *inputs, output = numbers.sums_near_ties(factor, (256, 1), (-1, 1))
    one_operator(NAME, *inputs, outputs=output, **numbers.options).check()


@pytest.mark.parametrize("numbers", [INT8, INT16, INT16_NARROW], ids=str)
@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("per_channel", [False, True])
def test_matches_micro(rng, numbers, has_bias, per_channel):
    x = numbers.random_input(rng, (200, 9))
    weights = numbers.random_weights(rng, (30, 9), per_channel=per_channel)
    bias = numbers.random_bias(rng, x, weights) if has_bias else None
    output = numbers.random_output(rng)
    one_operator(NAME, x, weights, bias, outputs=output, **numbers.options).check_micro()


def test_int16_sums_past_32_bits():
    x = Fed(np.full((2, 1000), 32767, np.int16), (1, 0))
    weights = Constant(np.full((3, 1000), -128, np.int8), (1, 0))
    case = one_operator(NAME, x, weights, outputs=Output("int16", (2**20, 0)))
    case.check([np.full((2, 3), -4000, np.int16)])
    case.check()


@pytest.mark.parametrize("scales", [[0.003], [0.003, 0.002]])
def test_a_weight_zero_point_counts_only_with_one_scale(rng, scales):
    weights = Constant(random_values(rng, (2, 9), "int8"), (scales, 40))
    one_operator(NAME, INT8.random_input(rng, (7, 9)), weights).check()


def test_uint8_to_int16_and_rows_across_axes(rng):
    x, weights = UINT8.random_input(rng, (2, 3, 10)), UINT8.random_weights(rng, (5, 12))
    bias = UINT8.random_bias(rng, x, weights)
    one_operator(NAME, x, weights, bias, outputs=Output("int16", (0.001, 7))).check()


@pytest.mark.parametrize("batch", [1, 4])
def test_shuffled_weights(rng, batch):
    x, weights = UINT8.random_input(rng, (batch, 48)), UINT8.random_weights(rng, (200, 48))
    outputs = [Output("int16", (0.002, 0)), Output("uint8", (1, 0), (batch, 48))]
    inputs = x, weights, UINT8.random_bias(rng, x, weights)
    case = one_operator(NAME, *inputs, outputs=outputs, weights_format="SHUFFLED4x16INT8")
    case.check([case.oracle()[0], np.zeros((batch, 48), np.uint8)])


@pytest.mark.parametrize("block_size", [32, 64, 128])
@pytest.mark.parametrize("activation", ["NONE", "RELU"])
def test_blockwise_weights(rng, block_size, activation):
    case = blockwise_case(rng, block_size, fused_activation_function=activation)
    case.check(case.oracle(OPTIMIZED))


def test_block_scales_must_divide_the_rows(rng):
    with pytest.raises(OperatorError, match="divide each row evenly"):
        blockwise_case(rng, 32, scales_shape=(12, 3)).run()


@pytest.mark.parametrize(("numbers", "width"), [(FLOAT, 4), (INT8, 16), (HYBRID, 16)], ids=str)
@pytest.mark.parametrize("per_channel", [False, True])
def test_sparse_weights(rng, numbers, width, per_channel):
    x = numbers.random_input(rng, (300, 64))
    weights = numbers.random_weights(rng, (20, 64), per_channel=per_channel)
    bias, output = numbers.random_bias(rng, x, weights), numbers.random_output(rng)
    sparse_case(rng, x, weights, bias, output, width).check()


@pytest.mark.parametrize("factor", TIE_FACTORS)
def test_sparse_sums_on_rounding_boundaries(rng, factor):
    x, weights, bias, output = INT8.sums_near_ties(factor, (256, 1), (-1, 1))
    x.values, weights.values = (np.pad(each.values, [(0, 0), (0, 15)]) for each in (x, weights))
    sparse_case(rng, x, weights, bias, output, 16).check()


def test_rows_of_no_depth_give_the_bias():
    case = one_operator(
        NAME, Fed(np.zeros((2, 0), np.float32)), Fed(np.zeros((1, 0), np.float32)), [3.0]
    )
    case.check([np.float32([[3], [3]])])


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        (np.zeros((4, 5), np.float32), {}, "not made of rows of 5"),
        (np.zeros((4, 3), np.float32), {"keep_num_dims": True}, "not made of rows of 3"),
        (np.zeros(6, np.float32), {}, "must have rank 2"),
        (np.zeros((4, 6), np.int32), {}, "is int32; accepted: float32, int8"),
        (np.zeros((4, 6), np.int8), {}, "needs one scale"),
        (Constant(np.zeros((4, 6), np.int8), ([1] * 6, 0, 1)), {}, "each channel along axis 0"),
        (np.zeros((4, 6), np.float32), {"fused_activation_function": "TANH"}, "is TANH"),
    ],
)
def test_refusals(weights, options, message):
    with pytest.raises(OperatorError, match=message):
        one_operator(NAME, Fed(np.zeros((2, 6), np.float32)), weights, **options).run()
