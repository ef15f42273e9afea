"""Seeded values for a model's inputs, for when a user has none at hand."""

from collections.abc import Sequence

import numpy as np

from lucilite.interpreter.budget import tensor_bytes
from lucilite.interpreter.input_ranges import InputRanges
from lucilite.models.element_type import Array
from lucilite.models.graph import Model, Shape, Tensor
from lucilite.models.limits import or_default


def seeded_inputs(
    model: Model, shapes: Sequence[Shape], seed: int = 0, subgraph: int = 0
) -> list[Array]:
    graph, rng = model.subgraphs[subgraph], np.random.default_rng(seed)
    pairs = [(graph.tensors[i], shape) for i, shape in zip(graph.inputs, shapes, strict=True)]
    size = sum(tensor_bytes(shape, tensor.type) for tensor, shape in pairs)
    or_default(None).require("memory", size, "the model's inputs need")
    ranges = InputRanges(graph)
    return [
        np.asarray(_values(index, *pair, ranges, rng), pair[0].type.dtype)
        for index, pair in zip(graph.inputs, pairs, strict=True)
    ]


def _values(
    index: int, tensor: Tensor, shape: Shape, ranges: InputRanges, rng: np.random.Generator
) -> Array:
    dtype = tensor.type.dtype
    if dtype.hasobject:
        return np.full(shape, b"text", object)
    if dtype.kind == "b":
        return rng.integers(0, 2, shape)
    limit = ranges.index_limit(index)
    if dtype.kind not in "iu":
        return rng.integers(0, limit, shape) if limit else rng.uniform(*ranges.reals(index), shape)
    low, high = tensor.type.limits
    if limit or not (tensor.quantization or dtype.itemsize == 1):
        plain = ranges.integers(index)
        low, high = plain.start, min(plain.stop - 1, high)
    return rng.integers(low, high, shape, dtype, endpoint=True)
