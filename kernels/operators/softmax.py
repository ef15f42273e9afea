"""SOFTMAX and LOG_SOFTMAX, along the last axis. Quantized inputs take them in fixed point."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.fixed_point import (
    Multiplier,
    doubling_high_multiply,
    saturate,
    shift_right_rounding,
)
from lucilite.kernels.fixed_point_log import bit_length, logarithm
from lucilite.kernels.fixed_point_math import exp_of_negative, reciprocal
from lucilite.kernels.formula import Formula
from lucilite.kernels.lookup_tables import InterpolatedTable
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Elementwise, Primitive
from lucilite.kernels.registry import register
from lucilite.kernels.rows import require_fixed_output, require_rows, row_pool, row_sums
from lucilite.kernels.type_groups import BYTES, FLOAT16, FLOAT32, INT8, INT16, QUANTIZED
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_SUM_INTEGER_BITS = 12
_INT16_STEPS = 65535


@dataclass(frozen=True)
class SoftmaxOptions:
    beta: float = 0.0


@register("SOFTMAX")
class Softmax(Kernel):
    """exp(beta * x) over its sum."""

    types = (FLOAT32, FLOAT16, *QUANTIZED)
    outputs_are_free = True
    differences = ("8-bit rows whose exponentials sum to 512 or more run; LiteRT aborts.",)
    options: SoftmaxOptions

    def configure(self, x: Operand) -> Shape:
        require_rows(x)
        self.output.require_type([x.type, INT16] if x.type in BYTES else [x.type], "output")
        if self.output.type is INT8:
            require_fixed_output(self.output, 256, -128)
        if x.type in BYTES:
            self.exponentials = _Exponentials(self.options.beta * x.scale)
        elif x.type is INT16:
            require_fixed_output(self.output, 32768, 0)
            is_micro = self.context.arithmetic == "micro"
            self.rescale = Multiplier.of(x.scale * self.options.beta / (10 / _INT16_STEPS))
            self.exp, self.inverse = _int16_tables(np.float32 if is_micro else np.float64)
        return x.shape

    def execute(self, x: Array) -> Any:
        largest = x.max(-1, keepdims=True)
        if x.dtype.kind == "f":
            weights = self._weights(x.astype(np.float32, copy=False), largest)
            return (weights.astype(x.dtype, copy=False) / row_sums(weights)).astype(x.dtype)
        distances = largest.astype(np.int32) - x
        return self._of_int16(distances) if x.dtype == np.int16 else self._of_bytes(distances)

    def lower(self, x: Operand) -> list[Primitive]:
        if x.type is not FLOAT32:
            raise NotLowerableError
        largest = row_pool(x, "max")
        weights = Operand("weights", FLOAT32, x.shape)
        total = row_pool(weights, "sum")
        return [
            largest,
            Elementwise(weights, Formula.trace(self._weights, x, largest.target)),
            total,
            Elementwise(self.output, Formula.trace(np.divide, weights, total.target)),
        ]

    def _weights(self, x: Any, largest: Any) -> Any:
        return np.exp((x - largest) * self.options.beta)

    def _of_bytes(self, distances: Array) -> Any:
        inverse, whole_bits = reciprocal(self.exponentials.total(distances), _SUM_INTEGER_BITS)
        weights = self.exponentials.values[distances]
        shift = whole_bits + 31 - 8 * self.output.type.dtype.itemsize
        shares = shift_right_rounding(doubling_high_multiply(inverse, weights), shift)
        return saturate(shares + self.output.type.limits[0], self.output.type)

    def _of_int16(self, distances: Array) -> Any:
        weights = self.exp(saturate(self.rescale(-distances) + 32767, INT16)).astype(np.int64)
        total = weights.sum(-1, keepdims=True)
        length = bit_length(total)
        # The total as 1 + f, with f from 0 to 1 spread over int16.
        fraction = shift_right_rounding(total << 17, length) - (3 << 15)
        shares = shift_right_rounding(weights * self.inverse(saturate(fraction, INT16)), length - 1)
        return saturate(shares, INT16)


@register("LOG_SOFTMAX")
class LogSoftmax(Kernel):
    """x less the logarithm of the sum of exp(x)."""

    types = (FLOAT32, *BYTES)

    def configure(self, x: Operand) -> Shape:
        require_rows(x)
        if x.type in BYTES:
            require_fixed_output(self.output, 16, x.type.limits[1])
            self.exponentials = _Exponentials(x.scale)
        return x.shape

    def execute(self, x: Array) -> Any:
        largest = x.max(-1, keepdims=True)
        if x.dtype.kind == "f":
            shifted = x - largest
            return shifted - np.log(row_sums(np.exp(shifted)))
        distances, table = largest.astype(np.int32) - x, self.exponentials
        log_total = logarithm(table.total(distances), _SUM_INTEGER_BITS)
        sixteenths = shift_right_rounding(table.arguments[distances] - log_total, 26 - 4)
        # Beyond this distance, that difference would leave Q5.26.
        reach = np.minimum(table.radius + 1, -table.to_steps(log_total - 2**31))
        lowest, highest = self.output.type.limits
        return saturate(np.where(distances < reach, sixteenths + highest, lowest), self.output.type)


class _Exponentials:
    """-step * d in Q5.26 and its exp in Q0.31, for each distance d from a row's largest byte."""

    def __init__(self, step: float) -> None:
        factor = min(step * 2**26, 2**31 - 1)
        if not factor > 1:
            raise KernelError(f"beta times the input's scale is {step}; it must exceed 2**-26")
        fraction, exponent = math.frexp(factor)
        mantissa = int(fraction * 2**31 + 0.5)
        if mantissa == 2**31:
            mantissa, exponent = 2**30, exponent + 1
        self.radius = (31 << 26) >> exponent
        self.to_steps = Multiplier.of(2 ** (31 - exponent) / mantissa)
        distances = np.arange(256, dtype=np.int64)
        counted = distances <= self.radius
        self.arguments = doubling_high_multiply(-distances * counted << exponent, mantissa)
        self.values = np.where(counted, exp_of_negative(self.arguments), 0)
        self._summands = shift_right_rounding(self.values, _SUM_INTEGER_BITS)

    def total(self, distances: Array) -> Any:
        return self._summands[distances].sum(-1, keepdims=True)


@functools.cache
def _int16_tables(precision: Any) -> tuple[InterpolatedTable, InterpolatedTable]:
    """exp(x) from -10 to 0, and 1 / (1 + x) from 0 to 1, both in Q0.15."""

    def exp(x: Array) -> Any:  # Through float64, to be correctly rounded like the C library's.
        return np.exp(x, dtype=np.float64).astype(precision)

    target = 2 / _INT16_STEPS, 0
    return (
        InterpolatedTable(exp, (10 / _INT16_STEPS, 32767), target, precision),
        InterpolatedTable(lambda x: 1 / (1 + x), (1 / _INT16_STEPS, -32768), target, precision),
    )
