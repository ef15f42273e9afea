"""The mathematical functions of one input."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lucilite.kernels.bases.elementwise import Domain, Rule, UnaryKernel, centred
from lucilite.kernels.bases.traced_moves import complex_part
from lucilite.kernels.bases.tracing import Trace
from lucilite.kernels.numerics import c_math
from lucilite.kernels.numerics.fixed_point import Multiplier
from lucilite.kernels.numerics.fixed_point_math import inverse_square_root
from lucilite.kernels.numerics.lookup_tables import LookupTable
from lucilite.kernels.numerics.narrow_floats import HALVES
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import input_to_output
from lucilite.kernels.primitives import Primitive
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import (
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
)
from lucilite.models.element_type import Array, ElementType

_FUNCTIONS: dict[str, Callable[[Array], Any]] = {
    "ABS": np.abs,
    "CEIL": np.ceil,
    "COMPLEX_ABS": np.abs,
    "COS": np.cos,
    "EXP": np.exp,
    "FLOOR": np.floor,
    "IMAG": np.imag,
    "LOG": np.log,
    "LOGICAL_NOT": np.logical_not,
    "NEG": np.negative,
    "REAL": np.real,
    "ROUND": np.rint,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "SIGN": np.sign,
    "SIN": np.sin,
    "SQRT": np.sqrt,
    "SQUARE": lambda x: x * x,
}


class NamedUnaryKernel(UnaryKernel):
    widens_float16 = True

    def plain(self, x: Array) -> Any:
        return _FUNCTIONS[self.operator.name](x)


class FloatFunction(NamedUnaryKernel):
    types = (FLOAT32, *HALVES)
    differences = ("CEIL, SQUARE, SIN and COS also take bfloat16.",)


@register("SQUARE")
class Square(FloatFunction):
    keeps_sign = True


@register("CEIL", "FLOOR", "ROUND")
class RoundToInteger(FloatFunction):
    is_discontinuous = True


@register("COS", "SIN")
class Trigonometric(FloatFunction):
    max_version = 2


@register("NEG")
class Negative(NamedUnaryKernel):
    """Negates stored values, whatever their quantization."""

    types = (FLOAT32, *HALVES, INT8, INT16, INT32, INT64)
    input_roles = ("arithmetic",)
    keeps_range = True


@register("SIGN")
class Sign(NamedUnaryKernel):
    types = (FLOAT32, FLOAT64, INT32)
    max_version = 2
    is_discontinuous = True


@register("LOGICAL_NOT")
class LogicalNot(NamedUnaryKernel):
    types = (BOOL,)


@register("REAL", "IMAG", "COMPLEX_ABS")
class ComplexFunction(NamedUnaryKernel):
    types = (COMPLEX64, COMPLEX128)

    def output_types(self) -> list[ElementType]:
        return [FLOAT64 if super().output_types() == [COMPLEX128] else FLOAT32]

    def lower(self, x: Operand) -> Sequence[Primitive]:
        if x.type is not COMPLEX64:
            return super().lower(x)
        trace, name = Trace(), self.operator.name
        result = complex_part(trace, x, imaginary=name == "IMAG")
        if name == "COMPLEX_ABS":
            result = _hypotenuse(result, complex_part(trace, x, imaginary=True))
        trace.store(result, self.output)
        return trace.primitives


def _hypotenuse(a: Array, b: Array) -> Any:
    """As in C, an infinity wins over a NaN. The squares of float32 are exact in float64."""
    length = np.sqrt(np.square(a, dtype=np.float64) + np.square(b, dtype=np.float64))
    is_infinite = (np.abs(a) == np.inf) | (np.abs(b) == np.inf)
    return np.where(is_infinite, np.float32(np.inf), length.astype(np.float32))


@register("ABS")
class Absolute(NamedUnaryKernel):
    types = (FLOAT32, FLOAT16, INT8, INT16, INT32)
    max_version = 5
    input_roles = ("arithmetic",)
    keeps_range = True
    rescale_factors = staticmethod(input_to_output)
    differences = ("int8 without quantization is taken as plain integers.",)

    def quantized(self, x: Operand) -> Rule | None:
        if x.quantization is None:
            return None
        rescale, zero_point = self.rescaling(x), x.zero_point
        return lambda stored: self.stored(rescale(np.abs(centred(stored, zero_point))))


@register("EXP")
class Exponential(NamedUnaryKernel):
    types = (FLOAT32, FLOAT16, INT8, INT16)
    max_version = 2
    differences = ("int16 results that overflow float32 saturate; LiteRT gives -32768.",)

    def quantized(self, x: Operand) -> Rule:
        return self.tabulate(c_math.exp, x)


@register("LOG")
class Logarithm(NamedUnaryKernel):
    types = (FLOAT32, FLOAT16, INT8, INT16)
    max_version = 2
    input_roles = ("positive",)

    def quantized(self, x: Operand) -> Rule:
        lowest = np.float32(self.output.scale) * np.float32(
            x.type.limits[0] - self.output.zero_point
        )
        return self.tabulate(lambda real: np.where(real > 0, c_math.log(real), lowest), x)


class RootKernel(NamedUnaryKernel):
    """A quantized result cannot be NaN, so a negative input is refused."""

    types = (FLOAT32, FLOAT16, INT8, INT16)
    input_roles = ("positive",)

    def quantized(self, x: Operand) -> Rule:
        if x.zero_point > x.type.limits[0]:
            self.domain = Domain(
                lambda stored: stored >= x.zero_point,
                lambda _: f"{x} holds a negative value, which has no square root",
            )
        return self.table(x)

    def table(self, x: Operand) -> LookupTable:
        raise NotImplementedError


@register("SQRT")
class SquareRoot(RootKernel):
    max_version = 2

    def table(self, x: Operand) -> LookupTable:
        def root(stored: Array) -> Any:
            real = np.float32(x.scale) * np.maximum(stored - x.zero_point, 0).astype(np.float32)
            return np.trunc(np.sqrt(real) / np.float32(self.output.scale)) + self.output.zero_point

        return LookupTable(root, x.type)


@register("RSQRT")
class InverseSquareRoot(RootKernel):
    max_version = 3

    def table(self, x: Operand) -> LookupTable:
        highest = x.type.limits[1]
        if x.type is INT16 and self.context.arithmetic != "micro":
            largest = np.float32(highest) * np.float32(self.output.scale)
            return self.tabulate(lambda real: np.where(real > 0, self.plain(real), largest), x)
        rescale = Multiplier.of(1 / (np.sqrt(x.scale) * self.output.scale) / 2**20)

        def inverse_root(stored: Array) -> Any:
            steps = np.maximum(stored - x.zero_point, 0)
            mantissa, right_shift = inverse_square_root(steps.astype(np.int64))
            with_20_bits = Multiplier(mantissa, 20 - right_shift)(np.ones_like(steps))
            return np.where(steps > 0, rescale(with_20_bits) + self.output.zero_point, highest)

        return LookupTable(inverse_root, x.type)
