"""Seeded values for a model's inputs, for when a user has none at hand."""

from collections.abc import Sequence

import numpy as np

from lucilite.interpreter.budget import tensor_bytes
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
    return [_values(tensor, shape, rng) for tensor, shape in pairs]


def _values(tensor: Tensor, shape: Shape, rng: np.random.Generator) -> Array:
    dtype = tensor.type.dtype
    if dtype.hasobject:
        return np.full(shape, b"text", object)
    if dtype.kind in "iu" and (tensor.quantization or dtype.itemsize == 1):
        return np.asarray(rng.integers(*tensor.type.limits, shape, dtype, endpoint=True))
    if dtype.kind in "iub":  # Likely indices or counts, so they stay small.
        return np.asarray(rng.integers(0, 2, shape), dtype)
    return np.asarray(rng.random(shape), dtype)
