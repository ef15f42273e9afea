"""The rectifiers: RELU and its bounded, leaky and parametric forms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.activation import Clamp
from lucilite.kernels.elementwise import ElementwiseKernel, broadcast_shape, centred
from lucilite.kernels.errors import KernelError
from lucilite.kernels.fixed_point import Multiplier, saturate
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import BYTES, FLOAT32
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_BOUNDS = {
    "RELU": (0.0, np.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
    "RELU_0_TO_1": (0.0, 1.0),
}


class Rectifier(ElementwiseKernel):
    types = (FLOAT32, *BYTES)

    def configure_rescaling(self, x: Operand) -> None:
        self.is_quantized = x.type is not FLOAT32
        if self.is_quantized:
            self.zero_point = x.zero_point
            self.rescale = self.multiplier(x)

    def multiplier(self, x: Operand, slope: float = 1) -> Multiplier:
        """Unlike most, these operators derive their factors in float32."""
        return Multiplier.of(
            np.float32(x.scale) * np.float32(slope) / np.float32(self.output.scale)
        )

    def stored(self, steps: Array) -> Any:
        return saturate(steps + self.output.zero_point, self.output.type)


@register(*_BOUNDS)
class Relu(Rectifier):
    def configure(self, x: Operand) -> Shape:
        self.configure_rescaling(x)
        self.bounds = _BOUNDS[self.operator.name]
        self.clamp = Clamp.between(*self.bounds, self.output)
        return x.shape

    def execute(self, x: Array) -> Any:
        if not self.is_quantized:
            return np.clip(x, *self.bounds)
        return self.clamp(self.rescale(centred(x, self.zero_point)) + self.output.zero_point)


@dataclass(frozen=True)
class LeakyOptions:
    alpha: float = 0.0


@register("LEAKY_RELU")
class LeakyRelu(Rectifier):
    options: LeakyOptions

    def configure(self, x: Operand) -> Shape:
        self.configure_rescaling(x)
        if self.is_quantized:
            self.leak = self.multiplier(x, abs(self.options.alpha))
        return x.shape

    def execute(self, x: Array) -> Any:
        alpha = self.options.alpha
        if not self.is_quantized:
            return np.where(x > 0, x, x * alpha)
        x = centred(x, self.zero_point)
        leaked = -self.leak(x) if alpha < 0 else self.leak(x)
        return self.stored(np.where(x >= 0, self.rescale(x), leaked))


@register("PRELU")
class ParametricRelu(Rectifier):
    def configure(self, x: Operand, alpha: Operand) -> Shape:
        alpha.require_type([x.type], "alpha")
        if broadcast_shape(x, alpha) != x.shape:
            raise KernelError(f"alpha {alpha} must broadcast to the shape of {x}")
        self.configure_rescaling(x)
        if self.is_quantized:
            self.alpha_zero_point = alpha.zero_point
            self.leak = self.multiplier(x, alpha.scale)
        return x.shape

    def execute(self, x: Array, alpha: Array) -> Any:
        if not self.is_quantized:
            return np.where(x >= 0, x, x * alpha)
        x = centred(x, self.zero_point)
        leaked = self.leak(x * centred(alpha, self.alpha_zero_point))
        return self.stored(np.where(x >= 0, self.rescale(x), leaked))
