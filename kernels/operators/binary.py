"""Functions of two inputs that ignore quantization: extremes, powers, logic and bits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lucilite.kernels.bases.elementwise import BinaryKernel, Domain
from lucilite.kernels.numerics.activation import Clamp
from lucilite.kernels.numerics.narrow_floats import HALVES, LAST_BIT_DIFFERENCE
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives.formula import Tracer
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import (
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
    QUANTIZED,
    UINT16,
    UINT32,
    UINT64,
)
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_UP_TO_32_BITS = (*QUANTIZED, UINT16, INT32, UINT32)
_INTEGERS = (*_UP_TO_32_BITS, INT64, UINT64)
_BROADCASTS = "Its inputs may broadcast."

_FUNCTIONS: dict[str, Callable[[Array, Array], Any]] = {
    "ATAN2": np.arctan2,
    "BITWISE_XOR": np.bitwise_xor,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    # Where either is NaN, these two give the second input, and StableHLO's give the first.
    "MAXIMUM": lambda a, b: np.where(a > b, a, b),
    "MINIMUM": lambda a, b: np.where(a < b, a, b),
    "RIGHT_SHIFT": lambda a, b: a >> np.clip(b, 0, 8 * b.dtype.itemsize - 1),
    "STABLEHLO_ADD": np.add,
    "STABLEHLO_AND": np.bitwise_and,
    "STABLEHLO_MAXIMUM": lambda a, b: np.where(a < b, b, a),
    "STABLEHLO_MINIMUM": lambda a, b: np.where(b < a, b, a),
    "STABLEHLO_MULTIPLY": np.multiply,
    "STABLEHLO_SHIFT_LEFT": np.left_shift,
}


class NamedBinaryKernel(BinaryKernel):
    def plain(self, a: Array, b: Array) -> Any:
        return _FUNCTIONS[self.operator.name](a, b)


@register("MAXIMUM", "MINIMUM")
class MaximumOrMinimum(NamedBinaryKernel):
    types = (FLOAT32, *HALVES, *QUANTIZED, INT32, INT64)
    max_version = 4
    input_roles = ("data", "data")


@register("ATAN2")
class Atan2(NamedBinaryKernel):
    types = (FLOAT32, *HALVES, FLOAT64)
    widens_float16 = True
    differences = (_BROADCASTS, LAST_BIT_DIFFERENCE)


@register("LOGICAL_AND", "LOGICAL_OR")
class LogicalKernel(NamedBinaryKernel):
    types = (BOOL,)


@register("BITWISE_XOR", "RIGHT_SHIFT")
class BitwiseKernel(NamedBinaryKernel):
    never_rounds = True
    types = _UP_TO_32_BITS


@register("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM")
class StableHloArithmetic(NamedBinaryKernel):
    types = (FLOAT32, FLOAT16, FLOAT64, *_INTEGERS, BOOL)
    differences = (_BROADCASTS,)


@register("STABLEHLO_AND")
class StableHloAnd(NamedBinaryKernel):
    types = (*_INTEGERS, BOOL)
    differences = (_BROADCASTS,)


@register("STABLEHLO_SHIFT_LEFT")
class StableHloShiftLeft(NamedBinaryKernel):
    types = (INT8, INT16, INT32)
    differences = (_BROADCASTS, "A shift outside 0 to 31, which LiteRT leaves undefined, gives 0.")


@register("POW")
class Pow(BinaryKernel):
    types = (FLOAT32, INT32)
    input_roles = ("positive", "positive")
    differences = ("An int32 power too large for its type wraps around.",)

    def configure(self, a: Operand, b: Operand) -> Shape:
        self.has_one_exponent = b.size == 1 and a.shape != b.shape
        if b.type is INT32:
            self.domain = Domain(
                lambda x: x >= 0, lambda x: f"an int32 exponent is {x.min()}; it cannot be negative"
            )
        return self.choose_rule(a, b)

    def plain(self, a: Array, b: Array) -> Any:
        if b.dtype.kind == "i":
            return self._by_squaring(a, b)
        if not self.has_one_exponent:
            return _real_power(a, b)
        # LiteRT rounds a single exponent that is within 1e-5 of a positive integer.
        nearest = np.rint(b)
        is_whole = (b > 0.5) & (b < np.float32(2**31)) & (np.abs(b - nearest) < 1e-5)
        count = np.where(is_whole, nearest, 0).astype(np.int32)
        if isinstance(b, Tracer):
            return np.where(is_whole, self._by_squaring(a, count), _real_power(a, b))
        return self._by_squaring(a, count) if is_whole else _real_power(a, b)

    def _by_squaring(self, base: Array, exponent: Array) -> Any:
        """As in LiteRT, each product is clamped to the finite range, as MUL's is."""
        clamp, is_known = Clamp.fused("NONE", self.output), not isinstance(exponent, Tracer)
        if is_known and exponent.size == 1 and exponent.item():
            power = base
            for digit in f"{exponent.item():b}"[1:]:
                power = clamp(power * power)
                power = clamp(power * base) if digit == "1" else power
            return power
        power = np.ones(1, base.dtype)
        for bit in reversed(range(int(exponent.max()).bit_length() if is_known else 31)):
            power = clamp(power * power)
            power = np.where(exponent & 1 << bit != 0, clamp(power * base), power)
        return np.where(exponent == 1, base, power)


def _real_power(a: Array, b: Array) -> Any:
    """NumPy computes x**0.5 as a square root, which is NaN at -inf."""
    return np.where((a == -np.inf) & (b == 0.5), -a, a) ** b
