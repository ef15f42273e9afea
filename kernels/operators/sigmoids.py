"""TANH and LOGISTIC."""

from typing import Any

import numpy as np

from lucilite.kernels import c_math
from lucilite.kernels.elementwise import Rule, UnaryKernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.lookup_tables import Table, logistic_int16, power_of_two, tanh_int16
from lucilite.kernels.narrow_floats import HALVES
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT32, INT16, QUANTIZED
from lucilite.models.element_type import Array


class Sigmoid(UnaryKernel):
    types = (FLOAT32, *HALVES, *QUANTIZED)

    def quantized(self, x: Operand) -> Rule:
        if x.type is INT16:
            self.require_output_scale(-15)
            if x.zero_point or self.output.zero_point:
                raise KernelError(f"{x} and its output must have zero point 0")
            return self.int16_table(x.scale)
        return self.byte_table(x)

    def require_output_scale(self, exponent: int) -> None:
        if power_of_two(self.output.scale) != exponent:
            raise KernelError(
                f"output {self.output.name!r} has scale {self.output.scale}; "
                f"it must be 1/{2**-exponent}"
            )

    def int16_table(self, scale: float) -> Table:
        raise NotImplementedError

    def byte_table(self, x: Operand) -> Table:
        raise NotImplementedError


@register("TANH")
class Tanh(Sigmoid):
    def plain(self, x: Array) -> Any:
        return np.tanh(x)

    def int16_table(self, scale: float) -> Table:
        return tanh_int16(scale)

    def byte_table(self, x: Operand) -> Table:
        return self.tabulate(c_math.tanh, x)


@register("LOGISTIC")
class Logistic(Sigmoid):
    def plain(self, x: Array) -> Any:
        return 1 / (1 + np.exp(-x))

    def int16_table(self, scale: float) -> Table:
        return logistic_int16(scale)

    def byte_table(self, x: Operand) -> Table:
        self.require_output_scale(-8)
        return self.tabulate(lambda real: 1 / (1 + c_math.exp(-real)), x)
