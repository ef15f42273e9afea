"""Sums, products and quotients of two inputs that broadcast."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from lucilite.kernels.bases.elementwise import BinaryKernel, Domain, FunctionKernel, Rule, centred
from lucilite.kernels.errors import KernelError
from lucilite.kernels.facts import InputRoles
from lucilite.kernels.numerics.activation import Activation, Clamp
from lucilite.kernels.numerics.fixed_point import (
    Multiplier,
    doubling_high_multiply,
    shift_right_rounding,
)
from lucilite.kernels.numerics.fixed_point_math import bit_length, reciprocal
from lucilite.kernels.numerics.lookup_tables import power_of_two
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import OperatorScales, product_to_output
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import (
    BYTES,
    COMPLEX64,
    FLOAT16,
    FLOAT32,
    INT8,
    INT16,
    INT32,
    INT64,
    QUANTIZED,
    UINT32,
)
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Shape

_PLAIN_INTEGERS = "8-bit and 16-bit inputs without quantization are taken as plain integers."


@dataclass(frozen=True)
class ArithmeticOptions:
    fused_activation_function: Activation = "NONE"
    pot_scale_int16: bool = False  # With no options table; in a table, the default is true.


class ArithmeticKernel(BinaryKernel):
    """A subclass defines `combine` for plain numbers, and `integer_rule` for quantized ones."""

    input_roles: ClassVar[InputRoles] = ("arithmetic", "arithmetic")
    differences: ClassVar[tuple[str, ...]] = (_PLAIN_INTEGERS,)
    options: ArithmeticOptions

    def configure(self, a: Operand, b: Operand) -> Shape:
        activation = self.options.fused_activation_function
        if a.type is COMPLEX64 and activation != "NONE":
            raise KernelError(f"complex numbers take no fused activation; it has {activation}")
        self.clamp = np.asarray if a.type is COMPLEX64 else Clamp.fused(activation, self.output)
        return self.choose_rule(a, b)

    def plain(self, a: Array, b: Array) -> Any:
        return self.clamp(self.combine(a, b))

    def quantized(self, a: Operand, b: Operand) -> Rule | None:
        if a.quantization is None:
            return None
        integer_rule, clamp = self.integer_rule(a, b), self.clamp
        a_zero, b_zero, zero = a.zero_point, b.zero_point, self.output.zero_point
        return lambda x, y: clamp(integer_rule(centred(x, a_zero), centred(y, b_zero)) + zero)

    def combine(self, a: Array, b: Array) -> Any:
        raise NotImplementedError

    def integer_rule(self, a: Operand, b: Operand) -> Rule:
        """The operation in fixed point. Its inputs and its result exclude the zero points."""
        raise NotImplementedError

    def at_common_scale(self, a: Operand, b: Operand, extra_bits: int) -> tuple[Rule, Rule, float]:
        """Return a rule for each input that rescales it to a common scale, and that scale.

        The left shift by `extra_bits` keeps the precision that rescaling would round away.
        """
        common = 2 * max(a.scale, b.scale)
        scale_a, scale_b = Multiplier.of(a.scale / common), Multiplier.of(b.scale / common)
        return (
            lambda x: scale_a(x << extra_bits),
            lambda y: scale_b(y << extra_bits),
            common / 2**extra_bits,
        )


def _aligned_factors(scales: OperatorScales, extra_bits: int, power: int) -> dict[str, Any]:
    """The factors of `at_common_scale`, for a result that has the common scale to this power."""
    first, second = scales.inputs
    common = 2 * np.maximum(first, second)
    output = (common / 2**extra_bits) ** power / scales.output
    return {"input0": first / common, "input1": second / common, "output": output}


class AdditiveKernel(ArithmeticKernel):
    types = (FLOAT32, FLOAT16, *QUANTIZED, INT32, INT64)
    differences = (
        _PLAIN_INTEGERS,
        "int16 scales that are powers of two may have any ratio.",
        "A scale 2**19 times finer than the inputs' (int16: 2**14) works. There LiteRT's ADD "
        "aborts, and its SUB shifts by a negative count.",
    )

    def combine(self, a: Array, b: Array) -> Any:
        return a + b if self.operator.name == "ADD" else a - b

    def integer_rule(self, a: Operand, b: Operand) -> Rule:
        if shifts := self.power_of_two_shifts(a, b):
            scale_a, scale_b = map(_shifting_right, shifts)
            return lambda x, y: self.combine(scale_a(x), scale_b(y))
        scale_a, scale_b, common = self.at_common_scale(a, b, 15 if a.type is INT16 else 20)
        rescale = Multiplier.of(common / self.output.scale)
        return lambda x, y: rescale(self.combine(scale_a(x), scale_b(y)))

    def power_of_two_shifts(self, a: Operand, b: Operand) -> list[int] | None:
        """The right shifts that align int16 inputs with the output, if LiteRT uses only shifts."""
        if a.type is not INT16 or not self.options.pot_scale_int16:
            return None
        first, second, target = (power_of_two(each.scale) for each in (a, b, self.output))
        if self.context.arithmetic == "micro" or first is None or second is None or target is None:
            return None
        shifts = [target - first, target - second]
        return shifts if min(shifts) == 0 else None

    @staticmethod
    def rescale_factors(scales: OperatorScales) -> dict[str, Any]:
        return _aligned_factors(scales, 15 if scales.is_int16 else 20, power=1)


@register("ADD")
class Add(AdditiveKernel):
    max_version = 6


@register("SUB")
class Subtract(AdditiveKernel):
    widens_float16 = True
    max_version = 5


def _shifting_right(bits: int) -> Rule:
    """Divides int16 values by 2**bits, with ties away from zero."""
    bits = min(bits, 30)
    half = 1 << bits >> 1
    return lambda x: (x + np.where(x < 0, max(half - 1, 0), half).astype(np.int32)) >> bits


@register("SQUARED_DIFFERENCE")
class SquaredDifference(ArithmeticKernel):
    types = (FLOAT32, FLOAT16, INT8, INT16, INT32)
    widens_float16 = True
    max_version = 2
    differences = (_PLAIN_INTEGERS, "It also takes int16, as TFLite Micro does.")

    def plain(self, a: Array, b: Array) -> Any:
        difference = a - b
        return difference * difference

    def integer_rule(self, a: Operand, b: Operand) -> Rule:
        scale_a, scale_b, common = self.at_common_scale(a, b, 0 if a.type is INT16 else 7)
        rescale = Multiplier.of(common * common / self.output.scale)
        return lambda x, y: rescale(self.plain(scale_a(x), scale_b(y)))

    @staticmethod
    def rescale_factors(scales: OperatorScales) -> dict[str, Any]:
        return _aligned_factors(scales, 0 if scales.is_int16 else 7, power=2)


@register("MUL")
class Multiply(ArithmeticKernel):
    types = (FLOAT32, FLOAT16, *QUANTIZED, INT32, INT64, UINT32, COMPLEX64)
    max_version = 8
    rescale_factors = staticmethod(product_to_output)

    def output_types(self) -> list[ElementType]:
        """int16 inputs may also have an 8-bit output."""
        like_input = super().output_types()
        if like_input == [INT16] and self.outputs and self.output.type in BYTES:
            return [self.output.type]
        return like_input

    def combine(self, a: Array, b: Array) -> Any:
        return a * b

    def integer_rule(self, a: Operand, b: Operand) -> Rule:
        if a.type is INT16 and (a.zero_point or b.zero_point):  # The product could overflow.
            raise KernelError(f"{a} and {b} must have zero point 0")
        if self.output.type is not a.type:  # Q0.15 inputs and a Q0.7 output, whatever the scales.
            to_byte = _shifting_right(8)
            return lambda x, y: to_byte((x * y + (1 << 14)) >> 15)
        rescale = Multiplier.of(a.scale * b.scale / self.output.scale)
        return lambda x, y: rescale(x * y)


@register("DIV")
class Divide(ArithmeticKernel):
    types = (FLOAT32, FLOAT16, *QUANTIZED, INT32)
    widens_float16 = True
    max_version = 2
    input_roles = ("arithmetic", "divisor")
    differences = (
        _PLAIN_INTEGERS,
        "Quantized quotients within a few steps of zero can be wrong, exactly as in LiteRT's Linux "
        "wheels, which shift by more than 31 bits where C++ leaves that undefined: with all scales "
        "1, int8 0/5 gives 1 and 1/100 gives 127, though both round to 0.",
    )

    def configure(self, a: Operand, b: Operand) -> Shape:
        shape = super().configure(a, b)
        self.domain = _divisors(b, b.zero_point if self.rule else 0)
        return shape

    def combine(self, a: Array, b: Array) -> Any:
        if a.dtype.kind == "f":
            return a / b
        return (a - np.fmod(a, b)) // b  # Toward zero.

    def integer_rule(self, a: Operand, b: Operand) -> Rule:
        rescale = Multiplier.of(a.scale / (b.scale * self.output.scale))

        def divide(x: Array, y: Array) -> Any:
            dividend = np.where(y < 0, -x, x).astype(np.int64)
            inverse, inverse_shift = reciprocal(np.abs(y), 31)
            headroom = 31 - bit_length(np.where(dividend < 0, ~dividend, dividend))
            quotient = doubling_high_multiply(dividend << headroom, inverse)
            scaled = doubling_high_multiply(quotient, rescale.mantissa)
            shift = inverse_shift + headroom - rescale.exponent
            # Small quotients need shifts of more than 31 bits, which wrap around in LiteRT.
            wrapped = (scaled >> shift % 32) + (scaled >= 0)
            steps = np.where(shift % 64 < 32, shift_right_rounding(scaled, shift % 32), wrapped)
            return steps.astype(np.int32)

        return divide

    @staticmethod
    def rescale_factors(scales: OperatorScales) -> dict[str, Any]:
        return {"output": scales.inputs[0] / (scales.inputs[1] * scales.output)}


class FlooredDivision(BinaryKernel):
    types = (FLOAT32, INT8, INT16, INT32, INT64)
    input_roles = ("arithmetic", "divisor")
    is_discontinuous = True

    def configure(self, a: Operand, b: Operand) -> Shape:
        self.domain = _divisors(b)
        return self.choose_rule(a, b)


@register("FLOOR_DIV")
class FloorDivide(FlooredDivision):
    max_version = 3
    differences = ("It also takes int64, and float divisors that are zero.",)

    def plain(self, a: Array, b: Array) -> Any:
        return np.floor(np.divide(a, b, dtype=np.float64)) if a.dtype.kind == "f" else a // b


@register("FLOOR_MOD")
class FloorModulo(FlooredDivision):
    max_version = 2

    def plain(self, a: Array, b: Array) -> Any:
        return a % b


def _divisors(divisor: Operand, zero_point: int = 0) -> Domain | None:
    complaint = "the divisor holds a zero; only floats can be divided by zero"
    is_float = divisor.type is FLOAT32
    return None if is_float else Domain(lambda b: b != zero_point, lambda _: complaint)


@register("ADD_N")
class AddN(FunctionKernel):
    types = (FLOAT32, INT8, INT32)
    differences = ("It also takes a single input, and int8 as TFLite Micro does.",)

    def configure(self, first: Operand, *others: Operand) -> Shape:
        return self.choose_rule(first, *others)

    def check_other_input(self, other: Operand, first: Operand) -> None:
        other.require_type([first.type])
        other.require_shape(first.shape)
        if first.type is INT8:
            other.require_quantization_of(first)

    def plain(self, *terms: Array) -> Any:
        clamp = Clamp.fused("NONE", self.output)  # As in LiteRT, each addition is an ADD.
        return reduce(lambda total, term: clamp(total + term), terms)

    def quantized(self, first: Operand, *others: Operand) -> Rule:
        rescale = Multiplier.of(first.scale / 2**19 / self.output.scale)
        # TFLite Micro starts its sum from the stored value 0, not from the zero point.
        offset = first.zero_point * (len(others) + 2)
        return lambda *terms: self.stored(
            rescale((sum(term.astype(np.int32) for term in terms) - offset) << 19)
        )
