"""Elementary functions on float32 vectors, accurate to a few units in the last place."""

import math
from collections.abc import Sequence

from lucilite.compiler.cpu.llvm.emulation import rint
from lucilite.compiler.cpu.llvm.ir import Value
from lucilite.kernels.bases.error_function import ERFC_SERIES

# log(2) in two parts. The first has so few bits that its product with an exponent is exact.
_LOG2_HIGH = 355 / 512
_LOG2_LOW = math.log(2) - _LOG2_HIGH
# Adding this pushes the fraction out of a float, and leaves the rounded value in its low bits.
_ROUNDER = 1.5 * 2**23
# (exp(r) - 1 - r) / r**2 for |r| <= log(2) / 2. These fits leave 3e-9 and 1e-7 in exp(r).
_EXP_SERIES = 0.49999994, 0.1666652, 0.041668393, 0.008368781, 0.0013814467
_SHORT_EXP_SERIES = 0.49999228, 0.16667116, 0.04189055, 0.008312478
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_SCALE_BITS = 32
_SQRT_HALF_BITS = 0x3F3504F3
_WIDE_MANTISSA_BITS, _WIDE_SQRT_HALF_BITS = 52, 0x3FE6A09E667F3BCD  # The same, for float64.
# 1 / (2 pi) in pieces of 24 bits, so that a float64 holds each one's product with any float32.
_TURNS_PER_RADIAN = [
    math.ldexp(bits, -26 - 24 * place)
    for place, bits in enumerate(
        (0xA2F983, 0x6E4E44, 0x1529FC, 0x2757D1, 0xF534DD, 0xC0DB62, 0x95993C, 0x439041)
    )
]


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Horner's method. The constant term is the first coefficient."""
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result.multiply_add(x, coefficient)
    return result


def _widened(x: Value) -> Value:
    return x.cast("fpext", x.type.holding("double"))


def signbit(x: Value) -> Value:
    return x.viewed_as(f"i{x.type.bits}") < 0


def _power_of_two(exponent: Value) -> Value:
    return ((exponent + _EXPONENT_BIAS) << _MANTISSA_BITS).viewed_as("float")


def _reduced(x: Value) -> tuple[Value, Value]:
    """(n, exp(r) - 1), where x = n * log(2) + r. A short series suffices, because r is small."""
    shifted = x.multiply_add(1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    r = n.multiply_add(-_LOG2_LOW, n.multiply_add(-_LOG2_HIGH, x))
    series = _polynomial(r, _EXP_SERIES)
    exponent = shifted.viewed_as("i32") - x.like(_ROUNDER).viewed_as("i32")
    return exponent, (r * r).multiply_add(series, r)


def exp(x: Value) -> Value:
    exponent, expm1 = _reduced(x.at_least(-105).at_most(89))
    # 2**exponent may not be a normal float. Two factors can still give infinity or a subnormal.
    half = exponent >> 1
    return (expm1 + 1) * _power_of_two(half) * _power_of_two(exponent - half)


def one_plus_exp(x: Value) -> Value:
    """Tiny powers vanish when added to 1, so unlike `exp` this needs only one power of two."""
    exponent, expm1 = _reduced(x.at_least(-20).at_most(89))
    return expm1.multiply_add(2, 2).multiply_add(_power_of_two(exponent - 1), 1)


def scaled_exp(x: Value) -> Value:
    """exp(x) * 2**32 for x <= 0. The scale keeps the result normal until exp(x) would be 0."""
    x = x.at_least(-(_EXPONENT_BIAS + _SCALE_BITS) * math.log(2))
    rounder = _ROUNDER + _EXPONENT_BIAS + _SCALE_BITS  # Its low bits then hold the exponent.
    shifted = x.multiply_add(1 / math.log(2), rounder)
    n, power = shifted - rounder, (shifted.viewed_as("i32") << _MANTISSA_BITS).viewed_as("float")
    r = n.multiply_add(-_LOG2_LOW, n.multiply_add(-_LOG2_HIGH, x))
    return (r * power).multiply_add(_polynomial(r, [1, *_SHORT_EXP_SERIES]), power)


def sigmoid(x: Value) -> Value:
    """e / (e + 1) or 1 / (e + 1), for e = exp(-|x|). Both are scaled up, so that e stays normal."""
    e, one = scaled_exp(-x.intrinsic("fabs")), 2.0**_SCALE_BITS
    return signbit(x).choose(e, one) / (e + one)


def erfc(x: Value) -> Value:
    t = x.like(2) / (x.intrinsic("fabs") + 2)
    series = [math.ldexp(each, -_SCALE_BITS) for each in ERFC_SERIES]
    even, odd = (_polynomial(t * t, series[first::2]) for first in (0, 1))  # In parallel.
    tail = odd.multiply_add(t, even) * (t * scaled_exp(-x * x))
    return signbit(x).choose(2 - tail, tail)


def tanh(x: Value) -> Value:
    """(exp(2x) - 1) / (exp(2x) + 1), with a numerator that keeps its precision near 0."""
    exponent, expm1 = _reduced(x.at_least(-10).at_most(10) * 2)
    power = _power_of_two(exponent)
    expm1_2x = expm1.multiply_add(power, power - 1)
    return (expm1_2x / (expm1_2x + 2)).intrinsic("copysign", x)  # For -0.0.


def log(x: Value) -> Value:
    is_subnormal = x < 2.0**-126
    bits = is_subnormal.choose(x * 2**_MANTISSA_BITS, x).viewed_as("i32")
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = (bits - (exponent << _MANTISSA_BITS)).viewed_as("float")  # Within sqrt(2) of 1.
    n = exponent.cast("sitofp", x.type) - is_subnormal.choose(x.like(_MANTISSA_BITS), 0)
    # log(mantissa) = 2 * atanh(s), whose series converges quickly because s is small.
    s = (mantissa - 1) / (mantissa + 1)
    series = s * _polynomial(s * s, [2 / k for k in range(1, 11, 2)])
    finite = n.multiply_add(_LOG2_HIGH, n.multiply_add(_LOG2_LOW, series))
    special = x.compare("eq", 0).choose(x.like(-math.inf), (x < 0).choose(x.like(math.nan), x))
    return ((x > 0) & (x < math.inf)).choose(finite, special)


def sin(x: Value) -> Value:
    return _sine(x, extra_turns=0)


def cos(x: Value) -> Value:
    return _sine(x, extra_turns=0.25)


def _sine(x: Value, extra_turns: float) -> Value:
    """Measure the angle in turns, so that whole turns can be dropped exactly at any size."""

    def fraction(turns: Value) -> Value:
        return turns - rint(turns)

    wide = _widened(x)
    parts = (fraction(wide * piece) for piece in _TURNS_PER_RADIAN)
    turns = fraction(sum(parts, wide.like(extra_turns)))
    angle = turns.at_most(0.5 - turns).at_least(-0.5 - turns) * math.tau
    series = _polynomial(angle * angle, [(-1) ** k / math.factorial(2 * k + 1) for k in range(7)])
    return (angle * series).cast("fptrunc", x.type)


def power(x: Value, y: Value) -> Value:
    """x**y with C's special cases. It takes float64, as y multiplies the logarithm's error."""
    base = x.intrinsic("fabs")
    magnitude = _wide_exp2(_widened(y) * _wide_log2(_widened(base))).cast("fptrunc", x.type)
    is_whole = rint(y).compare("eq", y)
    is_odd = is_whole & rint(y * 0.5).compare("ne", y * 0.5)
    signed = is_odd.choose(magnitude.intrinsic("copysign", x), magnitude)
    is_complex = (x < 0) & (x > -math.inf) & ~is_whole
    is_one = x.compare("eq", 1) | y.compare("eq", 0) | (x.compare("eq", -1) & is_whole & ~is_odd)
    return is_one.choose(x.like(1), is_complex.choose(x.like(math.nan), signed))


def _wide_log2(x: Value) -> Value:
    """Like `log`, for a float64 that is neither negative nor subnormal."""
    bits = x.viewed_as("i64")
    exponent = (bits - _WIDE_SQRT_HALF_BITS) >> _WIDE_MANTISSA_BITS
    mantissa = (bits - (exponent << _WIDE_MANTISSA_BITS)).viewed_as("double")
    s = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(s * s, [2 / k / math.log(2) for k in range(1, 15, 2)])
    n = exponent.cast("trunc", x.type.holding("i32")).cast("sitofp", x.type)
    special = x.compare("eq", 0).choose(x.like(-math.inf), x)
    return ((x > 0) & (x < math.inf)).choose(s.multiply_add(series, n), special)


def _wide_exp2(x: Value) -> Value:
    """2**x in float64, for a result that will be rounded to float32."""
    x, rounder = x.at_least(-160).at_most(160), math.ldexp(1.5, _WIDE_MANTISSA_BITS)
    shifted = x + rounder
    terms = [math.log(2) ** k / math.factorial(k) for k in range(10)]
    scale = (shifted.viewed_as("i64") << _WIDE_MANTISSA_BITS) + x.like(1).viewed_as("i64")
    return _polynomial(x - (shifted - rounder), terms) * scale.viewed_as("double")


def arctan2(y: Value, x: Value) -> Value:
    """Find the angle within the first octant, and reflect it into the right one."""
    height, width = y.intrinsic("fabs"), x.intrinsic("fabs")
    is_steep = height > width
    shorter, longer = is_steep.choose(width, height), is_steep.choose(height, width)
    slope = height.compare("eq", width).choose(shorter.like(1), shorter / longer)
    slope = longer.compare("eq", 0).choose(shorter, slope)
    is_upper = slope > math.tan(math.pi / 8)  # There, the series is taken around 45 degrees.
    t = is_upper.choose((slope - 1) / (slope + 1), slope)
    series = _polynomial(t * t, [(-1) ** k / (2 * k + 1) for k in range(9)])
    angle = t.multiply_add(series, is_upper.choose(x.like(math.pi / 4), 0))
    angle = is_steep.choose(math.pi / 2 - angle, angle)
    return signbit(x).choose(math.pi - angle, angle).intrinsic("copysign", y)
