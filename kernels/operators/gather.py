"""GATHER and GATHER_ND."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.bases.indices import flat_positions, guard_range, require_in_range
from lucilite.kernels.bases.tracing import Trace
from lucilite.kernels.errors import KernelError
from lucilite.kernels.facts import Footprint
from lucilite.kernels.operand import Operand, resolve_axis
from lucilite.kernels.operator_view import OperatorView
from lucilite.kernels.primitives import Blocks, Copy, Gather, Primitive
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import INDICES, INT16, MOVABLE
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


@dataclass(frozen=True)
class GatherOptions:
    axis: int = 0
    batch_dims: int = 0  # Leading axes that the input and the indices share.


@register("GATHER")
class GatherKernel(Kernel):
    types = MOVABLE
    max_version = 8
    input_roles = ("data", "index")
    keeps_range = True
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
        indices = indices.astype(np.intp, copy=False)  # On 32 bits, NumPy 1 takes no int64.
        if self.batch == 1:
            return x.take(indices.reshape(-1), self.axis).reshape(self.output.shape)
        rows = x.reshape(self.batch * self.outer * size, -1)
        picked = rows.take(self._first_rows(size) + indices.reshape(self.batch, 1, -1), 0)
        return picked.reshape(self.output.shape)

    def lower(self, x: Operand, indices: Operand) -> list[Primitive]:
        size, trace = x.shape[self.axis], Trace()
        picks = guard_range(trace, indices, size, partial(require_in_range, size=size))
        if span := indices.value is not None and self.batch == 1 and _as_slice(picks.reshape(-1)):
            subscripts = (*[slice(None)] * self.axis, span)
            return [Copy.of_view(x, lambda whole: whole[subscripts], self.output)]
        outer, inner = self.outer, math.prod(x.shape[self.axis + 1 :])
        if self.batch > 1:  # Each batch has its own indices, so gather single rows.
            picks = self._first_rows(size).astype(np.int32) + picks.reshape(self.batch, 1, -1)
            outer, size = 1, self.batch * outer * size
        blocks = Blocks((outer, size, inner), (outer, 1, inner), trace.operand(picks), 1, depth=1)
        return [*trace.primitives, Gather(x, self.output, blocks)]

    def _first_rows(self, size: int) -> Array:
        return size * np.arange(self.batch * self.outer).reshape(self.batch, self.outer, 1)

    @classmethod
    def index_bound(cls, op: OperatorView) -> Shape:
        return op.shape(0)[op.options.get("axis", 0) :][:1]

    def footprint(self, position: int, axis: int) -> Footprint | None:
        x = self.inputs[0]
        if position or not x or axis == self.axis or self.options.batch_dims:
            return None
        return Footprint(axis + (self.output.rank - x.rank) * (axis > self.axis))


def _as_slice(picks: Array) -> slice | None:
    """The equivalent slice, if the indices increase in equal steps."""
    step, *other_steps = np.unique(np.diff(picks)).tolist() or [1]
    return None if other_steps or step < 1 else slice(picks[0], int(picks[-1]) + 1, step)


@register("GATHER_ND")
class GatherNd(Kernel):
    """The last axis of the indices holds coordinates along the input's leading axes."""

    types = MOVABLE
    max_version = 6
    input_roles = ("data", "index")
    keeps_range = True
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

    def lower(self, x: Operand, indices: Operand) -> list[Primitive]:
        depth, trace = indices.shape[-1], Trace()
        leading = x.shape[:depth]
        guard_range(trace, indices, np.array(leading), partial(flat_positions, shape=leading))
        blocks = Blocks(x.shape, (1,) * depth + x.shape[depth:], indices, axis=0, depth=depth)
        return [*trace.primitives, Gather(x, self.output, blocks)]

    @classmethod
    def index_bound(cls, op: OperatorView) -> Shape:
        return op.shape(0)[: max(op.shape(1)[-1:], default=None)]
