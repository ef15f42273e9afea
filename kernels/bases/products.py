"""Matrix products as primitives."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Contraction, Copy, MatrixProduct, Primitive
from lucilite.kernels.primitives.formula import Formula
from lucilite.kernels.primitives.window import WindowAxis
from lucilite.models.element_type import Array


def float_sums(summation: Callable[[Array], Array], x: Array) -> Any:
    """`summation(x)`, redone in float64 where it is not finite, as a partial sum can overflow."""
    sums = summation(x)
    if isinstance(sums, np.ndarray) and not (is_finite := np.isfinite(sums)).all():
        return np.where(is_finite, sums, summation(x.astype(np.float64)).astype(sums.dtype))
    return sums


def weighted_rows(x: Operand, weights: Array, zero_point: int = 0) -> Contraction:
    """Multiply rows by constant [units, depth] weights, summing in float32 or else in int32."""
    units, depth = weights.shape
    sum_type = np.float32 if weights.dtype.kind == "f" else np.int32
    target = Operand.temporary(sum_type, (*x.shape[:-1], units))
    window = WindowAxis(1, 1), WindowAxis(x.size // depth, x.size // depth), depth, zero_point
    unchanged, bias = Formula.trace(lambda sums: sums, sum_type), np.zeros(units, sum_type)
    return Contraction(x, target, unchanged, *window, weights=weights[:, None, None], bias=bias)


def real_product(left: Operand, right: Operand) -> list[Primitive]:
    """`left @ right` for floats. The last primitive's target holds the product."""
    dtype = left.type.dtype
    if min(left.rank, right.rank) < 2 or left.type is not right.type or dtype.kind != "f":
        raise NotLowerableError("the product is not of two float matrices of one type")
    if dtype == np.float16:
        raise NotLowerableError("generated code has no products in float16")
    if right.value is not None and right.rank == 2 and dtype == np.float32:
        return [weighted_rows(left, right.value.T)]
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    steps: list[Primitive] = []
    sides = [left, right]
    for index, side in enumerate(sides):
        if math.prod(side.shape[:-2]) not in (1, math.prod(batch)):
            sides[index] = repeated = Operand.temporary(dtype, (*batch, *side.shape[-2:]))
            steps.append(
                Copy.of_view(side, partial(np.broadcast_to, shape=repeated.shape), repeated)
            )
    target = Operand.temporary(dtype, (*batch, left.shape[-2], right.shape[-1]))
    return [*steps, MatrixProduct(sides[0], sides[1], target, Formula.trace(lambda x: x, dtype))]
