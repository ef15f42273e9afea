"""TRANSPOSE."""

from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand, resolve_axis
from lucilite.kernels.rearranging import RearrangingKernel
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import INDICES
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


@register("TRANSPOSE")
class Transpose(RearrangingKernel):
    def configure(self, x: Operand, permutation: Operand) -> Shape:
        permutation.require_type(INDICES, "permutation")
        permutation.require_shape((x.rank,), "permutation")
        self.order = [resolve_axis(axis, x.rank) for axis in permutation.require_value().tolist()]
        if len(set(self.order)) != x.rank:
            raise KernelError(f"permutation {self.order} names an axis twice")
        return tuple(x.shape[axis] for axis in self.order)

    def view(self, x: Array) -> Array:
        return x.transpose(self.order)
