"""Cases for FULLY_CONNECTED."""

import numpy as np

from lucilite.models.format.custom_options import write_custom_options
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, edge_cases, falls_back, refusals
from lucilite.tools.conformance.generation.common import ACTIVATIONS
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.edges.geometry import (
    CHANNEL_COUNTS,
)
from lucilite.tools.conformance.generation.edges.tensors import (
    PAST_256,
    PAST_4096,
    PAST_65536,
)
from lucilite.tools.conformance.generation.edges.weighted import (
    ACTIVATION_BOUNDS,
    LARGE_SUMS,
    NUMBER_FACTORS,
    OTHER_FORMATS,
    USUAL_NUMBERS,
    activation_of,
    edge_layer,
    every_result,
    far_out_of_range,
    huge_sums_near_ties,
    large_sums,
)
from lucilite.tools.conformance.generation.judges import BY_OPTIMIZED, in_float16
from lucilite.tools.conformance.generation.layers import (
    FLOAT,
    HYBRID,
    HYBRID_INT4,
    HYBRID_UINT8,
    INT8,
    INT8_BY_INT4,
    INT16,
    INT16_BY_INT4,
    INT16_BY_INT16,
    INT16_NARROW,
    TIE_FACTORS,
    UINT8,
    LayerTypes,
    blockwise_formats,
    blockwise_ties,
    random_blockwise,
)
from lucilite.tools.conformance.generation.operands import (
    BlockwiseConstant,
    Constant,
    Input,
    OutputSpec,
    SparseConstant,
)
from lucilite.tools.conformance.support import (
    BLOCKWISE_BUG,
    DYNAMIC_RANGE,
    MISMATCHED_WEIGHTS,
    PLAIN_BLOCK_SIZE,
    SPARSE_BUG,
    Conditions,
    on_litert,
    on_micro,
)

DENSE = "FULLY_CONNECTED"
_BY_INT2 = LayerTypes("int8", "int2", "int32"), LayerTypes("int16", "int2", "int64")
_BLOCKWISE_FORMATS = *blockwise_formats("float32", "float32"), *blockwise_formats("int8", "int32")
_FLOAT16_FORMATS = [LayerTypes("float16", "int4", bias) for bias in ("float16", "float32")]
_HYBRIDS = HYBRID, HYBRID_INT4, HYBRID_UINT8, LayerTypes("float32", "int2", "float32")
_MISREAD: Conditions = {
    **MISMATCHED_WEIGHTS,
    "it takes the type of 8-bit inputs from the output, and uint8 for an int16 one": lambda op: (
        op.type(0) in ("int8", "uint8") and op.type(0) != op.output_type.replace("int16", "uint8")
    ),
    "it reads the bias beside 8-bit inputs as int32": lambda op: (
        op.type(0) in ("int8", "uint8") and op.type(2) == "int64"
    ),
}

on_micro(DENSE, "float32 int8 int16", own_arithmetic=True, refuses=DYNAMIC_RANGE)
on_litert(DENSE, refuses=PLAIN_BLOCK_SIZE, misreads=_MISREAD)


@cases(DENSE, (FLOAT, INT8, UINT8, INT16), count=6)
@cases(DENSE, (INT16_NARROW, INT16_BY_INT16, INT8_BY_INT4, INT16_BY_INT4, *_BY_INT2), count=3)
@cases(DENSE, _HYBRIDS, count=6, exact=True)
def layers(draw: Draw, name: str, types: LayerTypes, kind: type[Input] = Constant) -> Case:
    units, depth = draw.pick(1, 3, 8, 17, 40, 64), draw.pick(1, 5, 16, 37, 64, 700)
    x = draw.tensor((*draw.pick((1,), (3,), (2, 4), (50,)), depth), types.x)
    weights = types.random_weights(draw, (units, depth), 0, draw.flag(), kind)
    return one_operator(
        name,
        x,
        weights,
        types.random_bias(draw, x, weights) if draw.pick(False, True, True) else None,
        outputs=types.random_output(draw),
        fused_activation_function=draw.pick(*ACTIVATIONS),
        keep_num_dims=draw.flag(),
        asymmetric_quantize_inputs=types.is_hybrid and draw.flag(),
        **types.options,
    )


@cases(DENSE, ("float16", "float16-int8"), count=2)
def halves(draw: Draw, name: str, types: str) -> Case:
    return in_float16(layers(draw, name, FLOAT if types == "float16" else HYBRID))


@cases(DENSE, (FLOAT, INT8, UINT8, INT16, HYBRID))
def weights_at_run_time(draw: Draw, name: str, types: LayerTypes) -> Case:
    return layers(draw, name, types, Input)


@cases(DENSE, (INT8, UINT8, INT16, INT16_NARROW, INT16_BY_INT16), count=len(TIE_FACTORS))
def ties(draw: Draw, name: str, types: LayerTypes) -> Case:
    *inputs, output = types.sums_near_ties(draw)
    return one_operator(name, *inputs, outputs=output, **types.options)


@cases(DENSE, [HYBRID], count=2, exact=True)
def ties_and_rows_of_one_sign(draw: Draw, name: str, types: LayerTypes) -> Case:
    near_half = np.nextafter(np.float32(0.5), np.float32(0))
    row = np.array([127, near_half, -near_half, 0.5, -0.5, 1.5, -2.5, 2.5, near_half, -0.5, -127])
    x = np.array([row, [*row[:-1], -128], np.abs(row), -np.abs(row), 0 * row], types.x)
    identity = Constant(np.eye(row.size, dtype=types.weights), (1, 0))
    return one_operator(name, Input(draw.part(x)), identity, asymmetric_quantize_inputs=draw.flag())


@cases(DENSE, [HYBRID], count=2)
def activations_of_dynamic_range(draw: Draw, name: str, types: LayerTypes) -> Case:
    rows, depth, units = map(draw.size, (5, 9, 7))
    inputs = draw.tensor((rows, depth), types.x), types.random_weights(draw, (units, depth))
    return one_operator(name, *inputs, fused_activation_function=draw.pick("TANH", "SIGN_BIT"))


@edge_cases(DENSE, (INT8, UINT8), count=len(ACTIVATION_BOUNDS))
def activation_bounds(draw: Draw, name: str, types: LayerTypes) -> Case:
    activation, scale = draw.in_turn(ACTIVATION_BOUNDS)
    *inputs, output = every_result(draw, types, scale)
    return one_operator(name, *inputs, outputs=output, fused_activation_function=activation)


@edge_cases(DENSE, (INT8, UINT8, INT16))
def saturation(draw: Draw, name: str, types: LayerTypes) -> Case:
    *inputs, output = far_out_of_range(draw, types)
    return one_operator(name, *inputs, outputs=output, **types.options)


@edge_cases(DENSE, (INT8, UINT8), count=4)
def exact_multipliers(draw: Draw, name: str, types: LayerTypes) -> Case:
    *inputs, output = huge_sums_near_ties(
        draw, types, types is INT8 and draw.in_turn([True, False])
    )
    return one_operator(name, *inputs, outputs=output)


@edge_cases(DENSE, (INT8, UINT8, INT16), count=len(LARGE_SUMS))
def largest_sums(draw: Draw, name: str, types: LayerTypes) -> Case:
    count, sign = draw.in_turn(LARGE_SUMS)
    depth, units = draw.within("channels", count), draw.within("channels", 5)
    *inputs, output = large_sums(draw, types, ((6, depth), (units, depth)), 0, sign)
    return one_operator(name, *inputs, outputs=output, **types.options)


@edge_cases(DENSE, [INT8], count=100)
@edge_cases(DENSE, OTHER_FORMATS, count=24)
def combinations(draw: Draw, name: str, types: LayerTypes) -> Case:
    chosen = draw.combination(
        rows=((1,), (1,), (2,), (5,), (8,), (1, 3), (2, 5), (2, 1, 3)),
        depth=(1, 2, 3, 4, 8, 15, 16, 37, 130),
        units=CHANNEL_COUNTS,
        layout=("rows", "rows", "keep_num_dims", "flattened"),
        has_bias=(True, True, False),
        **NUMBER_FACTORS,
    )
    depth, units = (draw.within("channels", chosen[each]) for each in ("depth", "units"))
    shapes = (*chosen["rows"], depth), (units, depth)
    if chosen["layout"] == "flattened":  # Each row spans two axes of the input.
        shapes = (*chosen["rows"][-2:], 2, depth), (units, 2 * depth)
    x, weights, bias, output = edge_layer(draw, types, shapes, 0, chosen)
    return one_operator(
        name,
        x,
        weights,
        bias if chosen["has_bias"] else None,
        outputs=output,
        fused_activation_function=activation_of(draw, chosen),
        keep_num_dims=chosen["layout"] == "keep_num_dims",
        **types.options,
    )


@edge_cases(DENSE, (INT8, *OTHER_FORMATS))
def changing_weights(draw: Draw, name: str, types: LayerTypes) -> Case:
    depth, units = draw.within("channels", 21), draw.within("channels", 7)
    shapes = (2, depth), (units, depth)
    x, stored, bias, output = edge_layer(draw, types, shapes, 0, USUAL_NUMBERS)
    weights = Input(stored.values, stored.quantization, later=[np.flip(stored.values).copy()])
    return one_operator(name, x, weights, bias, outputs=output, **types.options)


# Rows, depth and units.
_LARGE_SIZES = (PAST_65536, 2, 2), (3, PAST_4096, 19), (2, 2, PAST_65536), (PAST_256, 256, 257)


@edge_cases(DENSE, [INT8], count=len(_LARGE_SIZES) + 1)
@edge_cases(DENSE, OTHER_FORMATS, count=len(_LARGE_SIZES))
def large_sizes(draw: Draw, name: str, types: LayerTypes) -> Case:
    # Only int8 gets the deepest layer, whose float sums would depend too much on their order.
    rows, *sizes = draw.in_turn([*_LARGE_SIZES, *[(2, PAST_65536, 3)] * (types is INT8)])
    depth, units = (
        draw.up_to("channels", x) if x > 257 else draw.within("channels", x) for x in sizes
    )
    shapes = (draw.size(rows), depth), (units, depth)
    *inputs, output = edge_layer(draw, types, shapes, 0, USUAL_NUMBERS)
    options = types.options | {"fused_activation_function": activation_of(draw, USUAL_NUMBERS)}
    return one_operator(name, *inputs, outputs=output, **options)


@cases(DENSE, [INT16])
def sums_past_32_bits(draw: Draw, name: str, types: LayerTypes) -> Case:
    depth = draw.size(1000)
    x = Input(np.full((2, depth), 32767, types.x), (1, 0))
    weights = Constant(np.full((3, depth), -128, types.weights), (1, 0))
    return one_operator(name, x, weights, outputs=OutputSpec(types.x, (2**20, 0)))


@cases(DENSE, [INT8], count=2)
def weight_zero_point(draw: Draw, name: str, types: LayerTypes) -> Case:
    """The zero point of the weights is used only if they have a single scale."""
    depth, scales = draw.size(9), draw.pick([0.003], [0.003, 0.002])
    weights = Constant(draw.values((2, depth), types.weights), (scales, 40))
    return one_operator(name, draw.tensor((draw.size(7), depth), types.x), weights)


@cases(DENSE, [UINT8])
def int16_output_and_rows_across_axes(draw: Draw, name: str, types: LayerTypes) -> Case:
    x = draw.tensor((2, 3, 10), types.x)
    weights = types.random_weights(draw, (draw.size(5), 12))
    bias = types.random_bias(draw, x, weights)
    return one_operator(name, x, weights, bias, outputs=OutputSpec("int16", (0.001, 7)))


@cases(DENSE, [UINT8], count=2)
def shuffled_weights(draw: Draw, name: str, types: LayerTypes) -> Case:
    """The operator's second output is LiteRT's scratch memory, so it is not a model output."""
    x = draw.tensor((draw.pick(1, 4), 16 * draw.size(3)), types.x)
    weights = types.random_weights(draw, (4 * draw.size(50), x.values.shape[1]))
    outputs = [OutputSpec("int16", (0.002, 0)), OutputSpec("uint8", (1, 0), x.values.shape)]
    inputs = x, weights, types.random_bias(draw, x, weights)
    case = one_operator(name, *inputs, outputs=outputs, weights_format="SHUFFLED4x16INT8")
    return case.with_graph(outputs=case.graph.outputs[:1])


@cases(DENSE, [HYBRID_INT4], count=6)
def blockwise_weights(draw: Draw, name: str, types: LayerTypes) -> Case:
    scales = draw.uniform(0.01, 0.1, (12, draw.pick(1, 2, 4))).astype(np.float16)
    values = draw.values((12, 128), types.weights)
    weights = BlockwiseConstant(values, dtype=types.weights, scales=scales)
    inputs = draw.tensor((draw.size(3), 128), types.x), weights, draw.values(12, types.bias)
    case = one_operator(name, *inputs, fused_activation_function=draw.pick("NONE", "RELU"))
    return case.judged_by(BY_OPTIMIZED)


@cases(DENSE, _BLOCKWISE_FORMATS, count=3, micro_bug=BLOCKWISE_BUG)
@cases(DENSE, _FLOAT16_FORMATS, micro_bug=BLOCKWISE_BUG)
def block_shapes(draw: Draw, name: str, types: LayerTypes) -> Case:
    units, depth = draw.pick(3, 17, 40), draw.pick(64, 40, 37)
    x = draw.tensor((*draw.pick((1,), (3,), (2, 4)), depth), types.x)
    weights = random_blockwise(draw, (units, depth), types.weights, 1 / depth)
    scales = draw.uniform(0.01, 0.02, draw.pick(1, units))
    bias = Constant(draw.values(units, types.bias))
    if types.x == "int8":
        bias = Constant(draw.integers(-200, 200, units, np.int32), (scales, 0))
    return one_operator(
        name,
        x,
        weights,
        draw.pick(bias, bias, None),
        outputs=types.random_output(draw),
        fused_activation_function=draw.pick("NONE", "RELU", "RELU6"),
        keep_num_dims=draw.flag(),
        asymmetric_quantize_inputs=draw.flag(),
    )


@cases(DENSE, [HYBRID_INT4], count=2, micro_bug=BLOCKWISE_BUG)
def block_shapes_and_inputs_on_ties(draw: Draw, name: str, types: LayerTypes) -> Case:
    near_half = np.nextafter(np.float32(0.5), np.float32(0))
    row = np.array([127, near_half, -near_half, 0.5, -0.5, 1.5, -2.5, -127])
    x = np.array([row, [*row[:-1], -128], [200, *row[1:-1], -55], 0 * row], types.x)
    scales = np.ones((1, 1), np.float32)
    values = np.eye(8, dtype=np.int8)
    eye = BlockwiseConstant(values, dtype="int4", scales=scales, block_shape=(1, 8))
    return one_operator(name, Input(draw.part(x)), eye, asymmetric_quantize_inputs=draw.flag())


@cases(DENSE, [INT8], count=2, micro_bug=BLOCKWISE_BUG)
def block_shapes_and_results_on_ties(draw: Draw, name: str, types: LayerTypes) -> Case:
    x, weights, output = blockwise_ties(draw, (-1, 1))
    bias = Constant(weights.values.ravel().astype(np.int32), (5, 0))
    return one_operator(name, x, weights, bias, outputs=output)


def _with_quant_spec(draw: Draw, name: str, x: Input, **fields: object) -> Case:
    types, units = LayerTypes("float32", "int2", "float32"), draw.pick(3, 17, 40)
    weights = types.random_weights(draw, (units, x.values.shape[-1]), per_channel=True)
    spec = write_custom_options(name, {"spec": "cint2_fp32_int4_e8m0_drq", **fields})
    bias, activation = draw.pick(draw.values(units, "float32"), None), draw.pick(*ACTIVATIONS)
    return one_operator(
        name, x, weights, bias, quant_spec=spec, fused_activation_function=activation
    )


@cases(DENSE, "float32", count=4)
def four_bit_inputs(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor((draw.size(5), draw.pick(32, 96)), dtype)
    x.values[-1, -32:] *= draw.pick(100, 0)
    return _with_quant_spec(draw, name, x, act_dilation=draw.pick(1.5, 0, 0.1, 3))


@cases(DENSE, "float32", count=3)
def four_bit_inputs_beside_powers_of_two(draw: Draw, name: str, dtype: str) -> Case:
    """In float32, the logarithm of a value just above a power of two rounds to that power."""
    first = np.array(8.5 * 2.0 ** draw.pick(0, -10, 2), dtype).view(np.int32)
    largest = draw.part(np.arange(-2, 8, dtype=np.int32) + first).view(dtype)
    x = Input((largest[:, None] * np.linspace(1, -1, 32)).astype(dtype))
    return _with_quant_spec(draw, name, x, act_dilation=1.5)


@refusals(DENSE, "its quant_spec", count=3)
def unknown_quant_spec(draw: Draw, name: str, dtype: str) -> Case:
    wrong: list[dict[str, object]] = [
        {},
        {"act_dilation": -1},
        {"act_dilation": 1, "spec": "other"},
    ]
    fields = draw.pick(*wrong)
    return _with_quant_spec(draw, name, draw.tensor((1, 32), dtype), **fields)


def _sparse(draw: Draw, weights: Input, width: int) -> SparseConstant:
    """The weights as a sparse tensor, without about half of their blocks of 1 by `width`."""
    units, depth = weights.values.shape
    kept = draw.values((units, depth // width), "bool")
    kept[0, 0] = True
    return SparseConstant(weights.values, weights.quantization, kept=kept)


@cases(DENSE, (FLOAT, INT8, HYBRID), count=2, micro_bug=SPARSE_BUG)
def sparse_weights(draw: Draw, name: str, types: LayerTypes) -> Case:
    x = draw.tensor((draw.size(300), 16 * draw.size(4)), types.x)
    weights = types.random_weights(draw, (draw.size(20), x.values.shape[1]), 0, draw.flag())
    sparse = _sparse(draw, weights, 4 if types is FLOAT else 16)
    inputs = x, sparse, types.random_bias(draw, x, weights)
    return one_operator(name, *inputs, outputs=types.random_output(draw))


@cases(DENSE, [INT8], count=len(TIE_FACTORS), micro_bug=SPARSE_BUG)
def sparse_ties(draw: Draw, name: str, types: LayerTypes) -> Case:
    x, weights, bias, output = types.sums_near_ties(draw)
    x.values, weights.values = (np.pad(each.values, [(0, 0), (0, 15)]) for each in (x, weights))
    return one_operator(name, x, _sparse(draw, weights, 16), bias, outputs=output)


@refusals(DENSE, "is not made of rows")
def depths_that_differ(draw: Draw, name: str, dtype: str) -> Case:
    depth = draw.integer(2, 9)
    x, weights = draw.tensor((2, depth), dtype), draw.values((depth + 1, depth + 1), dtype)
    return one_operator(name, x, weights, keep_num_dims=True)


falls_back("the weights are int16", "FULLY_CONNECTED/*/int16-int16-int64")
falls_back(
    "the fused activation is (TANH|SIGN_BIT)",
    sometimes="FULLY_CONNECTED/activations_of_dynamic_range",
)
falls_back("the weights are shuffled", "FULLY_CONNECTED/shuffled_weights")
falls_back("ndarray.view", "FULLY_CONNECTED/weights_at_run_time/float32-int8-float32")
falls_back(
    "may exceed 32 bits", "FULLY_CONNECTED/sums_past_32_bits", "FULLY_CONNECTED/combinations"
)
