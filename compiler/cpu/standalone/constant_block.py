"""All the read-only data of an exported model, in one block."""

from typing import NamedTuple

import numpy as np

from lucilite.compiler.cache.constants import SharedConstant, store
from lucilite.compiler.cpu.routine import round_up
from lucilite.kernels.memory import ALIGNMENT, READ_SLACK
from lucilite.models.element_type import Array

CONSTANTS = "constants"  # The block's symbol.


class DeferredProduct(NamedTuple):
    """A part of the block that its loader must compute. The first three fields are offsets.

    The result is a [rows, depth] float32 matrix times each of `stacked` [depth, columns] ones.
    """

    result: int
    matrix: int
    source: int
    stacked: int
    rows: int
    depth: int
    columns: int
    dtype: str


class ConstantBlock:
    def __init__(self, has_loader: bool) -> None:
        self.size = 0
        self.products: list[DeferredProduct] = []
        self.parts: dict[int, Array] = {}  # The bytes of each, by offset.
        self._has_loader = has_loader
        self._offsets: dict[SharedConstant, int] = {}

    def add(self, values: Array) -> int:
        """Return the offset that the values get."""
        content = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        self.parts[self.size] = content
        return self._reserve(content.size)

    def add_shared(self, constant: SharedConstant) -> int:
        if constant not in self._offsets:
            self._offsets[constant] = self._add_or_defer(constant)
        return self._offsets[constant]

    def content(self) -> bytearray:
        content = bytearray(self.size + READ_SLACK)
        for offset, part in self.parts.items():
            content[offset : offset + part.size] = part.data
        return content

    def _add_or_defer(self, constant: SharedConstant) -> int:
        if not (self._has_loader and constant.factors):
            return self.add(constant.memory)
        matrix, source, dtype, stacked = constant.factors
        factors = self.add_shared(store(matrix)), self.add_shared(source)
        rows, depth = matrix.shape
        sizes = stacked, rows, depth, source.memory.view(dtype).size // (stacked * depth)
        offset = self._reserve(constant.memory.size)
        self.products.append(DeferredProduct(offset, *factors, *sizes, dtype))
        return offset

    def _reserve(self, size: int) -> int:
        offset, self.size = self.size, self.size + round_up(size, ALIGNMENT)
        return offset
