"""REVERSE_V2 and REVERSE_SEQUENCE."""

from dataclasses import dataclass

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.indices import read_integers, require_vector
from lucilite.kernels.operand import Operand, resolve_axis
from lucilite.kernels.rearranging import RearrangingKernel
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import MOVABLE
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


@register("REVERSE_V2")
class Reverse(RearrangingKernel):
    differences = ("The axes need not be neighbours.",)

    def configure(self, x: Operand, axes: Operand) -> Shape:
        self.axes = [resolve_axis(axis, x.rank) for axis in read_integers(axes, "axes")]
        if len(set(self.axes)) != len(self.axes):
            raise KernelError(f"axes {self.axes} name an axis twice")
        return x.shape

    def view(self, x: Array) -> Array:
        return np.flip(x, tuple(self.axes)) if self.axes else x


@dataclass(frozen=True)
class ReverseSequenceOptions:
    seq_dim: int = 0
    batch_dim: int = 0


@register("REVERSE_SEQUENCE")
class ReverseSequence(Kernel):
    """Reverses the start of each sequence in a batch, as far as its length says."""

    types = MOVABLE
    options: ReverseSequenceOptions

    def configure(self, x: Operand, lengths: Operand) -> Shape:
        batch = resolve_axis(self.options.batch_dim, x.rank)
        self.axes = batch, resolve_axis(self.options.seq_dim, x.rank)
        if len(set(self.axes)) == 1:
            raise KernelError(f"options batch_dim and seq_dim both name axis {batch}")
        require_vector(lengths, "lengths", x.shape[batch])
        return x.shape

    def execute(self, x: Array, lengths: Array) -> Array:
        sequences = np.moveaxis(x, self.axes, (0, 1))
        batch, longest = sequences.shape[:2]
        if lengths.min() < 0 or lengths.max() > longest:
            raise KernelError(f"lengths {lengths.tolist()} must be from 0 to {longest}")
        steps, ends = np.arange(longest), lengths[:, None]
        sources = np.where(steps < ends, ends - 1 - steps, steps)
        return np.moveaxis(sequences[np.arange(batch)[:, None], sources], (0, 1), self.axes)
