"""Cases for PAD, PADV2 and MIRROR_PAD."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lucilite.models.element_type import Array
from lucilite.models.graph import Shape
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import (
    cases,
    copy_cases,
    edge_cases,
    falls_back,
    refusals,
)
from lucilite.tools.conformance.generation.common import (
    FRAME_4K,
    HALVES,
    QUANTIZED,
    UP_TO_64_BITS,
    USUAL,
)
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.edges.geometry import image_within_limits
from lucilite.tools.conformance.generation.edges.tensors import (
    COMMON_TYPES,
    PAST_256,
    PAST_4096,
    PAST_65536,
    ZERO_POINTS,
    edge_input,
)
from lucilite.tools.conformance.generation.judges import Composed, RunBuiltin
from lucilite.tools.conformance.generation.operands import Constant, Input
from lucilite.tools.conformance.support import Conditions, on_litert, on_micro, runtime_shape

PADS = "PAD PADV2 MIRROR_PAD"
_LITERT_TYPES = f"{USUAL} {HALVES} bool"
_RANK_ABOVE_5: Conditions = {"its own kernels pad up to rank 5": lambda op: len(op.shape(0)) > 5}


@Composed
def _by_positions(
    litert: RunBuiltin, case: Case, x: Array, paddings: Array, *fill: Array
) -> list[Array]:
    """LiteRT pads the elements' int32 positions, one axis at a time. Position 0 is the padding."""
    (operator,) = case.graph.operators
    name, options = ("PAD", {}) if operator.name == "PADV2" else (operator.name, operator.options)
    positions = np.arange(1, x.size + 1, dtype=np.int32).reshape(x.shape)
    for axis, pair in enumerate(paddings.reshape(-1, 2).tolist()):
        before, size, after = positions.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        if any(pair):
            flat = positions.reshape(math.prod(before), size, math.prod(after))
            padded = litert(name, flat, [[0, 0], pair, [0, 0]], **options)
            positions = padded.reshape(*before, padded.shape[1], *after)
    output = case.graph.tensors[operator.outputs[0]]
    has_zero_point = str(output.type) in QUANTIZED.split() or output.type.packed_bits
    zero = output.quantization.zero_points[:1] if output.quantization and has_zero_point else [0]
    padding = np.asarray(fill[0] if fill else zero).astype(x.dtype)
    return [np.asarray(np.concatenate([padding.ravel(), x.ravel()]).take(positions))]


on_micro("PAD PADV2", "float32 int8 int16 int32", only_these_types=True, refuses=runtime_shape(1))
on_micro("MIRROR_PAD", "float32 int8", only_these_types=True)
on_litert(
    "PAD PADV2", _LITERT_TYPES, only_these_types=True, refuses=_RANK_ABOVE_5, judge=_by_positions
)
on_litert("MIRROR_PAD", judge=_by_positions)


def _long_last_axes(draw: Draw, rank: int) -> Shape:
    """Small leading axes, and two last ones that may each need several vectors."""
    last = (draw.pick(1, 2, 3, 7, 33, 150 if rank < 5 else 4) for _ in range(2))
    return draw.emptied(*(*draw.ints(1, 4, max(rank - 2, 0)).tolist(), *last)[-rank:])


def _mode(draw: Draw, name: str) -> str | None:
    return draw.pick("REFLECT", "SYMMETRIC") if name == "MIRROR_PAD" else None


def _widest(shape: Shape, mode: str | None) -> Array:
    """The largest legal paddings. PAD has no limit, so it gets more than the input's size."""
    beyond_the_size = {"REFLECT": -1, "SYMMETRIC": 0, None: 2}[mode]
    return np.array([(size + beyond_the_size,) * 2 for size in shape], np.int32)


def _pad_case(draw: Draw, name: str, x: Input, paddings: Any, mode: str | None) -> Case:
    if name == "MIRROR_PAD":
        return one_operator(name, x, paddings, mode=mode)
    fill = [draw.like(x, draw.pick((), (1,)), draw.kind())] if name == "PADV2" else []
    return one_operator(name, x, paddings, *fill)


@copy_cases("PAD PADV2", _LITERT_TYPES, count=5, empty=4)
@copy_cases("MIRROR_PAD", UP_TO_64_BITS, count=4)
def borders(draw: Draw, name: str, dtype: str) -> Case:
    mode = _mode(draw, name)
    shape = _long_last_axes(draw, draw.integer(1, 6 if mode else 5))
    largest = _widest(shape, mode) if mode else np.full((len(shape), 2), 5)
    is_padded = [[draw.pick(False, True, True)] for _ in shape]
    paddings = draw.ints(0, largest) * is_padded
    return _pad_case(draw, name, draw.tensor(shape, dtype), paddings.astype(np.int32), mode)


@cases(PADS, "float32 int8", count=2, exact=True)
def widest_borders(draw: Draw, name: str, dtype: str) -> Case:
    mode, shape = _mode(draw, name), draw.shape(1, 4)
    return _pad_case(draw, name, draw.tensor(shape, dtype), _widest(shape, mode), mode)


@cases(PADS, "float32 int8", count=2, exact=True)
def kinds_of_paddings(draw: Draw, name: str, dtype: str) -> Case:
    mode, shape = _mode(draw, name), draw.shape(1, 4)
    index_type = draw.index_type() if mode else draw.pick("int32", "int64", "int8", "int16")
    paddings = draw.pick(Constant, Input)(draw.ints(0, _widest(shape, mode)).astype(index_type))
    return _pad_case(draw, name, draw.tensor(shape, dtype), paddings, mode)


@cases("PAD", "int8 uint8", count=2)
def other_quantization(draw: Draw, name: str, dtype: str) -> Case:
    """The stored values are not rescaled, and the padding is the output's zero point."""
    x = draw.tensor(draw.shape(1, 4), dtype)
    return one_operator(name, x, draw.ints(1, 2, (x.values.ndim, 2)), outputs=draw.output(dtype))


# Before and after, for one axis. A mirror takes as much of it as it can.
_PAIRS = (0, 0), (0, 0), (0, 1), (1, 0), (1, 1), (3, 2), (1, 9)


def _edge_case(draw: Draw, name: str, x: Input, pairs: Any, chosen: Mapping[str, Any]) -> Case:
    paddings = np.array([[draw.size(count + 1) - 1 for count in pair] for pair in pairs])
    if name == "MIRROR_PAD":
        paddings = np.minimum(paddings, _widest(x.values.shape, chosen["mode"]))
        return one_operator(name, x, paddings.astype(chosen["index_type"]), mode=chosen["mode"])
    fill = []
    if name == "PADV2":
        value = edge_input(draw, (), str(x.type), values=chosen["fill"]).values
        if chosen["fill"] == "zero":
            value = np.zeros_like(value)
        fill = [Constant(value, x.quantization)]
    return one_operator(name, x, paddings.astype(chosen["index_type"]), *fill)


@edge_cases(PADS, "int8", count=72, exact=True)
@edge_cases(PADS, COMMON_TYPES, count=16, exact=True)
def combinations(draw: Draw, name: str, dtype: str) -> Case:
    axes = "outer", "batch", "rows", "columns", "last"
    chosen = draw.combination(
        rank=(1, 2, 3, 4, 4, 4, 5),
        channels=(1, 3, 4, 7, 16, 34),
        image=((1, 1, 1), (2, 2, 3), (1, 1, 12), (1, 9, 10), (3, 10, 4)),
        zero_point=ZERO_POINTS,
        mode=("REFLECT", "SYMMETRIC"),
        fill=("uniform", "zero", "low", "extreme"),
        index_type=("int32", "int32", "int64"),
        calls=(1, 2),
        **dict.fromkeys(axes[2:], _PAIRS),
        **dict.fromkeys(axes[:2], _PAIRS[:1] * 2 + _PAIRS[2:4]),
    )
    rank, channels = (
        draw.within("rank", chosen["rank"]),
        draw.within("channels", chosen["channels"]),
    )
    shape = (2, *map(draw.size, chosen["image"]), channels)[-rank:]
    x = edge_input(draw, shape, dtype, chosen["zero_point"], calls=chosen["calls"])
    return _edge_case(draw, name, x, [chosen[axis] for axis in axes[-rank:]], chosen)


# A shape, and its paddings.
_LARGE_SIZES = (
    ((PAST_256, 2, 2, 3), ((1, 0), (1, 0), (0, 1), (0, 0))),
    ((1, PAST_65536, 2, 1), ((0, 0), (300, 2), (0, 0), (0, 0))),
    ((1, 2, PAST_65536, 1), ((0, 0), (0, 0), (2, 300), (0, 0))),
    ((1, 2, 2, PAST_4096), ((0, 0), (1, 0), (0, 1), (PAST_256, 130))),
    ((2, 67, 70, 19), ((0, 0), (2, 1), (1, 2), (0, 0))),
)


@edge_cases(PADS, f"int8 {COMMON_TYPES}", count=len(_LARGE_SIZES), exact=True)
def large_sizes(draw: Draw, name: str, dtype: str) -> Case:
    shape, pairs = draw.in_turn(_LARGE_SIZES)
    x = edge_input(draw, image_within_limits(draw, shape), dtype)
    mode = draw.in_turn(["REFLECT", "SYMMETRIC"])
    return _edge_case(
        draw, name, x, pairs, {"mode": mode, "fill": "uniform", "index_type": "int32"}
    )


@cases(PADS, "float32 int8", count=2, exact=True, large=True)
def frame_4k(draw: Draw, name: str, dtype: str) -> Case:
    mode, shape = _mode(draw, name), (1, *map(draw.size, FRAME_4K), draw.size(3))
    paddings = np.minimum(draw.ints(1, 9, (4, 2)), _widest(shape, mode))
    paddings[[0, 3]] = 0
    return _pad_case(draw, name, draw.tensor(shape, dtype), paddings, mode)


@refusals(PADS, "are negative", count=2)
def negative_paddings(draw: Draw, name: str, dtype: str) -> Case:
    paddings = np.ones((draw.integer(1, 4), 2), np.int32)
    paddings.flat[draw.integer(0, paddings.size - 1)] = -1
    return _pad_case(
        draw, name, draw.tensor([3] * len(paddings), dtype), paddings, _mode(draw, name)
    )


@refusals(PADS, "must have shape")
def paddings_for_another_rank(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor(draw.shape(1, 3), dtype)
    return _pad_case(draw, name, x, np.zeros((4, 2), np.int32), _mode(draw, name))


@refusals("MIRROR_PAD", "by at most", "float32 int8", count=2)
def beyond_the_mirror(draw: Draw, name: str, dtype: str) -> Case:
    mode, shape = _mode(draw, name), draw.shape(1, 4)
    paddings = _widest(shape, mode)
    paddings.flat[draw.integer(0, paddings.size - 1)] += 1
    return _pad_case(draw, name, draw.tensor(shape, dtype), paddings, mode)


@refusals("PADV2", "they must be equal", "int8 uint8")
def fill_of_other_quantization(draw: Draw, name: str, dtype: str) -> Case:
    x, fill = draw.tensor([3], dtype), draw.tensor((), dtype, kind=Constant)
    return one_operator(name, x, [[1, 1]], fill)


falls_back("depend on data", sometimes="*PAD*/kinds_of_paddings")
falls_back("the fill value is not constant", sometimes="PADV2")
