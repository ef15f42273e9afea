"""The rectifiers: RELU and its bounded, leaky and parametric forms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.bases.elementwise import FunctionKernel, Rule, UnaryKernel, centred
from lucilite.kernels.errors import KernelError
from lucilite.kernels.numerics.activation import Clamp
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import OperatorScales, input_to_output, product_to_output
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT16, FLOAT32, INT8, INT16, QUANTIZED
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


@register("RELU")
class Relu(UnaryKernel):
    types = (FLOAT32, FLOAT16, *QUANTIZED)
    widens_float16 = True
    output_range = (0.0, np.inf)
    max_version = 3
    keeps_range = True
    rescale_factors = staticmethod(input_to_output)
    differences = ("RELU_N1_TO_1 and RELU_0_TO_1 also take int16.",)

    def plain(self, x: Array) -> Any:
        return np.clip(x, *self.output_range)

    def quantized(self, x: Operand) -> Rule:
        if self.context.arithmetic == "micro" and self.operator.name == "RELU6":
            return Clamp.between(*self.output_range, x)  # It ignores the output's quantization.
        clamp, rescale = Clamp.between(*self.output_range, self.output), self.rescaling(x)
        x_zero, zero = x.zero_point, self.output.zero_point
        return lambda stored: clamp(rescale(centred(stored, x_zero)) + zero)


@register("RELU6")
class Relu6(Relu):
    output_range = (0.0, 6.0)


@register("RELU_N1_TO_1")
class ReluMinus1To1(Relu):
    max_version = 1
    output_range = (-1.0, 1.0)


@register("RELU_0_TO_1")
class Relu0To1(Relu):
    max_version = 1
    output_range = (0.0, 1.0)


@dataclass(frozen=True)
class LeakyOptions:
    alpha: float = 0.0


@register("LEAKY_RELU")
class LeakyRelu(UnaryKernel):
    types = (FLOAT32, FLOAT16, *QUANTIZED)
    widens_float16 = True
    max_version = 2
    options: LeakyOptions

    def plain(self, x: Array) -> Any:
        return np.where(x > 0, x, x * self.options.alpha)

    def quantized(self, x: Operand) -> Rule:
        alpha, zero_point = self.options.alpha, x.zero_point
        keep, leak = self.rescaling(x), self.rescaling(x, abs(alpha))

        def rectify(stored: Array) -> Any:
            steps = centred(stored, zero_point)
            leaked = -leak(steps) if alpha < 0 else leak(steps)
            return self.stored(np.where(steps >= 0, keep(steps), leaked))

        return rectify

    @staticmethod
    def rescale_factors(scales: OperatorScales) -> dict[str, Any]:
        negative = scales.inputs[0] * scales.options.get("alpha", 0) / scales.output
        return input_to_output(scales) | {"negative": negative}


@register("PRELU")
class ParametricRelu(FunctionKernel):
    types = (FLOAT32, FLOAT16, *QUANTIZED)
    widens_float16 = True
    differences = ("An alpha of the wrong type is refused; LiteRT misreads its bytes.",)

    def configure(self, x: Operand, alpha: Operand) -> Shape:
        if self.choose_rule(x, alpha) != x.shape:
            raise KernelError(f"alpha {alpha} must broadcast to the shape of {x}")
        return x.shape

    def check_other_input(self, other: Operand, first: Operand) -> None:
        other.require_type([INT8 if first.type is INT16 else first.type], "alpha")

    def plain(self, x: Array, alpha: Array) -> Any:
        return np.where(x >= 0, x, x * alpha)

    def quantized(self, x: Operand, alpha: Operand) -> Rule:
        keep, leak = self.rescaling(x), self.rescaling(x, alpha.scale)
        x_zero, alpha_zero = x.zero_point, alpha.zero_point

        def rectify(stored: Array, slopes: Array) -> Any:
            steps = centred(stored, x_zero)
            leaked = leak(steps * centred(slopes, alpha_zero))
            return self.stored(np.where(steps >= 0, keep(steps), leaked))

        return rectify

    @staticmethod
    def rescale_factors(scales: OperatorScales) -> dict[str, Any]:
        return input_to_output(scales) | {"negative": product_to_output(scales)["output"]}
