"""QUANTIZE, DEQUANTIZE and FAKE_QUANT."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.bases.elementwise import (
    ConversionKernel,
    ElementwiseKernel,
    centred,
    scalars_as_vectors,
)
from lucilite.kernels.bases.tracing import Trace
from lucilite.kernels.errors import KernelError
from lucilite.kernels.numerics.blockwise import RunScales
from lucilite.kernels.numerics.fixed_point import Multiplier, quantize, round_away, saturate
from lucilite.kernels.numerics.narrow_floats import NARROW_FLOATS, narrow, widen
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import input_to_output
from lucilite.kernels.primitives import Primitive
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT16, FLOAT32, INT2, INT4, INT8, INT32, QUANTIZED, UINT4
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Shape

_UP_TO_16_BITS = (*QUANTIZED, INT4, UINT4, INT2)


def _parameters(operand: Operand, shape: Shape) -> tuple[Array, Array]:
    """An operand's scales and zero points, shaped to broadcast against `shape`."""
    quantization = operand.quantization
    if quantization is None or not quantization.is_per_channel:
        return np.array(operand.scale, np.float32), np.array(operand.zero_point, np.int32)
    axis = quantization.axis
    if shape[axis : axis + 1] != quantization.scales.shape:
        raise KernelError(f"{operand.name!r} has {quantization}, but its shape is {list(shape)}")
    along = (-1,) + (1,) * (len(shape) - axis - 1)
    zero_points = quantization.zero_points.astype(np.int32)
    return quantization.scales.reshape(along), zero_points.reshape(along)


@register("QUANTIZE")
class Quantize(ConversionKernel):
    """Real numbers to integers, or integers to another scale and zero point."""

    types = (FLOAT32, FLOAT16, *QUANTIZED, INT32)
    max_version = 6
    preserves_values = True
    only_requantizes = True
    keeps_range = True
    rescale_factors = staticmethod(input_to_output)
    differences = (
        "Infinities and quotients beyond 2**31 saturate, and NaN gives the lowest value.",
        "It also gives int2, and converts between every pair of its integer types.",
        "From floats to floats it is a CAST, as in XNNPACK.",
    )

    def output_types(self) -> list[ElementType]:
        return [INT8]

    def configure(self, x: Operand) -> Shape:
        is_real = x.type.dtype.kind == "f"
        self.require_one_output((*_UP_TO_16_BITS, *((FLOAT32, FLOAT16) if is_real else [INT32])))
        if not is_real:
            self.input_zero_point = x.zero_point
            self.rescale = Multiplier.of(x.scale / self.output.scale)
        elif self.output.type in _UP_TO_16_BITS:
            self.scales, self.zero_points = _parameters(self.output, x.shape)
        return x.shape

    @scalars_as_vectors
    def execute(self, x: Array) -> Any:
        if self.output.type.dtype.kind == "f":
            return x.astype(self.output.type.dtype)
        if x.dtype.kind == "f":
            real = x.astype(np.float32, copy=False)
            return quantize(real, self.scales, self.zero_points, self.output.type)
        steps = self.rescale(centred(x, self.input_zero_point))
        return saturate(steps + self.output.zero_point, self.output.type)


@register("DEQUANTIZE")
class Dequantize(ElementwiseKernel):
    types = (*NARROW_FLOATS, *_UP_TO_16_BITS)
    blockwise_inputs = (0,)
    max_version = 10
    preserves_values = True
    only_requantizes = True
    keeps_range = True
    differences = (
        "It also takes bfloat16, float8, int16 per channel, and blocks of a plain block size.",
        "Integers without quantization are refused; LiteRT turns them into zeros.",
        "The output may be float16, as in XNNPACK.",
    )

    def output_types(self) -> list[ElementType]:
        return [FLOAT16 if self.outputs and self.output.type is FLOAT16 else FLOAT32]

    def configure(self, x: Operand) -> Shape:
        self.source = x.type
        self.runs = RunScales.of(x) if x.blocks else None
        if x.quantization is not None and not x.quantization.scales.any():  # All weights are 0.
            self.scales, self.zero_points = np.zeros((), np.float32), np.zeros((), np.int32)
        elif not (x.blocks or x.type in NARROW_FLOATS):
            self.scales, self.zero_points = _parameters(x, x.shape)
        return x.shape

    def execute(self, x: Array) -> Any:
        if self._is_state_initialized():
            return self.context.variable(self.output)
        return narrow(self._real_values(x), self.output.type)

    def _real_values(self, x: Array) -> Any:
        if self.runs:
            return self.runs.dequantize(x)
        if self.source in NARROW_FLOATS:
            return widen(x, self.source)
        return (x.astype(np.int32) - self.zero_points).astype(np.float32) * self.scales

    def lower(self, x: Operand) -> Sequence[Primitive]:
        if not self.runs:
            return super().lower(x)
        trace = Trace()
        trace.store(self.runs.dequantize(trace.array(x)), self.output)
        return trace.primitives

    def _is_state_initialized(self) -> bool:
        """LiteRT dequantizes a constant only once. float16 LSTMs rely on it for their state."""
        if not self.output.is_variable or self.inputs[0] is None or self.inputs[0].value is None:
            return False
        was_initialized = self.place in self.context.resources
        self.context.resources[self.place] = True
        return was_initialized


@dataclass(frozen=True)
class FakeQuantOptions:
    min: float = 0.0
    max: float = 0.0
    num_bits: int = 0
    narrow_range: bool = False


@register("FAKE_QUANT")
class FakeQuant(ElementwiseKernel):
    """Rounds floats to a grid from `min` to `max`, which is moved so that zero lies on it."""

    types = (FLOAT32,)
    max_version = 2
    is_discontinuous = True
    differences = (
        "narrow_range works as in TensorFlow; LiteRT refuses it.",
        "An empty range, or a number of bits outside 2 to 16, is refused.",
    )
    options: FakeQuantOptions

    def configure(self, x: Operand) -> Shape:
        low, high = np.float32(self.options.min), np.float32(self.options.max)
        if not 2 <= self.options.num_bits <= 16:
            raise KernelError(f"num_bits is {self.options.num_bits}; accepted: 2 to 16")
        if not -np.inf < low < high < np.inf:
            raise KernelError(f"min is {low} and max is {high}; they must be finite and rising")
        first, last = np.array(
            [self.options.narrow_range, 2**self.options.num_bits - 1], np.float32
        )
        self.step = (high - low) / (last - first)
        zero = round_away(np.clip(first - low / self.step, first, last))
        self.low, self.high = (first - zero) * self.step, (last - zero) * self.step
        return x.shape

    def execute(self, x: Array) -> Any:
        above_low = np.minimum(np.where(x > self.low, x, self.low), self.high) - self.low
        return round_away(above_low * (np.float32(1) / self.step)) * self.step + self.low
