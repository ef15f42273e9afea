"""Cases for DEPTH_TO_SPACE and SPACE_TO_DEPTH."""

import numpy as np

from lucilite.models.element_type import Array
from lucilite.models.graph import Shape
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, copy_cases, edge_cases, refusals
from lucilite.tools.conformance.generation.common import FRAME_4K
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.edges.geometry import image_within_limits
from lucilite.tools.conformance.generation.edges.tensors import (
    PAST_256,
    PAST_1024,
    PAST_65536,
    ZERO_POINTS,
    edge_input,
)
from lucilite.tools.conformance.generation.judges import Composed, RunBuiltin
from lucilite.tools.conformance.support import on_litert, on_micro

DEPTH = "DEPTH_TO_SPACE SPACE_TO_DEPTH"
_LITERT_TYPES = "float32 int8 uint8 int32 int64"


@Composed
def _by_positions(litert: RunBuiltin, case: Case, x: Array) -> list[Array]:
    """LiteRT rearranges the elements' int32 positions, at rank 4."""
    (operator,) = case.graph.operators
    positions = np.arange(x.size, dtype=np.int32).reshape((1,) * (4 - x.ndim) + x.shape)
    return [x.take(litert(operator.name, positions, **operator.options))]


on_micro(DEPTH, "float32 int8", only_these_types=True, infers_shape=True)
on_litert(DEPTH, _LITERT_TYPES, only_these_types=True, judge=_by_positions)


def _input_shape(name: str, block: int, n: int, h: int, w: int, c: int) -> Shape:
    """`h` and `w` count blocks, and `c` is the number of channels of each pixel in a block."""
    return (n, h, w, c * block**2) if name == "DEPTH_TO_SPACE" else (n, h * block, w * block, c)


def _random_blocks(draw: Draw, name: str) -> tuple[Shape, int]:
    block, channels = draw.pick(1, 2, 3, 4, 5, 2), draw.pick(1, 2, 3, 4, 5, 8, 13, 16, 39)
    sizes = draw.emptied(*draw.ints(1, [2, 4, 69]).tolist(), channels)
    return _input_shape(name, block, *sizes), block


@copy_cases(DEPTH, _LITERT_TYPES, count=6, empty=4)
def blocks(draw: Draw, name: str, dtype: str) -> Case:
    shape, block = _random_blocks(draw, name)
    return one_operator(name, draw.tensor(shape, dtype), block_size=block)


@copy_cases(DEPTH, _LITERT_TYPES, count=4)
def channels_first(draw: Draw, name: str, dtype: str) -> Case:
    """A file stores the NCHW form as the usual operator between two transposes."""
    (n, h, w, c), block = _random_blocks(draw, name)
    x = draw.tensor((n, c, h, w), dtype)
    return one_operator(name, x, block_size=block, data_format="NCHW")


@cases(DEPTH, "float32 int8", count=2, exact=True)
def other_quantization(draw: Draw, name: str, dtype: str) -> Case:
    """The stored values are copied without being rescaled."""
    shape, block = _random_blocks(draw, name)
    x = draw.tensor(shape, dtype)
    return one_operator(name, x, outputs=draw.output(dtype), block_size=block)


@edge_cases(DEPTH, "int8", count=48, exact=True)
@edge_cases(DEPTH, "float32 uint8", count=16, exact=True)
def combinations(draw: Draw, name: str, dtype: str) -> Case:
    chosen = draw.combination(
        block=(1, 2, 2, 3, 4, 8),
        batch=(1, 2, 3),
        blocks=((1, 1), (1, 7), (5, 1), (4, 4), (9, 2), (3, 17)),
        channels=(1, 2, 3, 4, 7, 16, 34),
        zero_point=ZERO_POINTS,
        calls=(1, 2),
    )
    sizes = map(draw.size, (chosen["batch"], *chosen["blocks"], chosen["channels"]))
    shape = _input_shape(name, chosen["block"], *sizes)
    x = edge_input(draw, shape, dtype, chosen["zero_point"], calls=chosen["calls"])
    return one_operator(name, x, block_size=chosen["block"])


# A block size, and the sizes that `_input_shape` takes.
_LARGE_SIZES = (
    (2, (PAST_256, 1, 2, 3)),
    (2, (1, PAST_65536, 1, 1)),
    (2, (1, 1, PAST_65536, 1)),
    (2, (1, 2, 3, PAST_1024)),
    (3, (2, 41, 37, 5)),
    (17, (1, 2, 3, 3)),
)


@edge_cases(DEPTH, "int8 float32 uint8", count=len(_LARGE_SIZES), exact=True)
def large_sizes(draw: Draw, name: str, dtype: str) -> Case:
    block, sizes = draw.in_turn(_LARGE_SIZES)
    block = draw.size(block)
    x = edge_input(draw, _input_shape(name, block, *image_within_limits(draw, sizes)), dtype)
    return one_operator(name, x, block_size=block)


@cases(DEPTH, "float32 int8", count=3, exact=True, large=True)
def frame_4k(draw: Draw, name: str, dtype: str) -> Case:
    block = draw.pick(2, 3, 4)
    height, width = (draw.size(size // block) for size in FRAME_4K)
    x = draw.tensor(_input_shape(name, block, 1, height, width, draw.size(3)), dtype)
    return one_operator(name, x, block_size=block)


@refusals(DEPTH, "divisible by", "float32 int8")
def indivisible(draw: Draw, name: str, dtype: str) -> Case:
    block = draw.integer(2, 4)
    shape = list(_input_shape(name, block, *draw.shape(4, largest=3)))
    shape[3 if name == "DEPTH_TO_SPACE" else draw.pick(1, 2)] += draw.integer(1, block - 1)
    return one_operator(name, draw.tensor(shape, dtype), block_size=block)


@refusals(DEPTH, "must be at least 1", count=2)
def block_below_one(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, draw.tensor((1, 2, 2, 4), dtype), block_size=draw.pick(0, -2))
