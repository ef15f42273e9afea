"""EMBEDDING_LOOKUP and EMBEDDING_LOOKUP_SPARSE."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.indices import (
    flat_positions,
    guard_range,
    read_sizes,
    require_in_range,
    require_vector,
)
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Blocks, Gather, Primitive
from lucilite.kernels.registry import register
from lucilite.kernels.tracing import Trace
from lucilite.kernels.type_groups import BYTES, FIXED_WIDTH, FLOAT16, FLOAT32, INDICES, INT2, INT4
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Shape

_QUANTIZED_TABLES = (*BYTES, INT4, INT2)


def _row_shape(ids: Operand, table: Operand) -> Shape:
    require_vector(ids, "ids")
    if table.rank < 2:
        raise KernelError(f"table {table} must have at least two axes")
    return table.shape[1:]


@register("EMBEDDING_LOOKUP")
class EmbeddingLookup(Kernel):
    """Rows of a table. With a float output, those of a quantized table are dequantized."""

    types = FIXED_WIDTH
    typed_input = 1
    outputs_are_free = True
    differences = (
        "Packed rows may start inside a byte, where LiteRT reads the wrong elements.",
        "Zero points other than 0 are always refused; LiteRT ignores some.",
    )

    def output_types(self) -> list[ElementType]:
        table = self.inputs[1]
        is_hybrid = table and table.type in _QUANTIZED_TABLES and table.quantization
        return [FLOAT32] if is_hybrid else super().output_types()

    def configure(self, ids: Operand, table: Operand) -> Shape:
        shape = (ids.size, *_row_shape(ids, table))
        floats = (FLOAT32, FLOAT16) if table.type in _QUANTIZED_TABLES else ()
        self.output.require_type((table.type, *floats), "output")
        self.scales = None if self.output.type is table.type else _scales_by_row(table)
        return shape

    def execute(self, ids: Array, table: Array) -> Array:
        require_in_range(ids, len(table))
        rows = table.take(ids, 0)
        if self.scales is None:
            return rows
        scales = self.scales[ids].astype(np.float32)
        # Old converters declared their signed tables as uint8.
        blocks = rows.view(np.int8).reshape(*scales.shape, -1)
        real: Array = (blocks * scales[..., None]).astype(self.output.type.dtype, copy=False)
        return real.reshape(rows.shape)

    def lower(self, ids: Operand, table: Operand) -> list[Primitive]:
        trace, count = Trace(), table.shape[0]
        guard_range(trace, ids, count, partial(require_in_range, size=count))

        def picked(whole: Operand) -> Any:
            rows = Operand.temporary(whole.type.dtype, (ids.size, *whole.shape[1:]))
            blocks = Blocks(whole.shape, (1, *whole.shape[1:]), ids, axis=0, depth=1)
            return trace.add(Gather(whole, rows, blocks))

        rows = picked(table)
        if self.scales is not None:
            scales = picked(Operand.constant(self.scales[..., None].astype(np.float32)))
            rows = rows.reshape(*scales.shape[:2], -1).astype(np.int8) * scales
        trace.store(rows, self.output)
        return trace.primitives


def _scales_by_row(table: Operand) -> Array:
    """The scales as [rows, blocks in a row]."""
    rows, quantization = table.shape[0], table.quantization
    zero_points = quantization.zero_points if quantization else table.block_zero_points
    if zero_points is not None and zero_points.any():
        raise KernelError(f"table {table} must have zero points of 0 to give floats")
    if table.block_scales is not None:
        blocks, left_over = divmod(table.block_scales.size, max(rows, 1))
        if table.rank != 2 or left_over or not blocks or table.shape[1] % blocks:
            raise KernelError(f"{table.block_scales.size} block scales do not fit table {table}")
        return table.block_scales.reshape(rows, blocks)
    if quantization is None or not quantization.is_per_channel:
        return np.broadcast_to(np.float32(table.scale), (rows, 1))
    if (quantization.axis, quantization.scales.size) != (0, rows):
        raise KernelError(f"table {table} has {quantization}; it needs one, or one for each row")
    return quantization.scales[:, None]


@dataclass(frozen=True)
class SparseLookupOptions:
    combiner: Literal["SUM", "MEAN", "SQRTN"] = "SUM"


@register("EMBEDDING_LOOKUP_SPARSE")
class EmbeddingLookupSparse(Kernel):
    """Weighted sums of rows. All but the last of an id's coordinates name the sum that it joins."""

    types = (FLOAT32,)
    typed_input = 4
    options: SparseLookupOptions
    differences = ("Coordinates may come in any order, and are refused if out of range.",)

    def configure(
        self, ids: Operand, indices: Operand, dense_shape: Operand, weights: Operand, table: Operand
    ) -> Shape:
        row_shape = _row_shape(ids, table)
        indices.require_type(INDICES, "indices")
        indices.require_shape((ids.size, dense_shape.size), "indices")
        weights.require_type([FLOAT32], "weights")
        weights.require_shape(ids.shape, "weights")
        self.groups = read_sizes(dense_shape, "dense shape")[:-1]
        return (*self.groups, *row_shape)

    def execute(
        self, ids: Array, indices: Array, dense_shape: Array, weights: Array, table: Array
    ) -> Array:
        require_in_range(ids, len(table))
        groups = flat_positions(indices, self.groups)
        weights = weights[:, None]
        rows = table[ids].reshape(len(ids), math.prod(table.shape[1:]))
        sums = self._summed(rows * weights, groups)
        used = np.unique(groups)
        if self.options.combiner == "MEAN":
            sums[used] /= self._summed(weights, groups)[used]
        elif self.options.combiner == "SQRTN":
            sums[used] /= np.sqrt(self._summed(weights * weights, groups)[used])
        return sums.reshape(self.output.shape)

    def _summed(self, terms: Array, groups: Array) -> Array:
        sums = np.zeros((math.prod(self.groups), terms.shape[1]), np.float32)
        np.add.at(sums, groups, terms)
        return sums
