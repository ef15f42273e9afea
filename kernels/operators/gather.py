"""GATHER and GATHER_ND."""

import math
from dataclasses import dataclass

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.indices import flat_positions, require_in_range
from lucilite.kernels.operand import Operand, resolve_axis
from lucilite.kernels.primitives import Copy
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import INDICES, INT16, MOVABLE
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


@dataclass(frozen=True)
class GatherOptions:
    axis: int = 0
    batch_dims: int = 0  # Leading axes that the input and the indices share.


@register("GATHER")
class Gather(Kernel):
    types = MOVABLE
    options: GatherOptions
    differences = ("Strings may have any rank.",)

    def configure(self, x: Operand, indices: Operand) -> Shape:
        indices.require_type((INT16, *INDICES), "indices")
        self.axis = axis = resolve_axis(self.options.axis, x.rank)
        shared = self.options.batch_dims + indices.rank * (self.options.batch_dims < 0)
        if not 0 <= shared <= min(axis, indices.rank) or x.shape[:shared] != indices.shape[:shared]:
            raise KernelError(
                f"option batch_dims is {self.options.batch_dims}; it must count axes before axis "
                f"{axis} that {x} and indices {indices} share"
            )
        self.batch, self.outer = math.prod(x.shape[:shared]), math.prod(x.shape[shared:axis])
        return (*x.shape[:axis], *indices.shape[shared:], *x.shape[axis + 1 :])

    def execute(self, x: Array, indices: Array) -> Array:
        size = x.shape[self.axis]
        require_in_range(indices, size)
        if self.batch == 1:
            return x.take(indices.reshape(-1), self.axis).reshape(self.output.shape)
        first_rows = size * np.arange(self.batch * self.outer).reshape(self.batch, self.outer, 1)
        rows = x.reshape(self.batch * self.outer * size, -1)
        picked = rows.take(first_rows + indices.reshape(self.batch, 1, -1), 0)
        return picked.reshape(self.output.shape)

    def lower(self, x: Operand, indices: Operand) -> list[Copy]:
        """Constant indices that rise in even steps are a slice."""
        if indices.value is None or self.batch != 1:
            raise NotLowerableError
        picks = indices.value.reshape(-1)
        require_in_range(picks, x.shape[self.axis])
        step, *other_steps = np.unique(np.diff(picks)).tolist() or [1]
        if other_steps or step < 1:
            raise NotLowerableError
        span = (slice(None),) * self.axis + (slice(picks[0], picks[-1] + 1, step),)
        return [Copy.of_view(x, lambda whole: whole[span], self.output)]


@register("GATHER_ND")
class GatherNd(Kernel):
    """The last axis of the indices holds coordinates along the input's leading axes."""

    types = MOVABLE
    differences = ("Each coordinate must lie in its axis; LiteRT checks only their joint offset.",)

    def configure(self, x: Operand, indices: Operand) -> Shape:
        indices.require_type((INT16, *INDICES), "indices")
        if not indices.rank or indices.shape[-1] > x.rank:
            raise KernelError(f"the last axis of indices {indices} must count axes of {x}")
        return (*indices.shape[:-1], *x.shape[indices.shape[-1] :])

    def execute(self, x: Array, indices: Array) -> Array:
        leading = x.shape[: indices.shape[-1]]
        positions = flat_positions(indices, leading).reshape(-1)
        return x.reshape(math.prod(leading), -1).take(positions, 0).reshape(self.output.shape)
