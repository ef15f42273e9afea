"""Cases for the transposed convolutions."""

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from lucilite.models.element_type import Array
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, edge_cases, falls_back, refusals
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.edges.geometry import (
    COMMON_FORMS,
    WINDOW_FACTORS,
    Geometry,
    large_geometries,
)
from lucilite.tools.conformance.generation.edges.weighted import (
    ACTIVATION_BOUNDS,
    LARGE_SUMS,
    NUMBER_FACTORS,
    OTHER_FORMATS,
    USUAL_NUMBERS,
    LayerOperands,
    activation_of,
    edge_layer,
    every_result,
    far_out_of_range,
    huge_sums_near_ties,
    large_sums,
)
from lucilite.tools.conformance.generation.judges import BY_XNNPACK, Equivalent, in_float16
from lucilite.tools.conformance.generation.layers import (
    FLOAT,
    HYBRID,
    INT8,
    INT16,
    INT16_NARROW,
    TIE_FACTORS,
    UINT8,
    LayerTypes,
    window_options,
    window_spans,
)
from lucilite.tools.conformance.generation.operands import OutputSpec
from lucilite.tools.conformance.support import (
    DYNAMIC_RANGE,
    XNNPACK_ONLY,
    Conditions,
    on_litert,
    on_micro,
)

_NARROW_BIAS = "it misreads an int32 bias with int16 inputs"
_BUGS: Conditions = {_NARROW_BIAS: lambda op: op.type(2) == "int16" and op.type(3) == "int32"}

on_micro("TRANSPOSE_CONV", "float32 int8 int16", refuses=DYNAMIC_RANGE, bugs=_BUGS)
on_litert("Convolution2DTransposeBias", refuses=XNNPACK_ONLY, judge=BY_XNNPACK)


@cases("TRANSPOSE_CONV", (INT8, UINT8, INT16), count=len(TIE_FACTORS))
@cases("TRANSPOSE_CONV", [INT16_NARROW], count=len(TIE_FACTORS), micro_bug=_NARROW_BIAS)
def ties(draw: Draw, name: str, types: LayerTypes) -> Case:
    return _on_one_row(name, types, types.sums_near_ties(draw))


def _on_one_row(
    name: str, types: LayerTypes, operands: LayerOperands, activation: str = "NONE"
) -> Case:
    """Turn rows of inputs and of weights into a transposed convolution with a 1x1 window."""
    x, weights, bias, output = operands
    x.values, weights.values = x.values[None, None], weights.values[:, None, None]
    shape = [*x.values.shape[:3], bias.values.size]
    options = types.options | {"fused_activation_function": activation}
    return one_operator(name, shape, weights, x, bias, outputs=output, **options)


@edge_cases("TRANSPOSE_CONV", (INT8, UINT8), count=len(ACTIVATION_BOUNDS))
def activation_bounds(draw: Draw, name: str, types: LayerTypes) -> Case:
    activation, scale = draw.in_turn(ACTIVATION_BOUNDS)
    return _on_one_row(name, types, every_result(draw, types, scale), activation)


@edge_cases("TRANSPOSE_CONV", (INT8, UINT8, INT16))
def saturation(draw: Draw, name: str, types: LayerTypes) -> Case:
    return _on_one_row(name, types, far_out_of_range(draw, types))


@edge_cases("TRANSPOSE_CONV", (INT8, UINT8), count=4)
def exact_multipliers(draw: Draw, name: str, types: LayerTypes) -> Case:
    per_channel = types is INT8 and draw.in_turn([True, False])
    return _on_one_row(name, types, huge_sums_near_ties(draw, types, per_channel))


@edge_cases("TRANSPOSE_CONV", (INT8, UINT8, INT16), count=len(LARGE_SUMS))
def largest_sums(draw: Draw, name: str, types: LayerTypes) -> Case:
    count, sign = draw.in_turn(LARGE_SUMS)
    depth, filters = draw.within("channels", count), draw.within("channels", 5)
    return _on_one_row(
        name, types, large_sums(draw, types, ((6, depth), (filters, depth)), 0, sign)
    )


def _edge_case(
    draw: Draw, name: str, types: LayerTypes, sizes: Geometry, chosen: Mapping[str, Any]
) -> Case:
    """`sizes` are those of the forward convolution, so their image is this operator's output."""
    batch, *sides, channels = sizes.input_shape
    covered = np.subtract(sides, np.subtract(sizes.window, 1) * (sizes.padding == "VALID"))
    shape = batch, *(-(-covered // sizes.stride)).tolist(), channels
    shapes = shape, (sizes.filters, *sizes.window, channels)
    share = sizes.share_inside / np.minimum(sizes.stride, sizes.window).prod()
    x, weights, bias, output = edge_layer(draw, types, shapes, 0, chosen, share)
    inputs = [batch, *sides, sizes.filters], weights, x, *[bias] * chosen.get("has_bias", 1)
    options = (
        sizes.options() | types.options | {"fused_activation_function": activation_of(draw, chosen)}
    )
    return one_operator(name, *inputs, outputs=output, **options)


@edge_cases("TRANSPOSE_CONV", [INT8], count=80)
@edge_cases("TRANSPOSE_CONV", OTHER_FORMATS, count=20)
def combinations(draw: Draw, name: str, types: LayerTypes) -> Case:
    factors: dict[str, Any] = {
        "window": ((1, 1), (2, 2), (3, 3), (3, 1), (1, 4), (4, 4), (5, 3), (5, 5)),
        "stride": ((1, 1), (1, 2), (2, 1), (2, 2), (2, 2), (3, 4)),
        "image": ((1, 1), (2, 3), (13, 1), (1, 18), (8, 8), (9, 9), (7, 12)),
        "channels": (1, 3, 4, 8, 16, 21, 34),
        "filters": (1, 3, 4, 8, 16, 21, 34),
        "has_bias": (True, True, False),
    }
    chosen = draw.combination(**WINDOW_FACTORS | NUMBER_FACTORS | factors)
    return _edge_case(draw, name, types, Geometry.drawn(draw, chosen), chosen)


@edge_cases("TRANSPOSE_CONV", [INT8], count=len(COMMON_FORMS))
@edge_cases("TRANSPOSE_CONV", OTHER_FORMATS, count=len(COMMON_FORMS) // 2)
def common_forms(draw: Draw, name: str, types: LayerTypes) -> Case:
    sizes = Geometry.drawn(draw, draw.in_turn(COMMON_FORMS))
    return _edge_case(draw, name, types, sizes, USUAL_NUMBERS)


@edge_cases("TRANSPOSE_CONV", (INT8, *OTHER_FORMATS), count=len(large_geometries("dilation")))
def large_sizes(draw: Draw, name: str, types: LayerTypes) -> Case:
    sizes = Geometry.drawn(draw, draw.in_turn(large_geometries("dilation")))
    return _edge_case(draw, name, types, sizes, USUAL_NUMBERS)


def _transposed_extents(
    draw: Draw, inputs: Array, taps: Array, options: dict[str, Any], axes: str
) -> Array:
    """An output size that the forward convolution would reduce to the size `inputs`."""
    strides = np.array([options[f"stride_{axis}"] for axis in axes])
    first = 1 if options["padding"] == "SAME" else window_spans(taps, options, axes)
    extents: Array = (inputs - 1) * strides + first + draw.ints(0, strides - 1)
    return extents


@cases("TRANSPOSE_CONV", (FLOAT, INT8, UINT8, INT16), count=5)
@cases("TRANSPOSE_CONV", [HYBRID], count=3)
@cases("TRANSPOSE_CONV", [INT16_NARROW], count=3, micro_bug=_NARROW_BIAS)
def transposed_windows(draw: Draw, name: str, types: LayerTypes) -> Case:
    inputs = draw.ints(1, 8, 2)
    taps = draw.ints(1, 5, 2)
    options = window_options(draw, "hw", dilated=False) | types.options
    depth, channels = (draw.pick(1, 3, 8, 19, 32) for _ in range(2))
    x = draw.tensor((draw.integer(1, 2), *inputs, depth), types.x)
    per_channel = draw.flag() or types.is_hybrid
    weights = types.random_weights(draw, (channels, *taps, depth), 0, per_channel)
    shape = len(x.values), *_transposed_extents(draw, inputs, taps, options, "hw"), channels
    bias = [types.random_bias(draw, x, weights)] * draw.flag()
    operands = draw.kind()(np.array(shape, np.int32)), weights, x, *bias
    return one_operator(name, *operands, outputs=types.random_output(draw), **options)


@cases("TRANSPOSE_CONV", "float16", count=2)
def halves(draw: Draw, name: str, dtype: str) -> Case:
    return in_float16(transposed_windows(draw, name, FLOAT))


@cases("CONV_3D_TRANSPOSE", count=8)
def transposed_volumes(draw: Draw, name: str, dtype: str) -> Case:
    (inputs, taps), (depth, channels) = draw.ints(1, 3, (2, 3)), draw.shape(2)
    options = window_options(draw, "dhw")
    x = draw.tensor((draw.integer(1, 2), *inputs, depth), dtype)
    shape = len(x.values), *_transposed_extents(draw, inputs, taps, options, "dhw"), channels
    weights = FLOAT.random_weights(draw, (*taps, channels, depth), 3)
    bias = FLOAT.random_bias(draw, x, weights, 3)
    return one_operator(name, np.array(shape, np.int32), weights, x, bias, **options)


@cases("Convolution2DTransposeBias", count=4)
def mediapipe_windows(draw: Draw, name: str, dtype: str) -> Case:
    """LiteRT's reference lacks this custom operator, so it runs the same TRANSPOSE_CONV."""
    padding = draw.pick("SAME", "VALID")
    strides = draw.ints(1, 3, 2)
    inputs = draw.ints(1, 7, 2)
    taps, (depth, channels) = draw.ints(2, 5, 2), draw.shape(2)
    x = draw.tensor((draw.integer(1, 2), *inputs, depth), dtype)
    weights = FLOAT.random_weights(draw, (channels, *taps, depth))
    bias = FLOAT.random_bias(draw, x, weights)
    extents = inputs * strides if padding == "SAME" else (inputs - 1) * strides + taps
    shape = np.array([len(x.values), *extents, channels], np.int32)
    options: dict[str, Any] = {
        "outputs": OutputSpec(dtype),
        "padding": padding,
        "stride_h": strides[0],
        "stride_w": strides[1],
    }
    builtin = one_operator("TRANSPOSE_CONV", shape, weights, x, bias, **options)
    raw = struct.pack("<iii", 1 + (padding == "VALID"), *strides[::-1])
    custom = one_operator(name, x, weights, bias).with_custom_options(raw)
    return custom.judged_by(Equivalent(builtin))


@refusals("TRANSPOSE_CONV", "do not fit")
def weights_of_another_depth(draw: Draw, name: str, dtype: str) -> Case:
    depth = draw.integer(1, 4)
    inputs = draw.values((2, 3, 3, depth + 1), dtype), draw.tensor((1, 4, 4, depth), dtype)
    return one_operator(name, [1, 4, 4, 2], *inputs)


falls_back("three axes", "CONV_3D_TRANSPOSE")
falls_back("depend on data", sometimes="TRANSPOSE_CONV/transposed_windows")
