"""RESIZE_BILINEAR."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.formula import Formula
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Blend, Interpolation
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import BYTES, FLOAT32, INT8, INT32, UINT8
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_FRACTION_BITS = 10


@dataclass(frozen=True)
class ResizeOptions:
    align_corners: bool = False
    half_pixel_centers: bool = False


@register("RESIZE_BILINEAR")
class ResizeBilinear(Kernel):
    """Blends stored values: float32 and uint8 with float32 weights, int8 with 10-bit ones."""

    types = (FLOAT32, *BYTES)
    options: ResizeOptions

    def configure(self, x: Operand, size: Operand) -> Shape:
        x.require_rank(4)
        size.require_type([INT32], "size")
        size.require_shape((2,), "size")
        if self.options.align_corners and self.options.half_pixel_centers:
            raise KernelError("align_corners and half_pixel_centers cannot both be set")
        height, width = size.require_value().tolist()
        if min(height, width, *x.shape[1:3]) < 1:
            raise KernelError(f"cannot resize {x} to {height} by {width}; sizes must be positive")
        blend = self._fixed_point_blend if x.type is INT8 else self._float_blend
        self.rows, self.columns = blend(x.shape[1], height), blend(x.shape[2], width)
        return x.shape[0], height, width, x.shape[3]

    def execute(self, x: Array, size: Array) -> Any:
        rows, columns = self.rows, self.columns
        total: Any = 0
        for j in (0, 1):  # In the reference's order, which decides how uint8 ties fall.
            for i in (0, 1):
                weighted = x[:, rows.positions[:, i]] * rows.weights[:, i, None, None]
                total = (
                    total + weighted[:, :, columns.positions[:, j]] * columns.weights[:, j, None]
                )
        return self._stored(total)

    def lower(self, x: Operand, size: Operand) -> list[Interpolation]:
        if x.type is UINT8:  # Blending columns first would round some ties the other way.
            raise NotLowerableError
        formula = Formula.trace(self._stored, self.rows.weights.dtype)
        return [Interpolation(x, self.output, formula, self.rows, self.columns)]

    def _stored(self, total: Array) -> Any:
        if self.output.type is FLOAT32:
            return total
        if self.output.type is UINT8:
            return (total + 0.5).astype(np.uint8)
        bits = 2 * _FRACTION_BITS
        return ((total + (1 << bits - 1) + (total >> 31)) >> bits).astype(self.output.type.dtype)

    def _spans(self, inputs: int, outputs: int) -> tuple[int, int]:
        aligned = self.options.align_corners and outputs > 1
        return inputs - aligned, outputs - aligned

    def _float_blend(self, inputs: int, outputs: int) -> Blend:
        source_span, target_span = map(np.float32, self._spans(inputs, outputs))
        shift = 0.5 if self.options.half_pixel_centers else 0.0
        at = (np.arange(outputs, dtype=np.float32) + shift) * (source_span / target_span) - shift
        neighbours = np.clip(np.stack([np.floor(at), np.ceil(at)], 1), 0, inputs - 1)
        fraction = at - neighbours[:, 0]
        return Blend(neighbours.astype(np.int64), np.stack([1 - fraction, fraction], 1))

    def _fixed_point_blend(self, inputs: int, outputs: int) -> Blend:
        one = 1 << _FRACTION_BITS
        source_span, target_span = self._spans(inputs, outputs)
        step = (one * source_span + target_span // 2) // target_span
        shift = step // 2 - one // 2 if self.options.half_pixel_centers else 0
        at = np.arange(outputs) * step + shift
        neighbours = np.clip(np.stack([at // one, -(-at // one)], 1), 0, inputs - 1)
        fraction = (at - one * neighbours[:, 0]).astype(np.int32)
        return Blend(neighbours, np.stack([one - fraction, fraction], 1))
