"""QUANTIZE and DEQUANTIZE."""

from typing import Any

import numpy as np

from lucilite.kernels.elementwise import ElementwiseKernel, centred
from lucilite.kernels.errors import KernelError
from lucilite.kernels.fixed_point import Multiplier, quantize, saturate
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT16, FLOAT32, INT8, QUANTIZED
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Shape


def _parameters(operand: Operand, shape: Shape) -> tuple[Array, Array]:
    """An operand's scales and zero points, shaped to broadcast against `shape`."""
    quantization = operand.quantization
    if quantization is None or not quantization.is_per_channel:
        return np.array(operand.scale, np.float32), np.array(operand.zero_point, np.int32)
    axis = quantization.axis
    if shape[axis : axis + 1] != quantization.scales.shape:
        raise KernelError(f"{operand.name!r} has {quantization}, but its shape is {list(shape)}")
    along = (-1,) + (1,) * (len(shape) - axis - 1)
    return quantization.scales.reshape(along), quantization.zero_points.astype(np.int32).reshape(
        along
    )


@register("QUANTIZE")
class Quantize(ElementwiseKernel):
    """Real numbers to integers, or integers to another scale and zero point."""

    types = (FLOAT32, *QUANTIZED)
    outputs_are_free = True

    def output_types(self) -> list[ElementType]:
        return [INT8]

    def configure(self, x: Operand) -> Shape:
        self.output.require_type(QUANTIZED, "output")
        if x.type is FLOAT32:
            self.scales, self.zero_points = _parameters(self.output, x.shape)
        else:
            self.input_zero_point = x.zero_point
            self.rescale = Multiplier.of(x.scale / self.output.scale)
        return x.shape

    def execute(self, x: Array) -> Any:
        if x.dtype.kind == "f":
            return quantize(x, self.scales, self.zero_points, self.output.type)
        steps = self.rescale(centred(x, self.input_zero_point))
        return saturate(steps + self.output.zero_point, self.output.type)


@register("DEQUANTIZE")
class Dequantize(ElementwiseKernel):
    types = (FLOAT16, *QUANTIZED)

    def output_types(self) -> list[ElementType]:
        return [FLOAT32]

    def configure(self, x: Operand) -> Shape:
        if x.type is not FLOAT16:
            self.scales, self.zero_points = _parameters(x, x.shape)
        return x.shape

    def execute(self, x: Array) -> Any:
        if x.dtype.kind == "f":
            return x.astype(np.float32)
        return (x.astype(np.int32) - self.zero_points).astype(np.float32) * self.scales
