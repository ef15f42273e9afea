"""RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from lucilite.kernels.bases.tracing import TracedKernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.facts import Footprint
from lucilite.kernels.numerics.fixed_point import round_away
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import OperatorView
from lucilite.kernels.primitives import Blend, Copy, Interpolation, Primitive
from lucilite.kernels.primitives.formula import Formula
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import (
    FIXED_WIDTH,
    FLOAT16,
    FLOAT32,
    INT8,
    INT16,
    INT32,
    QUANTIZED,
    UINT8,
)
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_FRACTION_BITS = 10


@dataclass(frozen=True)
class ResizeOptions:
    align_corners: bool = False
    half_pixel_centers: bool = False


class Resize(TracedKernel):
    max_version = 4
    keeps_range = True
    is_channels_last = True
    options: ResizeOptions

    def configure(self, x: Operand, size: Operand) -> Shape:
        x.require_rank(4)
        size.require_type([INT32], "size")
        size.require_shape((2,), "size")
        height, width = size.require_value().tolist()
        if min(height, width, *x.shape[1:3]) < 1:
            raise KernelError(f"cannot resize {x} to {height} by {width}; sizes must be positive")
        self.require_room(4 * (height + width), "its tables of positions")
        self.rows, self.columns = self.sources(x.shape[1], height), self.sources(x.shape[2], width)
        return x.shape[0], height, width, x.shape[3]

    def sources(self, inputs: int, outputs: int) -> Any:
        """Where the outputs along one axis come from."""
        raise NotImplementedError

    def positions(self, sources: Any) -> Any:
        """The position in the input that each output stands for."""
        return sources

    def _spans(self, inputs: int, outputs: int) -> tuple[int, int]:
        aligned = self.options.align_corners and outputs > 1
        return inputs - aligned, outputs - aligned

    def _centres(self, inputs: int, outputs: int) -> Array:
        source_span, target_span = map(np.float32, self._spans(inputs, outputs))
        shift = 0.5 if self.options.half_pixel_centers else 0.0
        return (np.arange(outputs, dtype=np.float32) + shift) * (source_span / target_span)

    @classmethod
    def valid_values(cls, op: OperatorView, position: int) -> Any:
        if position != 1:
            return None
        return (op.stored_output(4) or [2 * size for size in op.shape(0)])[1:3]

    def footprint(self, position: int, axis: int) -> Footprint | None:
        x = self.inputs[0]
        if position or not x or axis not in (1, 2):
            return None
        step = Fraction(x.shape[axis], self.output.shape[axis])
        read = self.positions((self.rows, self.columns)[axis - 1])
        # The pattern should repeat with this period, except where it is clamped to the ends.
        period, clamped = step.denominator, math.ceil(1 / step)
        offsets = (read - np.arange(len(read)) // period * step.numerator)[clamped:-clamped]
        drift = max(
            (np.ptp(offsets[at::period]) for at in range(min(period, len(offsets)))), default=0
        )
        return Footprint(axis, step, Fraction(-3, 2), step / 2 + 1, float(drift))


@register("RESIZE_NEAREST_NEIGHBOR")
class ResizeNearest(Resize):
    types = FIXED_WIDTH
    input_roles = ("data",)
    differences = ("Takes elements of any width; LiteRT takes those of 8, 16 and 32 bits.",)

    def sources(self, inputs: int, outputs: int) -> Any:
        nearest = round_away if self.options.align_corners else np.floor
        return np.minimum(nearest(self._centres(inputs, outputs)), inputs - 1).astype(np.intp)

    def execute(self, x: Array, size: Array) -> Any:
        return x.take(self.columns, 2).take(self.rows, 1)

    def lower(self, x: Operand, size: Operand) -> list[Primitive]:
        down, across = _as_repeats(self.rows), _as_repeats(self.columns)
        if not (down and across):
            return super().lower(x, size)
        (rows, tall), (columns, wide) = down, across

        def view(whole: Array) -> Array:
            picked = whole[:, rows, None, columns, None]
            batch, height, _, width, _, channels = picked.shape
            return np.broadcast_to(picked, (batch, height, tall, width, wide, channels))

        return [Copy.of_view(x, view, self.output)]


def _as_repeats(positions: Array) -> tuple[slice, int] | None:
    """Express the positions as a slice and a repeat count. Integer scale factors allow that."""
    distinct = np.unique(positions).tolist()
    step = distinct[1] - distinct[0] if len(distinct) > 1 else 1
    picked, repeats = slice(distinct[0], distinct[-1] + 1, step), len(positions) // len(distinct)
    is_regular = np.array_equal(np.r_[picked].repeat(repeats), positions)
    return (picked, repeats) if is_regular else None


@register("RESIZE_BILINEAR")
class ResizeBilinear(Resize):
    """Blends stored values: float32 and uint8 with float32 weights, others with 10-bit ones."""

    types = (FLOAT32, FLOAT16, *QUANTIZED)
    widens_float16 = True
    differences = ("Where 10-bit steps drift past the input, the edge repeats; LiteRT overreads.",)

    def sources(self, inputs: int, outputs: int) -> Blend:
        if self.options.align_corners and self.options.half_pixel_centers:
            raise KernelError("align_corners and half_pixel_centers cannot both be set")
        blend = self._fixed_point_blend if self.output.type in (INT8, INT16) else self._float_blend
        return blend(inputs, outputs)

    def execute(self, x: Array, size: Array) -> Any:
        rows, columns = self.rows, self.columns
        total: Any = 0
        sum_type = np.int64 if self.output.type is INT16 else rows.weights.dtype
        for j in (0, 1):  # LiteRT's order of summation decides how uint8 ties round.
            gathered = x.take(columns.positions[:, j], 2)
            across = columns.weights[:, j, None].repeat(
                x.shape[3], 1
            )  # Contiguous rows are faster.
            for i in (0, 1):
                corner = gathered.take(rows.positions[:, i], 1).astype(sum_type, copy=False)
                total = total + corner * rows.weights[:, i, None, None] * across
        return self._stored(total)

    def lower(self, x: Operand, size: Operand) -> list[Primitive]:
        # Blending columns first would round some uint8 ties the other way; int16 needs 36 bits.
        if x.type in (UINT8, INT16):
            return super().lower(x, size)
        formula = Formula.trace(self._stored, self.rows.weights.dtype)
        return [Interpolation(x, self.output, formula, self.rows, self.columns)]

    def positions(self, sources: Blend) -> Any:
        one = 1 if sources.weights.dtype.kind == "f" else 1 << _FRACTION_BITS
        return sources.positions[:, 0] + sources.weights[:, 1].astype(np.float64) / one

    def _stored(self, total: Array) -> Any:
        if self.output.type is FLOAT32:
            return total
        if self.output.type is UINT8:
            return (total + 0.5).astype(np.uint8)
        bits = 2 * _FRACTION_BITS
        sign = total >> (8 * total.dtype.itemsize - 1)
        return ((total + (1 << bits - 1) + sign) >> bits).astype(self.output.type.dtype)

    def _float_blend(self, inputs: int, outputs: int) -> Blend:
        at = self._centres(inputs, outputs) - (0.5 if self.options.half_pixel_centers else 0.0)
        neighbours = np.clip(np.stack([np.floor(at), np.ceil(at)], 1), 0, inputs - 1)
        fraction = at - neighbours[:, 0]
        return Blend(neighbours.astype(np.intp), np.stack([1 - fraction, fraction], 1))

    def _fixed_point_blend(self, inputs: int, outputs: int) -> Blend:
        one = 1 << _FRACTION_BITS
        source_span, target_span = self._spans(inputs, outputs)
        step = (one * source_span + target_span // 2) // target_span
        shift = step // 2 - one // 2 if self.options.half_pixel_centers else 0
        at = np.arange(outputs) * step + shift
        neighbours = np.clip(np.stack([at // one, -(-at // one)], 1), 0, inputs - 1)
        fraction = (at - one * neighbours[:, 0]).astype(np.int32)
        return Blend(neighbours, np.stack([one - fraction, fraction], 1))
