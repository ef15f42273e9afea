"""SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND, which surround a dilated convolution."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.bases.indices import read_integers
from lucilite.kernels.bases.rearranging import block
from lucilite.kernels.errors import KernelError
from lucilite.kernels.facts import Footprint
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import OperatorView
from lucilite.kernels.primitives import Copy, CopyAxis, dense_strides
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FIXED_WIDTH, INTEGERS, QUANTIZED
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


class BatchSpaceKernel(Kernel):
    """The spatial form is [batch, spatial axes..., other axes]. `padded` includes its padding."""

    types = FIXED_WIDTH
    differences = ("Any number of spatial axes is accepted; LiteRT takes one or two.",)
    padded: Shape
    max_version = 4
    input_roles = ("data",)
    keeps_range = True

    def read_blocks(self, x: Operand, block_shape: Operand, margins: Operand, role: str) -> None:
        if x.type in QUANTIZED:
            x.require_quantization_of(self.output)
        self.blocks = read_integers(block_shape, "block shape")
        spatial = len(self.blocks)
        if spatial >= x.rank or min(self.blocks, default=1) < 1:
            raise KernelError(
                f"block shape {list(self.blocks)} must be positive, and shorter than that of {x}"
            )
        margins.require_type(INTEGERS, role)
        margins.require_shape((spatial, 2), role)
        pairs = margins.require_value().tolist()
        if (margins.require_value() < 0).any():
            raise KernelError(f"{role} {pairs} must not be negative")
        rest = x.rank - 1 - spatial
        self.steps = (1, *self.blocks, *[1] * rest)
        self.before, self.after = zip((0, 0), *pairs, *[(0, 0)] * rest, strict=True)

    def by_phase(self, padded: Array) -> Array:
        """View the spatial form in batch order: [position in block..., batch, block..., others]."""
        axes = zip(padded.shape, self.steps, strict=True)
        split = padded.reshape([each for size, step in axes for each in (size // step, step)])
        return split.transpose(*range(1, split.ndim, 2), *range(0, split.ndim, 2))

    def padded_operand(self) -> Operand:
        return Operand("padded", self.output.type, self.padded, self.output.quantization)


@register("SPACE_TO_BATCH_ND")
class SpaceToBatch(BatchSpaceKernel):
    def configure(self, x: Operand, block_shape: Operand, paddings: Operand) -> Shape:
        self.read_blocks(x, block_shape, paddings, "paddings")
        self.padded = tuple(map(sum, zip(self.before, x.shape, self.after, strict=True)))
        if np.remainder(self.padded, self.steps).any():
            raise KernelError(
                f"{x}, padded to {list(self.padded)}, does not divide into blocks of "
                f"{list(self.blocks)}"
            )
        self.zero = np.array(self.output.zero_point if x.type in QUANTIZED else 0, x.type.dtype)
        batch, *rest = (size // step for size, step in zip(self.padded, self.steps, strict=True))
        return (batch * math.prod(self.blocks), *rest)

    def execute(self, x: Array, block_shape: Array, paddings: Array) -> Array:
        padded = np.full(self.padded, self.zero)
        block(self.before, x.shape)(padded)[...] = x
        return self.by_phase(padded).reshape(self.output.shape)

    def lower(self, x: Operand, block_shape: Operand, paddings: Operand) -> list[Copy]:
        padded = self.padded_operand()
        strides = dense_strides(x.shape), dense_strides(self.padded)
        axes = tuple(map(CopyAxis, x.shape, *strides, self.before, self.after))
        return [
            Copy(x, padded, axes, fill=self.zero.tobytes()),
            Copy.of_view(padded, self.by_phase, self.output),
        ]

    @classmethod
    def valid_values(cls, op: OperatorView, position: int) -> Any:
        if position == 2:
            sides = zip(op.shape(0)[1:], op.values(1), strict=False)
            return [(0, -size % step) for size, step in sides]
        return [1] * op.length(1) if position == 1 else None

    def footprint(self, position: int, axis: int) -> Footprint | None:
        if position or not axis:
            return None
        step, before = self.steps[axis], self.before[axis]
        return Footprint(axis, step, -before, step - 1 - before)


@register("BATCH_TO_SPACE_ND")
class BatchToSpace(BatchSpaceKernel):
    def configure(self, x: Operand, block_shape: Operand, crops: Operand) -> Shape:
        self.read_blocks(x, block_shape, crops, "crops")
        batch, left_over = divmod(x.shape[0], math.prod(self.blocks))
        if left_over:
            raise KernelError(f"the batch of {x} does not fill blocks of {list(self.blocks)}")
        axes = zip((batch, *x.shape[1:]), self.steps, strict=True)
        self.padded = tuple(size * step for size, step in axes)
        margins = zip(self.padded, self.before, self.after, strict=True)
        shape = tuple(size - before - after for size, before, after in margins)
        if min(shape) < 0:
            raise KernelError(f"the crops take more than there is of {list(self.padded)}")
        self.crop = block(self.before, shape)
        return shape

    def execute(self, x: Array, block_shape: Array, crops: Array) -> Array:
        padded = np.empty(self.padded, x.dtype)
        phases = self.by_phase(padded)
        phases[...] = x.reshape(phases.shape)
        return self.crop(padded)

    def lower(self, x: Operand, block_shape: Operand, crops: Operand) -> list[Copy]:
        padded = self.padded_operand()
        return [
            Copy.into_view(x, padded, self.by_phase),
            Copy.of_view(padded, self.crop, self.output),
        ]

    @classmethod
    def valid_values(cls, op: OperatorView, position: int) -> Any:
        """No crops, and the block shape that gives the output's shape in the file."""
        x, count = op.shape(0), op.length(position)
        if position == 1 and (stored := op.stored_output(len(x))):
            sides = np.reshape(op.values(2), (-1, 2)).sum(1) + stored[1 : count + 1]
            blocks = -(-sides // x[1 : count + 1])
            if x[0] % blocks.prod() == 0:
                return blocks
        return {1: [1] * count, 2: [0] * count}.get(position)

    def footprint(self, position: int, axis: int) -> Footprint | None:
        if position or not axis:
            return None
        step, cropped = Fraction(1, self.steps[axis]), self.before[axis]
        return Footprint(axis, step, (cropped + 1) * step - 1, cropped * step)
