"""BATCH_MATMUL."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lucilite.kernels.bases.tracing import TracedKernel
from lucilite.kernels.bases.weighted import WeightedKernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.facts import SumOperands
from lucilite.kernels.numerics.block_formats import blockwise_format
from lucilite.kernels.numerics.fixed_point import Multiplier, ShortMultiplier
from lucilite.kernels.numerics.number_formats import (
    HYBRID_DIFFERENCES,
    Hybrid,
    LoweredNumbers,
    NumberFormat,
    Quantized,
    RawSums,
    WeightedOperands,
)
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import OperatorView
from lucilite.kernels.primitives import Copy, Primitive
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT32, INT8, INT16, INT32
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Shape


@dataclass(frozen=True)
class BatchMatMulOptions:
    adj_x: bool = False
    adj_y: bool = False
    asymmetric_quantize_inputs: bool = False


@register("BATCH_MATMUL")
class BatchMatMul(WeightedKernel, TracedKernel):
    """Matrix products over the last two axes, either side transposed; the other axes broadcast."""

    options: BatchMatMulOptions

    weight_types: ClassVar = {FLOAT32: (FLOAT32, INT8), INT8: (INT8,), INT16: (INT16, INT8)}
    widens_float16 = True
    blockwise_inputs = (1,)
    max_version = 5
    weighted_sums = (SumOperands(0, 1, None, channel_axis=-1),)
    differences = (
        "Ranks above 5 are accepted.",
        "Dynamic range works with several batch axes, where LiteRT mixes up the rows' scales.",
        "An int8 right side may have a scale for each column; LiteRT then gives zeros.",
        "A blockwise right side also goes with float32, and may have a plain block size.",
        *HYBRID_DIFFERENCES,
    )

    def output_types(self) -> list[ElementType]:
        types = super().output_types()
        return [INT32] if types == [INT8] and self.outputs and self.output.type is INT32 else types

    def configure(self, x: Operand, y: Operand) -> Shape:
        if min(x.rank, y.rank) < 2:
            raise KernelError(f"inputs {x} and {y} must have rank 2 or more")
        rows, depth = x.shape[:-3:-1] if self.options.adj_x else x.shape[-2:]
        y_depth, columns = y.shape[:-3:-1] if self.options.adj_y else y.shape[-2:]
        if depth != y_depth:
            raise KernelError(f"rows of {depth} in {x} do not fit columns of {y_depth} in {y}")
        try:
            batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
        except ValueError:
            raise KernelError(f"the leading axes of {x} and {y} do not broadcast") from None
        channel_axis = y.rank - 1 - self.options.adj_y
        layer = WeightedOperands(x, y, None, self.output, channel_axis, keeps_infinities=True)
        if y.blocks:
            self.numbers = blockwise_format(layer, self.options.asymmetric_quantize_inputs)
        else:
            self.configure_numbers(layer)
        return *batch, rows, columns

    def integer_format(self, layer: WeightedOperands) -> NumberFormat:
        if self.output.type is INT32:
            return RawSums(layer)
        return Quantized(layer, ShortMultiplier if layer.has_wide_sums else Multiplier)

    def hybrid_format(self, layer: WeightedOperands) -> NumberFormat:
        return Hybrid(layer, self.options.asymmetric_quantize_inputs)

    def arrange(self, weights: Array) -> Array:
        return _transposed(weights) if self.options.adj_y else weights

    def sum_products(self, x: Array, weights: Array) -> Array:
        return _product(x, weights)

    def execute(self, x: Array, y: Array, bias: Array | None = None) -> Any:
        return super().execute(_transposed(x) if self.options.adj_x else x, y)

    def lower(self, x: Operand, y: Operand) -> list[Primitive]:
        if y.value is None or y.blocks or math.prod(y.shape[:-2]) != 1:
            return super().lower(x, y)
        steps: list[Primitive] = []
        if self.options.adj_x:
            x, stored = Operand("transposed", x.type, (*x.shape[:-2], *x.shape[:-3:-1])), x
            steps.append(Copy.of_view(stored, _transposed, x))
        return [*steps, *self.numbers.lower(self.contract, x)]

    def contract(self, numbers: LoweredNumbers, x: Operand, output: Operand) -> list[Primitive]:
        weights = self.arrange(numbers.weights.reshape(numbers.weights.shape[-2:])).T
        return [numbers.with_weights(weights).matrix_product(x, output)]

    @classmethod
    def multiply_adds(cls, op: OperatorView) -> int:
        rows, columns = op.shape(0)[-2:]
        return op.output_size() * (rows if op.options.get("adj_x") else columns)


def _product(x: Array, y: Array) -> Array:
    """`x @ y`. A batch of vectors that share one matrix becomes a single matrix product."""
    if y.shape[-1] == 1 < x.shape[-2] and y.size > y.shape[-2]:
        return _transposed(_product(_transposed(y), _transposed(x)))
    shared = [axis for axis in range(-x.ndim, -2) if -axis > y.ndim or y.shape[axis] == 1]
    if x.shape[-2] > 1 or not shared:
        return x @ y
    axis = max(shared, key=lambda axis: x.shape[axis])
    return (x.swapaxes(axis, -2) @ y).swapaxes(axis, -2)


def _transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)
