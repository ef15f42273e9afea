"""The smooth variants of RELU: ELU, GELU and HARD_SWISH."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.bases.elementwise import Rule, UnaryKernel
from lucilite.kernels.bases.error_function import erfc
from lucilite.kernels.errors import KernelError
from lucilite.kernels.numerics import c_math
from lucilite.kernels.numerics.fixed_point import Multiplier, shift_right_rounding
from lucilite.kernels.numerics.lookup_tables import LookupTable
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import BYTES, FLOAT16, FLOAT32, INT8, QUANTIZED
from lucilite.models.element_type import Array

# Below this magnitude exp(x) - 1 rounds to x, whereas halving a subnormal x could lose a bit.
_NEAR_ZERO = 2**-25


@register("ELU")
class Elu(UnaryKernel):
    types = (FLOAT32, FLOAT16, INT8)
    widens_float16 = True

    def plain(self, x: Array) -> Any:
        # exp(x) - 1 by way of tanh, which keeps its precision near zero and which backends have.
        tanh_of_half = np.tanh(0.5 * x)
        return np.where(x < -_NEAR_ZERO, 2 * tanh_of_half / (1 - tanh_of_half), x)

    def quantized(self, x: Operand) -> Rule:
        return self.tabulate(lambda real: np.where(real < 0, c_math.expm1(real), real), x)


@dataclass(frozen=True)
class GeluOptions:
    approximate: bool = False


@register("GELU")
class Gelu(UnaryKernel):
    types = (FLOAT32, FLOAT16, *QUANTIZED)
    widens_float16 = True
    max_version = 3
    differences = ("float16 is computed in float32 and rounded once, not after every step.",)
    options: GeluOptions

    def plain(self, x: Array) -> Any:
        if self.options.approximate:
            # (1 + tanh(u)) / 2 as a logistic function, in which nothing cancels for negative u.
            return x / (1 + np.exp(-2 * _tanh_argument(x)))
        return 0.5 * x * erfc(x * -math.sqrt(0.5))

    def quantized(self, x: Operand) -> Rule:
        return self.tabulate(self._rounded_as_in_litert, x)

    def _rounded_as_in_litert(self, x: Array) -> Any:
        if self.options.approximate:
            return 0.5 * x * (1 + c_math.tanh(_tanh_argument(x)))
        return 0.5 * x * c_math.erfc(x * -math.sqrt(0.5))


def _tanh_argument(x: Array) -> Any:
    return math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)


@register("HARD_SWISH")
class HardSwish(UnaryKernel):
    """x times a gate that rises from 0 at -3 to 1 at 3. 8-bit inputs use 16-bit arithmetic."""

    types = (FLOAT32, FLOAT16, *BYTES)
    widens_float16 = True

    def plain(self, x: Array) -> Any:
        return x * np.clip(x + 3, 0, 6) / 6

    def quantized(self, x: Operand) -> Rule:
        precision = np.float64 if self.context.arithmetic == "micro" else np.float32
        fine_scale = precision(x.scale) / precision(128)
        to_output = Multiplier.of(fine_scale / precision(self.output.scale))
        to_gate = Multiplier.of(fine_scale / precision(3 / 32768))
        if to_output.exponent > 0:
            raise KernelError(
                f"the input's scale is {x.scale} and the output's {self.output.scale}; "
                "their ratio must be below 128"
            )

        def swish(stored: Array) -> Any:
            fine = (stored.astype(np.int64) - x.zero_point) << 7
            gate = (_scale_in_16_bits(fine, to_gate) + (1 << 15)) >> 1
            product = gate * _times_short_mantissa(fine, to_output)
            truncated = np.sign(product) * (np.abs(product) >> 15)
            return shift_right_rounding(truncated, -to_output.exponent) + self.output.zero_point

        return LookupTable(swish, x.type)


def _times_short_mantissa(x: Array, multiplier: Multiplier) -> Any:
    mantissa = min((int(multiplier.mantissa) + (1 << 15)) >> 16, 32767)
    return (x * mantissa + (1 << 14)) >> 15


def _scale_in_16_bits(x: Array, multiplier: Multiplier) -> Any:
    """The last bit of a left shift comes after the product, so that saturation is not undone."""
    exponent = int(multiplier.exponent)
    if exponent <= 0:
        return shift_right_rounding(_times_short_mantissa(x, multiplier), -exponent)
    shifted = np.clip(x << exponent - 1, -32768, 32767)
    return np.clip(_times_short_mantissa(shifted, multiplier) << 1, -32768, 32767)
