"""A transformer's positions and attention mask, which independent random values would not test.

Both describe a run of consecutive tokens. For one seed, they agree on where it starts.
"""

import math

import numpy as np

from lucilite.kernels.registry import builtin_kernel
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape, Subgraph
from lucilite.tools.seeding.input_ranges import InputRanges
from lucilite.tools.seeding.operand_bounds import OperandBounds


def attention_input(
    graph: Subgraph, tensor: int, shape: Shape, ranges: InputRanges, seed: int
) -> Array | None:
    """Values for the input if it holds positions or a mask, and otherwise None."""
    dtype, count = graph.tensors[tensor].type.dtype, math.prod(shape)
    if dtype.kind == "i" and 0 < count <= (places := _cache_places(graph, tensor, ranges)):
        return _positions(count, places, seed).astype(dtype).reshape(shape)
    if dtype.kind == "f" and len(shape) > 1 and count and _is_mask(tensor, ranges):
        rows, columns = shape[-2:]
        is_visible = np.arange(columns) <= _positions(rows, columns, seed)[:, None]
        mask = np.where(is_visible, 0, np.finfo(dtype).min)
        return np.broadcast_to(mask, shape).astype(dtype)
    return None


def _positions(count: int, places: int, seed: int) -> Array:
    start = np.random.default_rng(seed).integers(max(places - count, 0), endpoint=True)
    return start + np.arange(count)


def _cache_places(graph: Subgraph, tensor: int, ranges: InputRanges) -> int:
    """The length of the shortest cache that is updated at the input's values, or 0 if none is."""
    lengths: list[int] = []
    for reader, position, is_unchanged in ranges.uses(tensor):
        if is_unchanged and builtin_kernel(reader).input_role(position) == "position":
            lengths += OperandBounds(graph, reader, {}, ranges.limits).index_counts(position)
        is_start = reader.name == "DYNAMIC_UPDATE_SLICE" and position == 2 and is_unchanged
        # An input that is the start itself has a value for each axis, and not for each token.
        if is_start and reader.inputs[position] != tensor:
            cache, update = (graph.tensors[i or 0].shape for i in reader.inputs[:2])
            lengths += [size for size, part in zip(cache, update, strict=False) if size > part]
    shortest = min(lengths, default=0)
    return min(shortest, ranges.index_limit(tensor) or shortest)


def _is_mask(tensor: int, ranges: InputRanges) -> bool:
    """Whether the input is only added to scores, whose softmax then weighs other values."""
    roles = {builtin_kernel(reader).input_role(at) for reader, at, _ in ranges.uses(tensor)}
    if roles == {"mask"}:
        return True
    sources = [tensor]
    for expected in "ADD", "SOFTMAX", "BATCH_MATMUL":
        readers = [x for i in sources for x, _, is_unchanged in ranges.uses(i) if is_unchanged]
        if {reader.name for reader in readers} != {expected}:
            return False
        sources = [index for reader in readers for index in reader.outputs]
    return True
