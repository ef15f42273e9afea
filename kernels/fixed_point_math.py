"""Functions in 32-bit fixed point, with the reference's bits. Qm.n has n fractional bits."""

import math
from typing import Any

import numpy as np

from lucilite.kernels.fixed_point import doubling_high_multiply as multiply
from lucilite.kernels.fixed_point import shift_right_rounding
from lucilite.models.element_type import Array

_ONE = 2**31 - 1  # As near to 1 as Q0.31 gets.


def _fixed(real: float, fractional_bits: int = 31) -> int:
    return round(math.ldexp(real, fractional_bits))


def _saturated(x: Array) -> Any:
    return np.clip(x, -(2**31), _ONE)


def exp_of_negative(x: Array) -> Array:
    """exp(x) in Q0.31, for x <= 0 in Q5.26: a polynomial for the last quarter, then its powers."""
    quarter = 1 << 24
    remainder = x % quarter - quarter
    t = 32 * remainder + _fixed(1 / 8)  # The Taylor series is taken around -1/8.
    t2 = multiply(t, t)
    t3, t4 = multiply(t2, t), multiply(t2, t2)
    tail = shift_right_rounding(multiply(shift_right_rounding(t4, 2) + t3, _fixed(1 / 3)) + t2, 1)
    centre = _fixed(math.exp(-1 / 8))
    result = centre + multiply(centre, t + tail)
    for power in range(-2, 5):
        has_bit = (remainder - x) & (1 << 26 + power) != 0
        result = np.where(has_bit, multiply(result, _fixed(math.exp(-(2**power)))), result)
    return np.where(x == 0, _ONE, result)


def reciprocal(x: Array, integer_bits: int) -> tuple[Array, Array]:
    """(r, n) with 1/x = r / 2**n and r in Q0.31, for positive x with that many integer bits."""
    length = np.frexp(x)[1].astype(np.int64)
    half = (x << 31) >> length  # x scaled into [1/2, 1).
    estimate = _fixed(48 / 17, 29) + multiply(half, _fixed(-32 / 17, 29))
    for _ in range(3):  # Newton's method, in Q2.29.
        estimate = estimate + _saturated(4 * multiply(estimate, 2**29 - multiply(half, estimate)))
    return _saturated(2 * estimate), length + integer_bits - 32
