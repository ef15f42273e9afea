"""exp, log and tanh on float32 vectors, each good to a few units in the last place."""

import math
from collections.abc import Sequence

from lucilite.kernels.cpu.ir import Value

# log(2) in two parts. The first has so few bits that its product with an exponent is exact.
_LOG2_HIGH = 355 / 512
_LOG2_LOW = math.log(2) - _LOG2_HIGH
# Adding this pushes the fraction out of a float, and leaves the rounded value in its low bits.
_ROUNDER = 1.5 * 2**23
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_SQRT_HALF_BITS = 0x3F3504F3


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Coefficients run from the constant term up."""
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result.multiply_add(x, coefficient)
    return result


def _power_of_two(exponent: Value) -> Value:
    return ((exponent + _EXPONENT_BIAS) << _MANTISSA_BITS).viewed_as("float")


def _reduced(x: Value) -> tuple[Value, Value]:
    """(n, exp(r) - 1), where x = n * log(2) + r and r is small."""
    shifted = x.multiply_add(1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    r = n.multiply_add(-_LOG2_LOW, n.multiply_add(-_LOG2_HIGH, x))
    series = _polynomial(r, [1 / math.factorial(k) for k in range(2, 8)])
    exponent = shifted.viewed_as("i32") - x.like(_ROUNDER).viewed_as("i32")
    return exponent, (r * r).multiply_add(series, r)


def exp(x: Value) -> Value:
    exponent, excess = _reduced(x.at_least(-105).at_most(89))
    # Scaling in two halves reaches both infinity and the subnormal numbers.
    half = exponent >> 1
    return (excess + 1) * _power_of_two(half) * _power_of_two(exponent - half)


def one_plus_exp(x: Value) -> Value:
    """Beside 1, the smallest powers do not count, so one scaling reaches far enough."""
    exponent, excess = _reduced(x.at_least(-20).at_most(89))
    return excess.multiply_add(2, 2).multiply_add(_power_of_two(exponent - 1), 1)


def tanh(x: Value) -> Value:
    """Through exp(2x) - 1, which keeps its precision near 0."""
    exponent, excess = _reduced(x.at_least(-10).at_most(10) * 2)
    power = _power_of_two(exponent)
    grown = excess.multiply_add(power, power - 1)
    return grown / (grown + 2)


def log(x: Value) -> Value:
    is_subnormal = x < 2.0**-126
    bits = is_subnormal.choose(x * 2**_MANTISSA_BITS, x).viewed_as("i32")
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = (bits - (exponent << _MANTISSA_BITS)).viewed_as("float")  # Within sqrt(2) of 1.
    n = exponent.cast("sitofp", x.type) - is_subnormal.choose(x.like(_MANTISSA_BITS), 0)
    s = (mantissa - 1) / (mantissa + 1)
    series = s * _polynomial(s * s, [2 / k for k in range(1, 11, 2)])
    finite = n.multiply_add(_LOG2_HIGH, n.multiply_add(_LOG2_LOW, series))
    beyond = x.compare("eq", 0).choose(x.like(-math.inf), (x < 0).choose(x.like(math.nan), x))
    return ((x > 0) & (x < math.inf)).choose(finite, beyond)
