"""The base of operators that only move elements, in a pattern that strides can describe."""

from typing import Any, ClassVar

from lucilite.kernels.base import Kernel
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Copy
from lucilite.kernels.type_groups import MOVABLE, Types
from lucilite.models.element_type import Array


class RearrangingKernel(Kernel):
    """A subclass gives `configure` and `view`; executing and lowering both follow from `view`."""

    types: ClassVar[Types | None] = MOVABLE

    def view(self, x: Array) -> Array:
        """A view of the first input whose elements, in order, are the output's."""
        return x

    def execute(self, x: Array, *_: Any) -> Array:
        return self.view(x).reshape(self.output.shape)

    def lower(self, x: Operand, *_: Any) -> list[Copy]:
        return [Copy.of_view(x, self.view, self.output)]
