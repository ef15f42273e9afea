"""Arithmetic on two inputs that broadcast."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.activation import Activation, Clamp
from lucilite.kernels.elementwise import ElementwiseKernel, broadcast_shape, centred
from lucilite.kernels.fixed_point import Multiplier
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import BYTES, FLOAT32
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


@dataclass(frozen=True)
class ArithmeticOptions:
    fused_activation_function: Activation = "NONE"


class ArithmeticKernel(ElementwiseKernel):
    """Real numbers go through `plain`; quantized ones, less their zero points, `quantized`."""

    types = (FLOAT32, *BYTES)
    options: ArithmeticOptions

    def configure(self, a: Operand, b: Operand) -> Shape:
        b.require_type([a.type], "second input")
        self.is_quantized = a.type in BYTES
        if self.is_quantized:
            self.zero_points = a.zero_point, b.zero_point
            self.derive_multipliers(a.scale, b.scale, self.output.scale)
        self.clamp = Clamp.fused(self.options.fused_activation_function, self.output)
        return broadcast_shape(a, b)

    def execute(self, a: Array, b: Array) -> Any:
        if not self.is_quantized:
            return self.clamp(self.plain(a, b))
        steps = self.quantized(*map(centred, (a, b), self.zero_points))
        return self.clamp(steps + self.output.zero_point)

    def derive_multipliers(self, a_scale: float, b_scale: float, output_scale: float) -> None:
        raise NotImplementedError

    def plain(self, a: Array, b: Array) -> Any:
        raise NotImplementedError

    def quantized(self, a: Array, b: Array) -> Any:
        raise NotImplementedError


@register("ADD")
class Add(ArithmeticKernel):
    """Quantized inputs are brought to a common scale, with 20 more bits, and added there."""

    HEADROOM = 20

    def derive_multipliers(self, a_scale: float, b_scale: float, output_scale: float) -> None:
        common = 2 * max(a_scale, b_scale)
        self.scale_a = Multiplier.of(a_scale / common)
        self.scale_b = Multiplier.of(b_scale / common)
        self.scale_sum = Multiplier.of(common / (2**self.HEADROOM * output_scale))

    def plain(self, a: Array, b: Array) -> Any:
        return a + b

    def quantized(self, a: Array, b: Array) -> Any:
        return self.scale_sum(self.scale_a(a << self.HEADROOM) + self.scale_b(b << self.HEADROOM))


@register("MUL")
class Mul(ArithmeticKernel):
    def derive_multipliers(self, a_scale: float, b_scale: float, output_scale: float) -> None:
        self.scale_product = Multiplier.of(a_scale * b_scale / output_scale)

    def plain(self, a: Array, b: Array) -> Any:
        return a * b

    def quantized(self, a: Array, b: Array) -> Any:
        return self.scale_product(a * b)


@register("MINIMUM")
class Minimum(ElementwiseKernel):
    """Compares stored values, whatever their quantization. With a NaN, it gives the second."""

    types = (FLOAT32, *BYTES)

    def configure(self, a: Operand, b: Operand) -> Shape:
        b.require_type([a.type], "second input")
        return broadcast_shape(a, b)

    def execute(self, a: Array, b: Array) -> Array:
        return np.where(a < b, a, b)
