"""TANH."""

from typing import Any

import numpy as np

from lucilite.kernels.elementwise import ByteTable, ElementwiseKernel
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import BYTES, FLOAT32
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


@register("TANH")
class Tanh(ElementwiseKernel):
    types = (FLOAT32, *BYTES)

    def configure(self, x: Operand) -> Shape:
        self.table = ByteTable(np.tanh, x, self.output) if x.type in BYTES else None
        return x.shape

    def execute(self, x: Array) -> Any:
        return np.tanh(x) if self.table is None else self.table(x)
