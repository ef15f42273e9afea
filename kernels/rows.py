"""For operators that normalise each row, which is a run along the last axis."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from lucilite.kernels.errors import KernelError
from lucilite.kernels.formula import Formula
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Elementwise, Pool
from lucilite.kernels.window import WindowAxis
from lucilite.models.element_type import Array, ElementType


def require_rows(x: Operand) -> None:
    if x.rank == 0:
        raise KernelError(f"input {x} is a scalar; it needs at least one axis")


def require_fixed_output(output: Operand, steps_per_unit: int, zero_point: int) -> None:
    """Normalised values have a known range, which fixes their quantization."""
    if output.zero_point != zero_point or abs(output.scale * steps_per_unit - 1) > 0.001:
        raise KernelError(
            f"its {output.type} output needs scale 1/{steps_per_unit} and zero point "
            f"{zero_point}; it has {output.quantization}"
        )


def row_sums(x: Array) -> Any:
    """Float sums along the last axis, which is kept. `np.sum` would add pairwise, not in turn."""
    return np.add.accumulate(x, -1)[..., -1:]


def row_pool(x: Operand, reduction: Literal["max", "sum"]) -> Pool:
    """Each row's largest value or sum, in a new operand that broadcasts against `x`."""
    target = Operand(reduction, x.type, (*x.shape[:-1], 1))
    row = WindowAxis(x.shape[-1], 1, taps=x.shape[-1])
    wide = np.float32 if x.type.dtype.kind == "f" else np.int32
    unchanged = Formula.trace(lambda result: result.astype(x.type.dtype), wide)
    return Pool(x, target, unchanged, WindowAxis(1, 1), row, 1, reduction=reduction)


def mapped(function: Callable[..., Any], x: Operand, *others: Operand) -> Elementwise:
    """An elementwise function's results, in a new operand of the shape of `x`."""
    formula = Formula.trace(function, x, *others)
    return Elementwise(Operand("mapped", ElementType.of(formula.steps[-1].dtype), x.shape), formula)
