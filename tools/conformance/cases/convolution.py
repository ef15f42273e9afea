"""Cases for CONV_2D, DEPTHWISE_CONV_2D and CONV_3D."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, edge_cases, falls_back, refusals
from lucilite.tools.conformance.generation.common import CHANNELS, FULL_HD
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.edges.geometry import (
    CHANNEL_COUNTS,
    COMMON_FORMS,
    DILATIONS,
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
from lucilite.tools.conformance.generation.judges import Equivalent, in_float16
from lucilite.tools.conformance.generation.layers import (
    FLOAT,
    HYBRID,
    HYBRID_INT4,
    HYBRID_UINT8,
    INT8,
    INT8_BY_INT4,
    INT16,
    INT16_BY_INT4,
    INT16_NARROW,
    TIE_FACTORS,
    UINT8,
    LayerTypes,
    window_options,
    window_spans,
)
from lucilite.tools.conformance.generation.operands import Constant, Input
from lucilite.tools.conformance.support import (
    DYNAMIC_RANGE,
    MISMATCHED_WEIGHTS,
    misread,
    on_litert,
    on_micro,
)

PLANAR = "CONV_2D DEPTHWISE_CONV_2D"
_OTHER_WEIGHTS = misread(1, "weights", "float32 float16 int8 uint8 int4")

on_micro(PLANAR, "float32 int8 int16", refuses=DYNAMIC_RANGE)
on_litert(
    "CONV_2D",
    refuses={"it needs a bias": lambda op: len(op.inputs) < 3},
    misreads=_OTHER_WEIGHTS,
)
on_litert("DEPTHWISE_CONV_2D", misreads={**MISMATCHED_WEIGHTS, **_OTHER_WEIGHTS})


def _convolution(
    draw: Draw,
    name: str,
    types: LayerTypes,
    shape: Any,
    taps: Any,
    outputs: int,
    groups: int = 1,
    **options: Any,
) -> Case:
    """`outputs` is the number of output channels for each group, or the depth multiplier."""
    x = draw.tensor((*shape[:3], shape[3] * groups), types.x)
    if name == "CONV_2D":
        weights_shape, axis = (outputs * groups, *taps, shape[3]), 0
        options |= types.options
    else:
        weights_shape, axis = (1, *taps, shape[3] * outputs), 3
        options["depth_multiplier"] = outputs
    # LiteRT reads past the end of a single scale in these two kernels.
    needs_all_scales = types.is_hybrid and (groups > 1 or name != "CONV_2D")
    weights = types.random_weights(draw, weights_shape, axis, draw.flag() or needs_all_scales)
    bias = types.random_bias(draw, x, weights, axis)
    return one_operator(name, x, weights, bias, outputs=types.random_output(draw), **options)


def _outputs(draw: Draw, name: str) -> int:
    counts = (1, 3, 8, 11, 16, 27, 32, 40, 70) if name == "CONV_2D" else (1, 1, 2, 3)
    return int(draw.pick(*counts))


@cases(PLANAR, (FLOAT, INT8, UINT8), count=8)
@cases(PLANAR, (INT16, INT8_BY_INT4), count=3)
@cases("CONV_2D", (INT16_NARROW, INT16_BY_INT4), count=3)
@cases(PLANAR, [HYBRID], count=6, exact=True)
@cases("CONV_2D", (HYBRID_INT4, HYBRID_UINT8), count=3, exact=True)
def windows(draw: Draw, name: str, types: LayerTypes, groups: int = 1) -> Case:
    taps, options = [draw.pick(1, 1, 2, 3, 3, 5) for _ in "hw"], window_options(draw, "hw")
    extents = window_spans(taps, options, "hw") + draw.ints(0, [7, 28])
    shape = draw.integer(1, 2), *extents, draw.pick(*CHANNELS)
    return _convolution(draw, name, types, shape, taps, _outputs(draw, name), groups, **options)


@cases(PLANAR, ("float16", "float16-int8"), count=2)
def halves(draw: Draw, name: str, types: str) -> Case:
    return in_float16(windows(draw, name, FLOAT if types == "float16" else HYBRID))


@cases("CONV_2D", (FLOAT, INT8, UINT8, INT16, HYBRID))
def groups(draw: Draw, name: str, types: LayerTypes) -> Case:
    return windows(draw, name, types, groups=draw.integer(2, 3))


@cases("CONV_2D", (FLOAT, INT8, UINT8, INT16, HYBRID), count=2)
def many_groups(draw: Draw, name: str, types: LayerTypes) -> Case:
    """With one input channel for each group, this is a depthwise convolution."""
    taps, options = [draw.pick(3, 1, 2) for _ in "hw"], window_options(draw, "hw")
    extents = window_spans(taps, options, "hw") + draw.ints(0, [3, 7])
    shape, groups = (draw.integer(1, 2), *extents, draw.pick(1, 3)), draw.size(70)
    return _convolution(draw, name, types, shape, taps, draw.pick(1, 2, 5), groups, **options)


@cases(PLANAR, (FLOAT, INT8), count=5)
def three_by_three(draw: Draw, name: str, types: LayerTypes) -> Case:
    """The most common layer, at sizes for which the cpu backend uses Winograd's algorithm."""
    shape = (1, *(4 * draw.ints(2, [4, 9]) - draw.ints(0, 3, 2)), draw.pick(16, 19, 32, 48, 64))
    outputs = draw.pick(16, 27, 32, 48, 65) if name == "CONV_2D" else 1
    return _convolution(draw, name, types, shape, (3, 3), outputs, **window_options(draw, axes=""))


@cases("CONV_2D", (FLOAT, INT8, UINT8), count=3)
def pointwise(draw: Draw, name: str, types: LayerTypes) -> Case:
    shape = map(draw.size, draw.pick((1, 23, 17, 5), (1, 1, 1, 700), (3, 7, 7, 130)))
    return _convolution(draw, name, types, tuple(shape), (1, 1), draw.size(150))


@cases(PLANAR, (FLOAT, INT8), large=True)
def full_hd(draw: Draw, name: str, types: LayerTypes) -> Case:
    shape = 1, *map(draw.size, FULL_HD), draw.size(3 if name == "CONV_2D" else 8)
    return _convolution(draw, name, types, shape, (3, 3), 8 if name == "CONV_2D" else 1)


def _on_one_row(
    name: str, types: LayerTypes, operands: LayerOperands, activation: str = "NONE"
) -> Case:
    """Turn a column of inputs and a column of weights into a convolution."""
    x, weights, bias, output = operands
    x.values = x.values.reshape(1, 1, -1, 1)
    if name == "CONV_2D":
        weights.values, options = weights.values.reshape(-1, 1, 1, 1), types.options
    else:
        weights.values, options = (
            weights.values.reshape(1, 1, 1, -1),
            {"depth_multiplier": bias.values.size},
        )
        weights.quantization = *weights.quantization[:2], 3
    options["fused_activation_function"] = activation
    return one_operator(name, x, weights, bias, outputs=output, **options)


@cases(PLANAR, (INT8, UINT8, INT16), count=len(TIE_FACTORS))
def ties(draw: Draw, name: str, types: LayerTypes) -> Case:
    return _on_one_row(name, types, types.sums_near_ties(draw))


@edge_cases(PLANAR, (INT8, UINT8), count=len(ACTIVATION_BOUNDS))
def activation_bounds(draw: Draw, name: str, types: LayerTypes) -> Case:
    activation, scale = draw.in_turn(ACTIVATION_BOUNDS)
    return _on_one_row(name, types, every_result(draw, types, scale), activation)


@edge_cases(PLANAR, (INT8, UINT8, INT16))
def saturation(draw: Draw, name: str, types: LayerTypes) -> Case:
    return _on_one_row(name, types, far_out_of_range(draw, types))


@edge_cases(PLANAR, (INT8, UINT8), count=4)
def exact_multipliers(draw: Draw, name: str, types: LayerTypes) -> Case:
    per_channel = types is INT8 and draw.in_turn([True, False])
    return _on_one_row(name, types, huge_sums_near_ties(draw, types, per_channel))


@edge_cases(PLANAR, (INT8, UINT8, INT16), count=len(LARGE_SUMS))
def largest_sums(draw: Draw, name: str, types: LayerTypes) -> Case:
    count, sign = draw.in_turn(LARGE_SUMS)
    if name == "CONV_2D":
        side, channels = 1 if count < 9 else 3, count if count < 9 else count // 9
    else:
        side, channels = round(count**0.5), 16
    side, channels = draw.within("window", side), draw.within("channels", channels)
    shape = 1, side + 1, side + 2, channels
    if name == "CONV_2D":
        weights, axis, options = (
            (draw.within("channels", 5), side, side, channels),
            0,
            types.options,
        )
    else:
        weights, axis, options = (1, side, side, channels), 3, {"depth_multiplier": 1}
    *inputs, output = large_sums(draw, types, (shape, weights), axis, sign)
    return one_operator(name, *inputs, outputs=output, padding="VALID", **options)


def _edge_case(
    draw: Draw, name: str, types: LayerTypes, sizes: Geometry, chosen: Mapping[str, Any]
) -> Case:
    """For DEPTHWISE_CONV_2D, `sizes.filters` is the depth multiplier."""
    options = sizes.options() | {"fused_activation_function": activation_of(draw, chosen)}
    options["dilation_h_factor"], options["dilation_w_factor"] = sizes.dilation
    groups = chosen.get("groups", 1)
    shape = *sizes.input_shape[:3], sizes.channels * groups
    if name == "CONV_2D":
        weights, axis = (sizes.filters * groups, *sizes.window, sizes.channels), 0
        options |= types.options
    else:
        weights, axis = (1, *sizes.window, sizes.channels * sizes.filters), 3
        options["depth_multiplier"] = sizes.filters
    *inputs, output = edge_layer(draw, types, (shape, weights), axis, chosen, sizes.share_inside)
    return one_operator(name, *inputs[: 2 + chosen.get("has_bias", 1)], outputs=output, **options)


@edge_cases(PLANAR, [INT8], count=128)
@edge_cases(PLANAR, OTHER_FORMATS, count=30)
def combinations(draw: Draw, name: str, types: LayerTypes) -> Case:
    factors = {**WINDOW_FACTORS, **NUMBER_FACTORS, "dilation": DILATIONS}
    factors["filters"] = CHANNEL_COUNTS if name == "CONV_2D" else (1, 1, 1, 1, 2, 3, 4, 8)
    chosen = draw.combination(**factors)
    return _edge_case(draw, name, types, Geometry.drawn(draw, chosen), chosen)


@edge_cases(PLANAR, [INT8], count=len(COMMON_FORMS))
@edge_cases(PLANAR, OTHER_FORMATS, count=len(COMMON_FORMS) // 2)
def common_forms(draw: Draw, name: str, types: LayerTypes) -> Case:
    sizes = Geometry.drawn(draw, draw.in_turn(COMMON_FORMS))
    sizes = sizes if name == "CONV_2D" else replace(sizes, filters=1)
    return _edge_case(draw, name, types, sizes, USUAL_NUMBERS)


@edge_cases("DEPTHWISE_CONV_2D", (INT8, FLOAT), count=6)
def no_bias(draw: Draw, name: str, types: LayerTypes) -> Case:
    chosen = draw.combination(**WINDOW_FACTORS, **NUMBER_FACTORS, filters=(1, 1, 2, 4))
    return _edge_case(draw, name, types, Geometry.drawn(draw, chosen), chosen | {"has_bias": False})


@edge_cases("CONV_2D", [INT8], count=6)
def groups_in_combinations(draw: Draw, name: str, types: LayerTypes) -> Case:
    sizes: dict[str, Any] = {"channels": (1, 3, 8), "filters": (1, 4, 5), "groups": (2, 3, 4)}
    chosen = draw.combination(**WINDOW_FACTORS | NUMBER_FACTORS | sizes)
    return _edge_case(draw, name, types, Geometry.drawn(draw, chosen), chosen)


@edge_cases(PLANAR, (INT8, *OTHER_FORMATS), count=len(large_geometries()))
def large_sizes(draw: Draw, name: str, types: LayerTypes) -> Case:
    wanted = draw.in_turn(large_geometries())
    sizes = Geometry.drawn(draw, wanted)
    if name != "CONV_2D":
        is_wide = next(iter(wanted)) == "filters"
        sizes = replace(sizes, channels=1) if is_wide else replace(sizes, filters=1)
    return _edge_case(draw, name, types, sizes, USUAL_NUMBERS)


@cases("CONV_2D", (FLOAT, INT8), count=2)
def weights_at_run_time_and_no_bias(draw: Draw, name: str, types: LayerTypes) -> Case:
    x = draw.tensor((1, *draw.shape(3)), types.x)
    shape = draw.integer(1, 9), 3, 3, x.values.shape[3]
    weights = types.random_weights(draw, shape, kind=draw.pick(Constant, Input))
    output = types.random_output(draw)
    zeros = types.random_bias(draw, x, weights)
    zeros.values[...] = 0
    case = one_operator(name, x, weights, *[None] * draw.flag(), outputs=output)
    return case.judged_by(Equivalent(one_operator(name, x, weights, zeros, outputs=output)))


@cases("CONV_3D", count=8)
def volumes(draw: Draw, name: str, dtype: str) -> Case:
    taps, options = draw.ints(1, 3, 3), window_options(draw, "dhw")
    extents = window_spans(taps, options, "dhw") + draw.ints(0, 3, 3)
    inputs, outputs = draw.shape(2)
    x = draw.tensor((draw.integer(1, 2), *extents, inputs), dtype)
    weights = FLOAT.random_weights(draw, (*taps, inputs, outputs), 4)
    bias = [FLOAT.random_bias(draw, x, weights, 4)] * draw.flag()
    return one_operator(name, x, weights, *bias, **options)


@refusals(PLANAR, "do not fit|must have one value for each|must be positive", count=3)
def operands_that_do_not_fit(draw: Draw, name: str, dtype: str) -> Case:
    """The weights do not fit the input, the bias does not fit the weights, or a stride is 0."""
    channels, biases, stride = draw.pick((4, 6, 1), (3, 5, 1), (3, 6, 0))
    shapes = (1, 5, 5, channels), (6, 3, 3, 3) if name == "CONV_2D" else (1, 3, 3, 6), (biases,)
    x, *constants = (draw.values(shape, dtype) for shape in shapes)
    return one_operator(name, Input(x), *constants, stride_w=stride)


falls_back("the weights are not constant", sometimes="CONV_2D/weights_at_run_time_and_no_bias")
