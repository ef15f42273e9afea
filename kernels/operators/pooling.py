"""MAX_POOL_2D, AVERAGE_POOL_2D and L2_POOL_2D. Stored values are pooled, and not rescaled."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.bases.products import float_sums
from lucilite.kernels.facts import Footprint
from lucilite.kernels.numerics.activation import Activation, Clamp
from lucilite.kernels.numerics.fixed_point import round_away
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Elementwise, Pool, Primitive
from lucilite.kernels.primitives.formula import Formula
from lucilite.kernels.primitives.window import Padding, WindowAxis, taps, windows
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT16, FLOAT32, QUANTIZED, Types
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


@dataclass(frozen=True)
class PoolOptions:
    padding: Padding
    stride_h: int
    stride_w: int
    filter_height: int
    filter_width: int
    fused_activation_function: Activation = "NONE"


class Pooling(Kernel):
    types: ClassVar[Types] = (FLOAT32, FLOAT16, *QUANTIZED)
    widens_float16 = True
    max_version = 3
    keeps_range = True
    options: PoolOptions

    def configure(self, x: Operand) -> Shape:
        x.require_rank(4)
        batch, height, width, channels = x.shape
        options = self.options
        self.rows = _window(height, options.filter_height, options.stride_h, options.padding)
        self.columns = _window(width, options.filter_width, options.stride_w, options.padding)
        self.clamp = Clamp.fused(options.fused_activation_function, self.output)
        return batch, self.rows.outputs, self.columns.outputs, channels

    def combined(self, combine: np.ufunc, x: Array, start: Any) -> Any:
        """Reduce each window in order, beginning with `start`, which is also the padding value."""
        axes = self.rows, self.columns
        if self.rows.taps * self.columns.taps > self.rows.outputs * self.columns.outputs:
            return combine.reduce(windows(x, axes, start), (3, 4), start.dtype, initial=start)
        return functools.reduce(combine, taps(x, axes, start), start.reshape(1))

    def pool(
        self, x: Operand, reduction: Literal["max", "sum"], finish: Callable[[Any], Any]
    ) -> Pool:
        formula = Formula.trace(finish, np.float32 if x.type is FLOAT32 else np.int32)
        return Pool(
            x, self.output, formula, self.rows, self.columns, x.shape[3], reduction=reduction
        )

    def footprint(self, position: int, axis: int) -> Footprint | None:
        if position or axis not in (1, 2):
            return None
        return (self.rows, self.columns)[axis - 1].footprint(axis)


@register("MAX_POOL_2D")
class MaxPool(Pooling):
    """The largest value in each window. Padding and NaN are ignored."""

    never_rounds = True

    def execute(self, x: Array) -> Any:
        return self.clamp(self.combined(np.fmax, x, x.dtype.type(self.clamp.low)))

    def lower(self, x: Operand) -> list[Primitive]:
        return [self.pool(x, "max", self.clamp)]


@register("AVERAGE_POOL_2D")
class AveragePool(Pooling):
    """The mean of each window, excluding padding. Integers round ties away from zero."""

    def execute(self, x: Array) -> Any:
        if x.dtype.kind != "f":
            return self.average(self.combined(np.add, x, np.int32(0)))
        return self.average(float_sums(lambda x: self.combined(np.add, x, x.dtype.type(0)), x))

    def lower(self, x: Operand) -> list[Primitive]:
        return [self.pool(x, "sum", self.average)]

    def average(self, total: Any) -> Any:
        mean = total.astype(self.counts.dtype, copy=False) / self.counts
        return self.clamp(mean if self.output.type is FLOAT32 else round_away(mean))

    @functools.cached_property
    def counts(self) -> Array:
        """How many inputs each window covers, in a float type that divides sums exactly enough."""
        counts = np.outer(_taps_inside(self.rows), _taps_inside(self.columns))[..., None]
        stored = self.output.type
        # For a sum below 2**22, the float32 quotient rounds to the same integer as the exact one.
        is_narrow = stored is FLOAT32 or counts.max() * stored.limits[1] < 2**22
        shape = (*self.output.shape[:3], 1)
        return np.broadcast_to(counts, shape).astype(np.float32 if is_narrow else np.float64, "C")


@register("L2_POOL_2D")
class L2Pool(AveragePool):
    """The root of the mean square of each window, excluding padding."""

    types = (FLOAT32,)
    max_version = 1

    def execute(self, x: Array) -> Any:
        return super().execute(x * x)

    def lower(self, x: Operand) -> list[Primitive]:
        squares = Operand("squares", FLOAT32, x.shape)
        return [Elementwise(squares, Formula.trace(np.multiply, x, x)), *super().lower(squares)]

    def average(self, total: Any) -> Any:
        return self.clamp(np.sqrt(total / self.counts))


def _window(inputs: int, size: int, stride: int, padding: Padding) -> WindowAxis:
    """The window without the taps that only ever see padding, of which there can be billions."""
    axis = WindowAxis.of(inputs, size, stride, 1, padding)
    before = min(axis.before, max(axis.outputs - 1, 0) * stride)
    return replace(axis, before=before, taps=min(size - axis.before, inputs) + before)


def _taps_inside(axis: WindowAxis) -> Any:
    starts = np.arange(axis.outputs) * axis.stride - axis.before
    return np.minimum(starts + axis.taps, axis.inputs) - np.maximum(starts, 0)
