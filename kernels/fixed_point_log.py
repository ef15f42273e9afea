"""Logarithms in fixed point, with the reference's bits. Qm.n has n fractional bits."""

import math
from typing import Any

import numpy as np

from lucilite.kernels.fixed_point import doubling_high_multiply as multiply
from lucilite.kernels.fixed_point import shift_right_rounding
from lucilite.kernels.fixed_point_math import reciprocal
from lucilite.models.element_type import Array


def _fixed(real: float) -> int:
    return round(real * 2**31)


def _saturated(x: Array) -> Any:
    return np.minimum(x, 2**31 - 1)


def bit_length(x: Array) -> Any:
    return np.frexp(x)[1].astype(np.int64)


def logarithm(x: Array, integer_bits: int) -> Any:
    """log(x) in Q5.26, for x >= 1 with that many integer bits."""
    # x = 2**power * r / centre, with r within a factor 2**(1/4) of the centre.
    centre, root_half, root4 = _fixed(2**-0.25), _fixed(2**-0.5), 2**0.25
    length, reduced_length = bit_length(x), bit_length(multiply(x, root_half))
    r = np.minimum(
        _saturated(2 * multiply(x << 31 - length, root_half)), _saturated(x << 31 - reduced_length)
    )
    quarters = np.maximum(4 * length + 1, 4 * reduced_length + 3) + 4 * (integer_bits - 32)
    # A rational function gives log(r / centre).
    middle, q = (r + centre + 1) >> 1, 2 * (r - centre)
    q2 = multiply(q, q)
    numerator = multiply(q, r) + multiply(multiply(q, q2), _fixed(11 / 240 * root4))
    series = _fixed(2 / root4 - root4) + q + multiply(q2, _fixed(root4 / 20))
    denominator = 2**31 + multiply(middle, series) + multiply(q, _fixed(root4 / 4))
    fraction = multiply(shift_right_rounding(numerator, 6), reciprocal(denominator, 1)[0])
    return _saturated(2 * (multiply(quarters << 23, _fixed(math.log(2))) + fraction))
