"""Winograd's F(4, 3) along one axis: six products give four outputs of a three-tap filter.

Inputs and weights are polynomials, evaluated at 0, ±a, ±b and infinity, and multiplied there.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lucilite.compiler.cpu.llvm.ir import Value
from lucilite.kernels.record import record
from lucilite.models.element_type import Array

OUTPUTS, POINTS = 4, 6


@record
class WinogradTransforms:
    """The weights are scaled by `gain`, so that integer weights transform to integers."""

    a: float
    b: float
    gain: int = 1
    last_gain: int = 1  # Applied to the products at infinity, as the weights would overflow int16.

    def of_inputs(self, d: Sequence[Value]) -> list[Value]:
        a, b, points = self.a, self.b, []
        for point, other in ((a, b), (b, a)):
            even, odd = _plus(d[4], -(other**2), d[2]), _plus(d[3], -(other**2), d[1])
            points += [_plus(even, point, odd), _plus(even, -point, odd)]
        first, last = (
            _plus(_plus(d[i + 4], (a * b) ** 2, d[i]), -(a**2 + b**2), d[i + 2]) for i in (0, 1)
        )
        return [first, *points, last]

    def of_products(self, m: Sequence[Value]) -> list[Value]:
        a, b = self.a, self.b
        sum_a, sum_b, gap_a, gap_b = m[1] + m[2], m[3] + m[4], m[1] - m[2], m[3] - m[4]
        return [
            m[0] + sum_a + sum_b,
            _plus(gap_a * a, b, gap_b),
            _plus(sum_a * a**2, b**2, sum_b),
            _plus(_plus(m[5] * self.last_gain, b**3, gap_b), a**3, gap_a),
        ]

    def of_weights(self, weights: Array) -> Array:
        """Transform float32 weights of [outputs, 9, inputs] to [outputs, 36, inputs]."""
        transformed: Array = self.weight_matrix @ weights
        return transformed if self.gain == 1 else np.rint(transformed)

    @cached_property
    def weight_matrix(self) -> Array:
        points = (0, self.a, -self.a, self.b, -self.b)
        rows = [np.power(p, [0, 1, 2]) / math.prod(p - q for q in points if q != p) for p in points]
        matrix = np.array([*rows, [0, 0, 1 / self.last_gain]]) * self.gain
        return np.kron(matrix, matrix).astype(np.float32)

    def without_gain(self, value: Value) -> Value:
        """Divide by the gain of both axes.

        The sums may have wrapped around, so multiply by the inverse of the gain's odd factor modulo
        2**32, which is still exact. A shift then removes the power of two.
        """
        if self.gain == 1:
            return value
        twos = (self.gain**2 & -(self.gain**2)).bit_length() - 1
        return value * pow(self.gain**2 >> twos, -1, 2**32) >> twos


# These points lose less precision than ±1 and ±2.
FOR_FLOATS = WinogradTransforms(math.sqrt(0.5), math.sqrt(2))

# Exact in int16 products and int32 sums, within the limits below. Over both axes, inputs grow at
# most 100-fold and weights 144-fold, and the gain of 9 * 2**6 takes six bits from each sum.
FOR_INTEGERS = WinogradTransforms(1, 2, gain=24, last_gain=2)
LARGEST_INPUT, LARGEST_WEIGHT, LARGEST_SUM = 2**15 // 100, 2**15 // 144, 2**25 - 1


def _plus(total: Value, factor: float, x: Value) -> Value:
    if math.isclose(abs(factor), 1):
        return total + x if factor > 0 else total - x
    if factor < 0 and not x.type.is_float:
        return total - x * -factor
    return x.multiply_add(factor, total)
