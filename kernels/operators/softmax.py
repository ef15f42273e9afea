"""SOFTMAX and LOG_SOFTMAX, along the last axis. Quantized inputs use fixed-point arithmetic."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.bases.tracing import TracedKernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.facts import Footprint
from lucilite.kernels.numerics.fixed_point import (
    Multiplier,
    double_rounding,
    doubling_high_multiply,
    saturate,
    shift_right_rounding,
)
from lucilite.kernels.numerics.fixed_point_math import (
    exp_of_negative,
    logarithm,
    reciprocal,
    wide_bit_length,
)
from lucilite.kernels.numerics.lookup_tables import InterpolatedTable
from lucilite.kernels.numerics.narrow_floats import LAST_BIT_DIFFERENCE, narrow, widen
from lucilite.kernels.numerics.reduction import extreme_of
from lucilite.kernels.numerics.rows import require_fixed_output, require_rows, row_sums
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import OperatorScales
from lucilite.kernels.primitives.formula import look_up
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import BYTES, FLOAT16, FLOAT32, INT8, INT16, QUANTIZED
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_SUM_INTEGER_BITS = 12
_INT16_STEPS = 65535


@dataclass(frozen=True)
class SoftmaxOptions:
    beta: float = 0.0


def _input_factor(scales: OperatorScales) -> dict[str, Any]:
    """From the input to the exponential's argument: a table index for int16, and else Q5.26."""
    step = scales.inputs[0] * scales.options.get("beta", 1)
    if scales.is_int16:
        return {"input0": step / (10 / _INT16_STEPS)}
    return {"input0": np.minimum(step * 2**26, 2**30 - 1)}


@register("SOFTMAX")
class Softmax(TracedKernel):
    """exp(beta * x), divided by its sum over the row."""

    types = (FLOAT32, FLOAT16, *QUANTIZED)
    outputs_are_free = True
    max_version = 4
    is_channels_last = True
    output_range = (0.0, 1.0)
    rescale_factors = staticmethod(_input_factor)
    differences = (
        LAST_BIT_DIFFERENCE,
        "8-bit rows whose exponentials sum to 512 or more run; LiteRT aborts.",
        "8-bit inputs whose scale times beta is 2**-26 or less run; LiteRT aborts.",
    )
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
        x = widen(x, self.output.type)
        largest = extreme_of(np.fmax, x, -1, keepdims=True)
        if x.dtype.kind == "f":
            weights = np.exp((x - largest) * self.options.beta)
            total = row_sums(weights)
            return self.rounded(self.rounded(weights) / total)
        if x.dtype == np.int16:
            return self._of_int16(_distances(x, largest))
        total = _total(self.exponentials.summands(x, largest), 2**31 >> _SUM_INTEGER_BITS)
        return self._byte_probabilities(x, largest, _inverse(total), _integer_bits(total))

    def rounded(self, x: Array) -> Any:
        """As in LiteRT, the exponentials are stored in the output's type before the division."""
        return narrow(x, self.output.type)

    def _byte_probabilities(self, x: Any, largest: Any, inverse: Any, integer_bits: Any) -> Any:
        weights = look_up(self.exponentials.values, _distances(x, largest))
        shift = integer_bits + (31 - 8 * self.output.type.dtype.itemsize)
        scaled = np.where(shift > 31, 0, double_rounding(weights, inverse, np.minimum(shift, 31)))
        return saturate(scaled + self.output.type.limits[0], self.output.type)

    def _of_int16(self, distances: Array) -> Any:
        weights = self.exp(saturate(self.rescale(-distances) + 32767, INT16)).astype(np.int32)
        total = _total(weights, 2**15)
        total, length = total.astype(np.int64), wide_bit_length(total).astype(np.int64)
        # The total as 1 + f, with f from 0 to 1 spread over int16.
        fraction = shift_right_rounding(total << 17, length) - (3 << 15)
        scaled = shift_right_rounding(weights * self.inverse(saturate(fraction, INT16)), length - 1)
        return saturate(scaled, INT16)

    def footprint(self, position: int, axis: int) -> Footprint | None:
        return Footprint(axis) if axis < self.output.rank - 1 else None


@register("LOG_SOFTMAX")
class LogSoftmax(TracedKernel):
    """x minus the logarithm of the sum of exp(x)."""

    types = (FLOAT32, *BYTES)
    max_version = 2
    is_channels_last = True
    rescale_factors = staticmethod(_input_factor)
    differences = ("8-bit rows whose exponentials sum to 4096 or more do not overflow.",)

    def configure(self, x: Operand) -> Shape:
        require_rows(x)
        if x.type in BYTES:
            require_fixed_output(self.output, 16, x.type.limits[1])
            self.exponentials = _Exponentials(x.scale)
        return x.shape

    def execute(self, x: Array) -> Any:
        largest = extreme_of(np.fmax, x, -1, keepdims=True)
        if x.dtype.kind == "f":
            shifted = x - largest
            return shifted - np.log(row_sums(np.exp(shifted)))
        distances, table = _distances(x, largest), self.exponentials
        total = _total(table.summands(x, largest), 2**31 >> _SUM_INTEGER_BITS)
        log_total = logarithm(total.astype(np.int64), _SUM_INTEGER_BITS)
        sixteenths = shift_right_rounding(look_up(table.arguments, distances) - log_total, 26 - 4)
        # Beyond this distance, that difference would leave Q5.26.
        max_distance = np.minimum(table.radius + 1, -table.to_steps(log_total - 2**31))
        lowest, highest = self.output.type.limits
        return saturate(
            np.where(distances < max_distance, sixteenths + highest, lowest), self.output.type
        )

    def footprint(self, position: int, axis: int) -> Footprint | None:
        return Footprint(axis) if axis < self.output.rank - 1 else None


def _distances(x: Any, largest: Any) -> Any:
    return largest.astype(np.int32) - x


def _total(terms: Any, largest_term: int) -> Any:
    """Sums along the last axis, in int32 where that holds them."""
    fits = terms.shape[-1] * largest_term < 2**31
    return terms.sum(-1, np.int32 if fits else np.int64, keepdims=True)


def _inverse(total: Any) -> Any:
    """1 / total in Q0.31, which the caller must still shift right by `_integer_bits(total)`."""
    return reciprocal(total, _SUM_INTEGER_BITS)[0].astype(np.int32)


def _integer_bits(total: Any) -> Any:
    return wide_bit_length(total).astype(np.int32) + (_SUM_INTEGER_BITS - 32)


class _Exponentials:
    """-step * d in Q5.26 and its exp in Q0.31, for each distance d from a row's largest byte."""

    def __init__(self, step: float) -> None:
        if not step > 0:
            raise KernelError(f"beta times the input's scale is {step}; it must be positive")
        # Untrained models have scales too small for Q5.26. Raising one is safe: the row is flat.
        factor = min(max(step * 2**26, 1), 2**31 - 1)
        fraction, exponent = math.frexp(factor)
        mantissa = int(fraction * 2**31 + 0.5)
        if mantissa == 2**31:
            mantissa, exponent = 2**30, exponent + 1
        self.radius = (31 << 26) >> exponent
        self._inverse = Multiplier.of(2 ** (31 - exponent) / mantissa)
        distances = np.arange(256, dtype=np.int64)
        counted = distances <= self.radius
        arguments = doubling_high_multiply(-distances * counted << exponent, mantissa)
        self.arguments = arguments.astype(np.int32)
        self.values = np.where(counted, exp_of_negative(arguments), 0).astype(np.int32)
        coarse = shift_right_rounding(self.values.astype(np.int64), _SUM_INTEGER_BITS)
        self._summands = coarse.astype(np.int32)

    def to_steps(self, arguments: Any) -> Any:
        """Convert from Q5.26 back to distances. It takes int64, as the factor can reach 1."""
        mantissa, exponent = self._inverse.mantissa, int(self._inverse.exponent)
        high = doubling_high_multiply(arguments << max(exponent, 0), mantissa)
        return shift_right_rounding(high, max(-exponent, 0))

    def summands(self, x: Any, largest: Any) -> Any:
        """The exponentials in Q12.19, where they can be added up."""
        return look_up(self._summands, _distances(x, largest))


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
