"""Count the memory that a model is about to take, against its limit."""

import math
from collections.abc import Hashable

from lucilite.models.element_type import ElementType
from lucilite.models.graph import Model, Shape
from lucilite.models.limits import Limits


class MemoryBudget:
    """Each owner holds one amount: when it is planned again, the new amount replaces the old."""

    def __init__(self, model: Model, limits: Limits) -> None:
        self._limits = limits
        self._held: dict[Hashable, int] = {}
        self._total = 0
        for graph in model.subgraphs:
            for tensor in graph.tensors:
                if tensor.is_variable or tensor.sparsity:  # Larger in memory than in the file.
                    size = tensor_bytes(tensor.shape, tensor.type)
                    self.hold(tensor, size, f"with tensor {tensor.name!r}")

    def hold(self, owner: Hashable, size: int, occasion: str) -> None:
        total = self._total - self._held.get(owner, 0) + size
        self._limits.require("memory", total, f"{occasion}, the model needs")
        self._held[owner], self._total = size, total


def check_tensor(name: str, shape: Shape, element_type: ElementType, limits: Limits) -> None:
    size = tensor_bytes(shape, element_type)
    if len(shape) > limits.rank or size > limits.memory:
        limits.require("rank", len(shape), f"the rank of {name!r} is")
        limits.require("memory", size, f"{name!r} {element_type}{list(shape)} needs")


def tensor_bytes(shape: Shape, element_type: ElementType) -> int:
    """An empty axis counts as one, because kernels still make tables along the others."""
    return math.prod(filter(None, shape)) * element_type.dtype.itemsize
