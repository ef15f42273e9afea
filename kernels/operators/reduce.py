"""SUM, MEAN, REDUCE_PROD, REDUCE_MAX, REDUCE_MIN, REDUCE_ANY and REDUCE_ALL."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lucilite.kernels.bases.elementwise import centred
from lucilite.kernels.bases.tracing import Traced, TracedKernel
from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.facts import Footprint
from lucilite.kernels.numerics.fixed_point import Multiplier, ShortMultiplier, saturate
from lucilite.kernels.numerics.reduction import extreme_of, reduce_in_order
from lucilite.kernels.operand import Operand, resolve_axis
from lucilite.kernels.operator_view import input_to_output
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import (
    BOOL,
    FLOAT16,
    FLOAT32,
    INDICES,
    INT8,
    INT16,
    QUANTIZED,
    Types,
)
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_NUMBERS = (FLOAT32, FLOAT16, *QUANTIZED, *INDICES)


@dataclass(frozen=True)
class ReducerOptions:
    keep_dims: bool = False


class ReductionKernel(TracedKernel):
    """Views its input as [outer, count, inner], reduces the middle axis, and calls `finish`."""

    types: ClassVar[Types] = (*_NUMBERS, BOOL)
    widens_float16 = True
    combine: ClassVar[np.ufunc]
    input_roles = (None, "axis")
    options: ReducerOptions

    def configure(self, x: Operand, axes: Operand) -> Shape:
        axes.require_type(INDICES, "axes")
        listed = axes.require_value().ravel().tolist() if x.rank else []
        self.axes = sorted({resolve_axis(axis, x.rank) for axis in listed})
        kept = [axis for axis in range(x.rank) if axis not in self.axes]
        first = next((axis for axis in self.axes if x.shape[axis] != 1), x.rank)
        groups = [a for a in kept if a < first], self.axes, [a for a in kept if a > first]
        self.order = [axis for group in groups for axis in group]
        self.outer, self.count, self.inner = (math.prod(x.shape[a] for a in g) for g in groups)
        self.prepare(x)
        if self.options.keep_dims:
            return tuple(size if axis in kept else 1 for axis, size in enumerate(x.shape))
        return tuple(x.shape[axis] for axis in kept)

    def prepare(self, x: Operand) -> None:
        """Check the quantization, and derive what `finish` needs."""
        if x.type in QUANTIZED:
            self.output.require_quantization_of(x, "output")

    def reduce(self, grouped: Array) -> Any:
        return reduce_in_order(self.combine, grouped)

    def finish(self, combined: Any) -> Any:
        return combined.astype(self.output.type.dtype, copy=False)

    def execute(self, x: Array, axes: Array) -> Any:
        grouped = x.transpose(self.order).reshape(self.outer, self.count, self.inner)
        return self.finish(self.reduce(grouped)).reshape(self.output.shape)

    def footprint(self, position: int, axis: int) -> Footprint | None:
        if position or axis in self.axes:
            return None
        removed = 0 if self.options.keep_dims else sum(each < axis for each in self.axes)
        return Footprint(axis - removed)


@register("SUM")
class ReduceSum(ReductionKernel):
    """Quantized values add up in int32, and are rescaled once."""

    combine = np.add
    max_version = 2
    keeps_sign = True
    rescale_factors = staticmethod(input_to_output)
    differences = ("8-bit and 16-bit inputs need a scale; without one, LiteRT's is undefined.",)

    def prepare(self, x: Operand) -> None:
        self.is_quantized = x.type in QUANTIZED
        if self.is_quantized:
            self.offset = self.count * x.zero_point
            self.rescale = Multiplier.of(x.scale / self.output.scale)

    def reduce(self, grouped: Array) -> Any:
        return reduce_in_order(np.add, grouped, np.int32 if self.is_quantized else None)

    def finish(self, combined: Any) -> Any:
        if not self.is_quantized:
            return combined
        zero_point = self.output.zero_point if self.count else 0
        return saturate(self.rescale(combined - self.offset) + zero_point, self.output.type)


@register("MEAN")
class Mean(ReduceSum):
    """Plain integers round toward zero. For quantized values, the multiplier includes 1/count."""

    types = _NUMBERS
    max_version = 3
    keeps_range = True

    def prepare(self, x: Operand) -> None:
        super().prepare(x)
        if self.is_quantized and self.count:
            mantissa, exponent = int(self.rescale.mantissa), int(self.rescale.exponent)
            shift = min(self.count.bit_length() - 1, 32, 31 + exponent)
            self.rescale = Multiplier(
                np.array((mantissa << shift) // self.count, np.int32),
                np.array(exponent - shift, np.int32),
            )

    def reduce(self, grouped: Array) -> Any:
        if self.output.type in INDICES:
            return reduce_in_order(np.add, grouped, np.int64)
        return super().reduce(grouped)

    def finish(self, combined: Any) -> Any:
        if self.is_quantized:
            return super().finish(combined)
        if self.output.type is FLOAT32:
            return combined / np.float32(self.count or np.nan)
        count = max(self.count, 1)
        return ((combined - np.fmod(combined, count)) // count).astype(self.output.type.dtype)


@register("REDUCE_PROD")
class ReduceProduct(ReductionKernel):
    """Quantized products are rescaled a little after each factor, so as to stay in range."""

    combine = np.multiply
    max_version = 2
    differences = ("A quantized product of no values is 1; LiteRT leaves it unwritten.",)

    def prepare(self, x: Operand) -> None:
        self.is_quantized = x.quantization is not None and x.type in QUANTIZED
        if self.is_quantized:
            x.require_type([INT8, INT16], "quantized input")
            self.zero_point = x.zero_point
            root = self.output.scale ** (1 / max(self.count, 1))
            self.rescale = ShortMultiplier.of((x.scale if self.count else 1) / root)

    def reduce(self, grouped: Array) -> Any:
        if not self.is_quantized:
            return super().reduce(grouped)
        if isinstance(grouped, Traced):
            raise NotLowerableError("a quantized product is rescaled after each factor")
        factors = iter(centred(grouped, self.zero_point).swapaxes(0, 1).astype(np.int64))
        product = next(factors, np.ones((self.outer, self.inner), np.int64))
        for factor in factors:
            product = self.rescale(product * factor)
        return saturate(self.rescale(product) + self.output.zero_point, self.output.type)


class ReduceExtreme(ReductionKernel):
    """As in LiteRT, NaN is ignored unless it is the first value and every axis is reduced."""

    max_version = 3
    keeps_range = True

    def prepare(self, x: Operand) -> None:
        super().prepare(x)
        self.starts_from_first = x.type is FLOAT32 and x.size and len(self.axes) == x.rank

    def reduce(self, grouped: Array) -> Any:
        if not self.starts_from_first:
            return super().reduce(grouped)
        first = grouped[:, 0]
        return np.where(np.isnan(first), first, extreme_of(self.combine, grouped, 1))


@register("REDUCE_MAX")
class ReduceMax(ReduceExtreme):
    never_rounds = True
    combine = np.fmax


@register("REDUCE_MIN")
class ReduceMin(ReduceExtreme):
    never_rounds = True
    combine = np.fmin


@register("REDUCE_ANY")
class ReduceAny(ReductionKernel):
    types = (BOOL,)
    combine = np.logical_or


@register("REDUCE_ALL")
class ReduceAll(ReductionKernel):
    types = (BOOL,)
    combine = np.logical_and
