"""NumericVerify, which the quantization debugger puts after each quantized operator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.bases.tracing import Trace
from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand
from lucilite.kernels.operators.quantize import Dequantize
from lucilite.kernels.primitives import Primitive
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT16, FLOAT32, QUANTIZED
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Operator, Shape

_SMALLEST_TOLERANCE = 0.1  # LiteRT takes a smaller one to mean that nothing is checked.


@dataclass(frozen=True)
class NumericVerifyOptions:
    tolerance: float = 0.0  # In quantization steps.
    log_if_failed: bool = False


@register("NumericVerify")
class NumericVerify(Kernel):
    """The dequantized input minus its float original. It can fail the call if they differ."""

    types = (*QUANTIZED, FLOAT16)
    differences = (
        "It prints no statistics.",
        "A constant first input is compared on every call; LiteRT repeats the first call's result.",
    )
    options: NumericVerifyOptions

    def output_types(self) -> list[ElementType]:
        return [FLOAT32]

    def configure(self, x: Operand, original: Operand) -> Shape:
        original.require_type([FLOAT32], "original")
        if original.size != x.size:
            raise KernelError(f"{x} and its original {original} differ in size")
        dequantized = Operand.temporary(np.float32, x.shape)
        self.dequantize = Dequantize(
            Operator("DEQUANTIZE", (), ()), [x], [dequantized], self.context
        )
        self.dequantize.configure(x)
        tolerance = self.options.tolerance
        self.checks = self.options.log_if_failed and tolerance >= _SMALLEST_TOLERANCE
        # As in LiteRT, a tensor that does not have one scale must equal its original.
        has_one_scale = x.quantization is not None and not x.quantization.is_per_channel
        self.limit = np.float32(tolerance) * np.float32(x.scale if has_one_scale else 0)
        return x.shape

    def execute(self, x: Array, original: Array) -> Any:
        errors = self.dequantize.execute(x) - original.reshape(x.shape)
        if self.checks:
            self._require_close(errors)
        return errors

    def lower(self, x: Operand, original: Operand) -> list[Primitive]:
        trace = Trace()
        if x.value is None:
            dequantized = trace.add(*self.dequantize.lower(x))
        else:
            dequantized = self.dequantize.execute(x.value)
        trace.store(dequantized - trace.array(original).reshape(x.shape), self.output)
        if self.checks:
            is_far = np.abs(trace.array(self.output)) > self.limit
            trace.require(~is_far, self._require_close, self.output)
        return trace.primitives

    def _require_close(self, errors: Array) -> None:
        if (far := np.flatnonzero(np.abs(errors) > self.limit)).size:
            raise KernelError(
                f"element {far[0]} differs from its original by {abs(errors.flat[far[0]]):g}; "
                f"the tolerance, {self.options.tolerance:g} times the scale, is {self.limit:g}"
            )
