"""CONCATENATION."""

from dataclasses import dataclass
from itertools import accumulate
from operator import itemgetter
from typing import Literal

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.fixed_point import round_away, saturate
from lucilite.kernels.operand import Operand, resolve_axis
from lucilite.kernels.primitives import Copy
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import INT8, MOVABLE, UINT8
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


@dataclass(frozen=True)
class ConcatenationOptions:
    axis: int = 0
    fused_activation_function: Literal["NONE"] = "NONE"


@register("CONCATENATION")
class Concatenation(Kernel):
    types = MOVABLE
    options: ConcatenationOptions

    def configure(self, first: Operand, *others: Operand) -> Shape:
        parts = (first, *others)
        shapes = [part.shape or (1,) for part in parts]  # Scalars join into a vector.
        self.axis = axis = resolve_axis(self.options.axis, len(shapes[0]))
        before, after = first.shape[:axis], first.shape[axis + 1 :]
        for part in parts:
            part.require_type([first.type])
            if (part.rank, part.shape[:axis], part.shape[axis + 1 :]) != (
                first.rank,
                before,
                after,
            ):
                raise KernelError(f"{part} and {first} differ in more than axis {axis}")
            if part.type is INT8:
                part.require_quantization_of(self.output)
        self.tables = [self._rescaling_table(part) for part in parts]
        self.lengths = [shape[axis] for shape in shapes]
        return (*before, sum(self.lengths), *after)

    def execute(self, *parts: Array) -> Array:
        pairs = zip(parts, self.tables, strict=True)
        rescaled = [np.atleast_1d(x if table is None else table[x]) for x, table in pairs]
        return np.concatenate(rescaled, self.axis)

    def lower(self, *parts: Operand) -> list[Copy]:
        if any(table is not None for table in self.tables):
            raise NotLowerableError
        whole = (slice(None),) * self.axis
        return [
            Copy.into_view(part, self.output, itemgetter((*whole, slice(end - length, end))))
            for part, length, end in zip(parts, self.lengths, accumulate(self.lengths), strict=True)
        ]

    def _rescaling_table(self, part: Operand) -> Array | None:
        """Only uint8 parts may be quantized unlike the output. They are rescaled in float32."""
        if part.type is not UINT8 or part.quantization == self.output.quantization:
            return None
        factor = np.float32(part.scale) * (np.float32(1) / np.float32(self.output.scale))
        steps = np.arange(256, dtype=np.float32) * factor - part.zero_point * factor
        table: Array = saturate(round_away(steps) + self.output.zero_point, UINT8)
        return table
