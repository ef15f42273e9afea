"""MAX_POOL_2D."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.activation import Activation, Clamp
from lucilite.kernels.base import Kernel
from lucilite.kernels.formula import Formula
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Pool
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import BYTES, FLOAT32
from lucilite.kernels.window import Padding, WindowAxis, taps
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


@dataclass(frozen=True)
class PoolOptions:
    padding: Padding
    stride_h: int
    stride_w: int
    filter_height: int
    filter_width: int
    fused_activation_function: Activation = "NONE"


@register("MAX_POOL_2D")
class MaxPool(Kernel):
    """The largest stored value in each window. Padding and NaN never win."""

    types = (FLOAT32, *BYTES)
    options: PoolOptions

    def configure(self, x: Operand) -> Shape:
        x.require_rank(4)
        batch, height, width, channels = x.shape
        options = self.options
        self.rows = WindowAxis.of(
            height, options.filter_height, options.stride_h, 1, options.padding
        )
        self.columns = WindowAxis.of(
            width, options.filter_width, options.stride_w, 1, options.padding
        )
        self.clamp = Clamp.fused(options.fused_activation_function, self.output)
        return batch, self.rows.outputs, self.columns.outputs, channels

    def execute(self, x: Array) -> Any:
        lowest = x.dtype.type(self.clamp.low)
        seen = taps(x, (self.rows, self.columns), lowest)
        return self.clamp(functools.reduce(np.fmax, seen, np.asarray(lowest)))

    def lower(self, x: Operand) -> list[Pool]:
        formula = Formula.trace(self.clamp, np.float32 if x.type is FLOAT32 else np.int32)
        return [Pool(x, self.output, formula, self.rows, self.columns, x.shape[3], reduction="max")]
