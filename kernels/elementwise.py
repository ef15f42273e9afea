"""The base of operators that work on each element by itself."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.fixed_point import round_away, saturate
from lucilite.kernels.formula import Formula
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Elementwise
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


class ElementwiseKernel(Kernel):
    """Lowers by tracing `execute`, which so must use only elementwise NumPy functions."""

    def lower(self, *inputs: Operand) -> list[Elementwise]:
        return [Elementwise(self.output, Formula.trace(self.execute, *inputs))]


def broadcast_shape(*operands: Operand) -> Shape:
    try:
        return np.broadcast_shapes(*(operand.shape for operand in operands))
    except ValueError:
        listed = " and ".join(map(str, operands))
        raise KernelError(f"the shapes of {listed} do not broadcast") from None


def centred(x: Any, zero_point: int) -> Any:
    """Quantized values less their zero point, as int32."""
    return x.astype(np.int32) - zero_point


class ByteTable:
    """A real function between 8-bit tensors, tabulated in float32 as the reference does it."""

    def __init__(self, function: Callable[[Array], Array], x: Operand, output: Operand) -> None:
        self._lowest, highest = x.type.limits
        steps = np.arange(self._lowest, highest + 1) - x.zero_point
        real = np.float32(x.scale) * steps.astype(np.float32)
        # Through float64, so that results are correctly rounded like the C library's.
        results = function(real.astype(np.float64)).astype(np.float32)
        scaled = round_away(results * (np.float32(1) / np.float32(output.scale)))
        self._entries = saturate(scaled + output.zero_point, output.type)

    def __call__(self, x: Any) -> Any:
        return np.take(self._entries, centred(x, self._lowest), mode="clip")
