"""Cases for the pooling operators."""

import math
from dataclasses import replace

import numpy as np

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, edge_cases, refusals
from lucilite.tools.conformance.generation.common import (
    ACTIVATIONS,
    BYTES,
    CHANNELS,
    FULL_HD,
    QUANTIZED,
)
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.edges.geometry import (
    COMMON_FORMS,
    WINDOW_FACTORS,
    Geometry,
    large_geometries,
)
from lucilite.tools.conformance.generation.edges.tensors import (
    COMMON_TYPES,
    VALUES,
    ZERO_POINTS,
    edge_input,
    on_grid,
)
from lucilite.tools.conformance.generation.edges.weighted import ACTIVATION_BOUNDS, OUTPUT_SCALES
from lucilite.tools.conformance.generation.judges import in_float16
from lucilite.tools.conformance.generation.operands import Input
from lucilite.tools.conformance.generation.values import every_value
from lucilite.tools.conformance.support import on_micro

POOLS = "MAX_POOL_2D AVERAGE_POOL_2D"
_LITERT_TYPES = f"float32 {QUANTIZED}"

on_micro(POOLS, "float32 int8 int16")
on_micro("L2_POOL_2D", "float32", infers_shape=True)


@cases(POOLS, _LITERT_TYPES, count=6)
@cases("L2_POOL_2D", count=4)
def windows(draw: Draw, name: str, dtype: str) -> Case:
    taps, strides = draw.ints(1, 4, 2), draw.ints(1, 3, 2)
    shape = draw.integer(1, 2), *(taps + draw.ints(0, [7, 19])), draw.pick(*CHANNELS)
    return one_operator(
        name,
        draw.tensor(shape, dtype),
        padding=draw.pick("VALID", "SAME"),
        filter_height=taps[0],
        filter_width=taps[1],
        stride_h=strides[0],
        stride_w=strides[1],
        fused_activation_function=draw.pick(*ACTIVATIONS),
    )


@cases(POOLS, "float16", count=2)
def halves(draw: Draw, name: str, dtype: str) -> Case:
    return in_float16(windows(draw, name, "float32"))


@cases("AVERAGE_POOL_2D", _LITERT_TYPES, count=2)
def whole_image(draw: Draw, name: str, dtype: str) -> Case:
    side = draw.size(draw.pick(6, 40))
    x = draw.tensor((draw.size(2), side, side, draw.size(70)), dtype)
    return one_operator(name, x, filter_height=side, filter_width=side, padding="VALID")


@cases(POOLS, "int8", count=2)
def window_larger_than_the_image(draw: Draw, name: str, dtype: str) -> Case:
    x, size = draw.tensor((1, *draw.shape(3)), dtype), draw.pick(8, 60001)
    return one_operator(name, x, filter_height=size, filter_width=size, stride_w=2)


def _pooled(name: str, x: Input, sizes: Geometry, activation: str = "NONE") -> Case:
    options = sizes.options() | {"fused_activation_function": activation}
    return one_operator(
        name, on_grid(x), filter_height=sizes.window[0], filter_width=sizes.window[1], **options
    )


@edge_cases(POOLS, "int8", count=108)
@edge_cases(POOLS, COMMON_TYPES, count=24)
@edge_cases("L2_POOL_2D", count=24)
def combinations(draw: Draw, name: str, dtype: str) -> Case:
    windows = (1, 1), (2, 2), (2, 2), (3, 3), (3, 3), (3, 1), (1, 4), (4, 3), (7, 7)
    chosen = draw.combination(
        **WINDOW_FACTORS | {"window": windows},
        zero_point=ZERO_POINTS,
        values=VALUES,
        scale=OUTPUT_SCALES,
        activation=("NONE", "NONE", *ACTIVATIONS),
        calls=(1, 2),
    )
    sizes = Geometry.drawn(draw, chosen)
    numbers = (chosen[each] for each in ("zero_point", "values", "scale", "calls"))
    return _pooled(
        name, edge_input(draw, sizes.input_shape, dtype, *numbers), sizes, chosen["activation"]
    )


@edge_cases(POOLS, "int8", count=len(COMMON_FORMS))
@edge_cases(POOLS, COMMON_TYPES, count=len(COMMON_FORMS) // 2)
def common_forms(draw: Draw, name: str, dtype: str) -> Case:
    sizes = Geometry.drawn(draw, draw.in_turn(COMMON_FORMS))
    return _pooled(name, edge_input(draw, sizes.input_shape, dtype), sizes)


@edge_cases("L2_POOL_2D", count=len(large_geometries("filters", "dilation")))
@edge_cases(POOLS, _LITERT_TYPES, count=len(large_geometries("filters", "dilation")))
def large_sizes(draw: Draw, name: str, dtype: str) -> Case:
    sizes = Geometry.drawn(draw, draw.in_turn(large_geometries("filters", "dilation")))
    x = edge_input(draw, sizes.input_shape, dtype)
    if math.prod(sizes.window) > 9:  # Otherwise the largest value of each window would be the same.
        x.values = np.sort(x.values, None).reshape(x.values.shape)
    return _pooled(name, x, sizes)


@edge_cases(POOLS, BYTES, count=len(ACTIVATION_BOUNDS))
def activation_bounds(draw: Draw, name: str, dtype: str) -> Case:
    """Each window holds one value, and every value has a window."""
    activation, scale = draw.in_turn(ACTIVATION_BOUNDS)
    values = draw.part(every_value(dtype)).repeat(4).reshape(-1, 2, 2).transpose(1, 2, 0)[None]
    x = Input(values.copy(), (scale, np.iinfo(dtype).min + 100))
    return _pooled(name, x, Geometry(window=(2, 2), padding="VALID"), activation)


# Kernels take a window's elements in passes of 4, 8, 9 or 16. These leave every remainder of 8.
_WINDOWS = (2, 5), (1, 11), (7, 2), (3, 5), (4, 4), (1, 17), (5, 4), (7, 3), (3, 6)


@edge_cases(POOLS, _LITERT_TYPES, count=len(_WINDOWS))
def every_element(draw: Draw, name: str, dtype: str) -> Case:
    """Each element of the window holds the largest value of one channel."""
    sides = draw.in_turn(_WINDOWS)
    window = tuple(draw.within("window", side) for side in sides)
    x = edge_input(draw, (1, *window, math.prod(window)), dtype, values="low")
    peaks = edge_input(draw, x.values.shape, dtype, values="high").values
    x.values = np.where(np.eye(math.prod(window), dtype=bool).reshape(peaks.shape), peaks, x.values)
    return _pooled(name, x, Geometry(window=window, padding="VALID"))


@edge_cases(POOLS, _LITERT_TYPES, count=6)
def largest_sums(draw: Draw, name: str, dtype: str) -> Case:
    """Whole images of values near a limit. The last element holds a channel's largest value."""
    side, values = draw.in_turn([(side, x) for side in (7, 18, 48) for x in ("high", "low")])
    side = draw.within("window", side)
    sizes = Geometry.drawn(draw, {"image": (side, side), "channels": 21, "padding": "VALID"})
    x = edge_input(draw, sizes.input_shape, dtype, "lowest", values)
    x.values[0, -1, -1, ::2] = edge_input(draw, (), dtype, values="high").values
    return _pooled(name, x, replace(sizes, window=sizes.image))


@cases(POOLS, "float32 int8", large=True)
def full_hd(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor((1, *map(draw.size, FULL_HD), draw.size(8)), dtype)
    return one_operator(name, x, filter_height=3, filter_width=3, stride_h=2, stride_w=2)


@refusals(f"{POOLS} L2_POOL_2D", "must be positive")
def stride_of_zero(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor(draw.shape(4), dtype)
    return one_operator(name, x, filter_height=1, filter_width=1, stride_h=0)
