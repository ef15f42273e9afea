"""aeq.hadamard_rotation, with which AI Edge Quantizer spreads outliers before it quantizes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.bases.tracing import TracedKernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT32
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_LARGEST_FACTOR = 16


@dataclass(frozen=True)
class HadamardOptions:
    hadamard_size: int


@register("aeq.hadamard_rotation")
class HadamardRotation(TracedKernel):
    """Multiplies each run of `hadamard_size` values by the orthonormal Hadamard matrix.

    As in LiteRT, the option `random_binary_vector` has no effect.
    """

    types = (FLOAT32,)
    differences = (
        "A rank other than 2 or 3 is refused, and so is a size that is not a power of two or does "
        "not divide the last axis; LiteRT leaves some or all of the values unrotated.",
    )
    options: HadamardOptions

    def configure(self, x: Operand) -> Shape:
        x.require_rank(2, 3)
        size = self.options.hadamard_size
        if size < 1 or size.bit_count() != 1:
            raise KernelError(f"option hadamard_size is {size}; it must be a power of two")
        if x.shape[-1] % size:
            raise KernelError(f"hadamard_size {size} does not divide the last axis of {x}")
        return x.shape

    def execute(self, x: Array) -> Any:
        """The matrix is a Kronecker product of smaller ones, so apply each along its own axis."""
        size = self.options.hadamard_size
        rotated = min(size, _LARGEST_FACTOR)
        x = x.reshape(-1, rotated) @ (_sylvester(rotated) / math.sqrt(size))
        while rotated < size:
            factor = min(size // rotated, _LARGEST_FACTOR)
            x = _sylvester(factor) @ x.reshape(-1, factor, rotated)
            rotated *= factor
        return x.reshape(self.output.shape)


def _sylvester(size: int) -> Array:
    """Sylvester's Hadamard matrix, which is symmetric."""
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return matrix
