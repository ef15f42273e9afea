"""The valid values of an input that has constraints, such as an index or a shape."""

from typing import Any

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.operator_view import SMALL_SIZE, Bounds, OperatorView
from lucilite.kernels.registry import builtin_kernel
from lucilite.models.graph import Shape

_MALFORMED = (ArithmeticError, KernelError, LookupError, TypeError, ValueError)
_EMPTY = Bounds(1, 0)


class OperandBounds(OperatorView):
    """Combines the input roles and `valid_values` that the operator's kernel declares."""

    @property
    def _kernel(self) -> type[Kernel]:
        return builtin_kernel(self.operator)

    def of(self, position: int) -> Bounds | None:
        """None if every value is valid. A malformed operator gets empty bounds."""
        try:
            valid = self._kernel.valid_values(self, position)
            valid = self._by_role(position) if valid is None else valid
            if valid is None or isinstance(valid, Bounds):
                return valid
            exact = np.ravel(valid)
            return Bounds(exact, exact) if exact.dtype.kind in "iuf" else _EMPTY
        except _MALFORMED:
            return _EMPTY  # Its kernel will say what is wrong.

    def index_counts(self, position: int) -> Shape:
        """If the input holds indices, the size of each axis that it indexes."""
        try:
            is_index = self._kernel.input_role(position) in ("index", "position")
            sizes = self._kernel.index_bound(self) if is_index else ()
        except _MALFORMED:
            return ()
        return sizes if all(isinstance(size, int) for size in sizes) else ()

    def values(self, position: int) -> list[Any]:
        """An input's constant values, or else those that will be generated for it."""
        bounds = None if (values := self.constant(position)) is not None else self.of(position)
        return values or (np.ravel(bounds.low).tolist() if bounds else [])

    def _by_role(self, position: int) -> Any:
        match self._kernel.input_role(position):
            case Bounds() as declared:
                return declared
            case "index" | "position":
                counts = self.index_counts(position) or (1,)  # If unknown, only 0 is safe.
                along_last_axis = counts[: max(self.shape(position)[-1:], default=1)]
                return Bounds(0, np.array(along_last_axis) - 1)
            case "divisor" if self.tensor(position).type.dtype.kind in "iu":
                affine = self.tensor(position).quantization
                return Bounds(float(affine.scales[0]) if affine else 1, is_divisor=True)
            case "positive":
                return Bounds(0)
            case "axis":
                return Bounds(0, len(self.shape(0)) - 1)
            case "shape":
                rank = self.length(position)
                return self.stored_output(rank) or [SMALL_SIZE] * rank
        return None
