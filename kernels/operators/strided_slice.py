"""STRIDED_SLICE."""

from dataclasses import dataclass
from types import EllipsisType

import numpy as np

from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand
from lucilite.kernels.rearranging import RearrangingKernel
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import INDICES
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

Subscript = slice | int | EllipsisType | None


@dataclass(frozen=True)
class StridedSliceOptions:
    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0
    offset: bool = False  # If set, `end` counts from `begin`.


@register("STRIDED_SLICE")
class StridedSlice(RearrangingKernel):
    """Python's `x[...]`, with one bit of each mask for each subscript."""

    options: StridedSliceOptions

    def configure(self, x: Operand, begin: Operand, end: Operand, strides: Operand) -> Shape:
        begin.require_rank(1, role="begin")
        for role, operand in (("begin", begin), ("end", end), ("strides", strides)):
            operand.require_type(INDICES, role)
            operand.require_shape(begin.shape, role)
        rows = zip(*(each.require_value().tolist() for each in (begin, end, strides)), strict=True)
        subscripts = [self._subscript(1 << place, *row) for place, row in enumerate(rows)]
        # With an ellipsis, NumPy gives a view even of a single element.
        self.subscripts = (*subscripts, ...) if ... not in subscripts else tuple(subscripts)
        try:
            return self.view(np.broadcast_to(False, x.shape)).shape
        except IndexError as error:
            raise KernelError(f"the slice does not fit {x}: {error}") from None

    def view(self, x: Array) -> Array:
        return x[self.subscripts]

    def _subscript(self, bit: int, begin: int, end: int, stride: int) -> Subscript:
        options = self.options
        if options.ellipsis_mask & bit:
            return ...
        if options.new_axis_mask & bit:
            return None
        if stride == 0:
            raise KernelError("a stride is 0")
        if options.shrink_axis_mask & bit:
            return 0 if options.begin_mask & bit else begin
        if options.offset:
            # A slice that runs up to an end of the axis must not wrap around it.
            stop = None if (begin < 0) != (begin + end < 0) else begin + end
            return slice(begin, stop, stride)
        start = None if options.begin_mask & bit else begin
        return slice(start, None if options.end_mask & bit else end, stride)
