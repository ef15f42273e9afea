"""SOFTMAX."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.fixed_point import doubling_high_multiply, saturate, shift_right_rounding
from lucilite.kernels.fixed_point_math import exp_of_negative, reciprocal
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import BYTES, FLOAT32, INT8, INT16
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_SUM_INTEGER_BITS = 12


@dataclass(frozen=True)
class SoftmaxOptions:
    beta: float = 0.0


@register("SOFTMAX")
class Softmax(Kernel):
    """exp(beta * x) over its sum along the last axis. 8-bit inputs take it in fixed point."""

    types = (FLOAT32, *BYTES)
    outputs_are_free = True
    options: SoftmaxOptions

    def configure(self, x: Operand) -> Shape:
        if x.rank == 0:
            raise KernelError(f"input {x} is a scalar; it needs at least one axis")
        self.output.require_type([x.type, INT16] if x.type in BYTES else [x.type], "output")
        if self.output.type is INT8 and (
            self.output.zero_point != -128 or abs(self.output.scale * 256 - 1) > 0.001
        ):
            raise KernelError(
                f"an int8 output needs scale 1/256 and zero point -128; "
                f"it has {self.output.quantization}"
            )
        if x.type in BYTES:
            self.exponentials = _exponentials(self.options.beta * x.scale)
        return x.shape

    def execute(self, x: Array) -> Any:
        largest = x.max(-1, keepdims=True)
        if x.dtype.kind == "f":
            weights = np.exp((x - largest) * self.options.beta)
            return weights / weights.sum(-1, keepdims=True)
        weights = self.exponentials[largest.astype(np.int32) - x]
        total = shift_right_rounding(weights, _SUM_INTEGER_BITS).sum(-1, keepdims=True)
        inverse, whole_bits = reciprocal(total, _SUM_INTEGER_BITS)
        shift = whole_bits + 31 - 8 * self.output.type.dtype.itemsize
        shares = shift_right_rounding(doubling_high_multiply(inverse, weights), shift)
        return saturate(shares + self.output.type.limits[0], self.output.type)


def _exponentials(step: float) -> Array:
    """exp(-step * d) in Q0.31, for each distance d from the row's largest value."""
    factor = min(step * 2**26, 2**31 - 1)
    if not factor > 1:
        raise KernelError(f"beta times the input's scale is {step}; it must exceed 2**-26")
    fraction, exponent = math.frexp(factor)
    mantissa = int(fraction * 2**31 + 0.5)
    if mantissa == 2**31:
        mantissa, exponent = 2**30, exponent + 1
    distances = np.arange(256, dtype=np.int64)
    counted = distances <= (31 << 26) >> exponent
    arguments = doubling_high_multiply(-distances * counted << exponent, mantissa)
    return np.where(counted, exp_of_negative(arguments), 0)
