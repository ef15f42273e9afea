"""TANH and LOGISTIC."""

import math
from typing import Any

import numpy as np

from lucilite.kernels.bases.elementwise import Rule, UnaryKernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.numerics import c_math
from lucilite.kernels.numerics.fixed_point import Multiplier, shift_right_rounding
from lucilite.kernels.numerics.fixed_point_math import logistic, tanh
from lucilite.kernels.numerics.lookup_tables import (
    LookupTable,
    logistic_int16,
    power_of_two,
    tanh_int16,
)
from lucilite.kernels.numerics.narrow_floats import HALVES, LAST_BIT_DIFFERENCE
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives.formula import traceable
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT32, INT8, INT16, QUANTIZED
from lucilite.models.element_type import Array

_FAR_TAIL, _TAIL_SHIFT = np.float32(-64), np.float32(32)


class Sigmoid(UnaryKernel):
    types = (FLOAT32, *HALVES, *QUANTIZED)
    widens_float16 = True
    max_version = 3

    def quantized(self, x: Operand) -> Rule:
        if x.type is INT16:
            self.require_output_scale(-15)
            if x.zero_point or self.output.zero_point:
                raise KernelError(f"{x} and its output must have zero point 0")
            return self.int16_table(x.scale)
        if x.type is INT8 and self.context.arithmetic == "micro":
            return LookupTable(lambda stored: self.from_fixed_point(_in_q4_27(stored, x)), INT8)
        return self.byte_table(x)

    def require_output_scale(self, exponent: int) -> None:
        if power_of_two(self.output.scale) != exponent:
            raise KernelError(
                f"output {self.output.name!r} has scale {self.output.scale}; "
                f"it must be 1/{2**-exponent}"
            )

    def int16_table(self, scale: float) -> LookupTable:
        raise NotImplementedError

    def byte_table(self, x: Operand) -> LookupTable:
        raise NotImplementedError

    def from_fixed_point(self, x: Array) -> Any:
        """TFLite Micro's int8 results for Q4.27 inputs."""
        raise NotImplementedError


@register("TANH")
class Tanh(Sigmoid):
    output_range = (-1.0, 1.0)

    def plain(self, x: Array) -> Any:
        return np.tanh(x)

    def int16_table(self, scale: float) -> LookupTable:
        return tanh_int16(scale)

    def byte_table(self, x: Operand) -> LookupTable:
        return self.tabulate(c_math.tanh, x)

    def from_fixed_point(self, x: Array) -> Any:
        return shift_right_rounding(tanh(x, integer_bits=4), 24)


@register("LOGISTIC")
class Logistic(Sigmoid):
    output_range = (0.0, 1.0)
    differences = (LAST_BIT_DIFFERENCE,)

    def plain(self, x: Array) -> Any:
        return sigmoid(x)

    def int16_table(self, scale: float) -> LookupTable:
        return logistic_int16(scale)

    def byte_table(self, x: Operand) -> LookupTable:
        self.require_output_scale(-8)
        return self.tabulate(lambda real: 1 / (1 + c_math.exp(-real)), x)

    def from_fixed_point(self, x: Array) -> Any:
        return shift_right_rounding(logistic(x, integer_bits=4), 23) - 128


@traceable
def sigmoid(x: Array) -> Any:
    # For very negative x, exp(-x) overflows although the result, about exp(x), is not yet 0.
    # So compute it for x + shift, and multiply by exp(-shift) through the numerator.
    is_far, one = x < _FAR_TAIL, np.float32(1)
    power = np.exp(-np.where(is_far, x + _TAIL_SHIFT, x))
    return np.where(is_far, np.float32(math.exp(-_TAIL_SHIFT)), one) / (one + power)


def _in_q4_27(stored: Array, x: Operand) -> Any:
    """Real values in Q4.27. Large ones are clamped to 15, where both functions have saturated."""
    fraction, exponent = math.frexp(x.scale * 2**27)
    radius = math.floor(math.ldexp(15, 27 - exponent))
    steps = stored.astype(np.int64) - x.zero_point
    real = Multiplier.of(math.ldexp(fraction, min(exponent, 30)))(steps).astype(np.int64)
    return np.where(np.abs(steps) < radius, real, np.where(steps > 0, 15 << 27, -15 << 27))
