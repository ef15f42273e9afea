"""CONV_2D and DEPTHWISE_CONV_2D."""

from dataclasses import dataclass

import numpy as np

from lucilite.kernels.activation import Activation
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Contraction, Copy, Depthwise, Primitive
from lucilite.kernels.registry import register
from lucilite.kernels.weighted import WeightedKernel
from lucilite.kernels.window import Padding, WindowAxis, windows
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

# Windows are copied out for the matrix product in bands of about this many values.
_BAND_SIZE = 2**20


@dataclass(frozen=True)
class ConvolutionOptions:
    padding: Padding
    stride_h: int
    stride_w: int
    dilation_h_factor: int = 1
    dilation_w_factor: int = 1
    fused_activation_function: Activation = "NONE"


class Convolution(WeightedKernel):
    options: ConvolutionOptions

    def configure_window(
        self, x: Operand, weights: Operand, bias: Operand | None, channel_axis: int
    ) -> Shape:
        x.require_rank(4)
        weights.require_rank(4, role="weights")
        options = self.options
        self.configure_numbers(x, weights, bias, channel_axis, options.fused_activation_function)
        self.rows = WindowAxis.of(
            x.shape[1],
            weights.shape[1],
            options.stride_h,
            options.dilation_h_factor,
            options.padding,
        )
        self.columns = WindowAxis.of(
            x.shape[2],
            weights.shape[2],
            options.stride_w,
            options.dilation_w_factor,
            options.padding,
        )
        return x.shape[0], self.rows.outputs, self.columns.outputs, weights.shape[channel_axis]


@register("CONV_2D")
class Conv2D(Convolution):
    """Weights are [outputs, rows, columns, inputs]. With fewer inputs, channels form groups."""

    def configure(self, x: Operand, weights: Operand, bias: Operand | None = None) -> Shape:
        shape = self.configure_window(x, weights, bias, channel_axis=0)
        self.groups, left_over = divmod(x.shape[3], weights.shape[3] or x.shape[3] + 1)
        if left_over or not self.groups or weights.shape[0] % self.groups:
            raise KernelError(f"weights {weights} do not fit the {x.shape[3]} channels of {x}")
        return shape

    def sum_products(self, x: Array, weights: Array) -> Array:
        pairs = zip(np.split(x, self.groups, 3), np.split(weights, self.groups), strict=True)
        return np.concatenate([self._sum_group(*pair) for pair in pairs], 3)

    def _sum_group(self, x: Array, weights: Array) -> Array:
        patches = windows(x, (self.rows, self.columns))
        bands = np.array_split(patches, min(patches.size // _BAND_SIZE + 1, patches.shape[1]), 1)
        return np.concatenate(
            [np.tensordot(band, weights, ((3, 4, 5), (1, 2, 3))) for band in bands], 1
        )

    def lower(self, x: Operand, weights: Operand, bias: Operand | None = None) -> list[Primitive]:
        if self.groups > 1:
            raise NotLowerableError
        values, offsets, formula = self.lowered_parts(weights, bias)
        window = self.rows, self.columns, x.shape[3], self.zero_point
        return [Contraction(x, self.output, formula, *window, weights=values, bias=offsets)]


@register("DEPTHWISE_CONV_2D")
class DepthwiseConv2D(Convolution):
    """Weights are [1, rows, columns, outputs]. Each input channel feeds a run of outputs."""

    def configure(self, x: Operand, weights: Operand, bias: Operand | None = None) -> Shape:
        shape = self.configure_window(x, weights, bias, channel_axis=3)
        if weights.shape[0] != 1 or not x.shape[3] or shape[3] % x.shape[3]:
            raise KernelError(f"weights {weights} do not fit the {x.shape[3]} channels of {x}")
        self.repeats = shape[3] // x.shape[3]
        return shape

    def sum_products(self, x: Array, weights: Array) -> Array:
        patches = windows(x.repeat(self.repeats, 3), (self.rows, self.columns))
        sums: Array = np.einsum("nyxijc,ijc->nyxc", patches, weights[0])
        return sums

    def lower(self, x: Operand, weights: Operand, bias: Operand | None = None) -> list[Primitive]:
        values, offsets, formula = self.lowered_parts(weights, bias)
        steps: list[Primitive] = []
        if self.repeats > 1:
            x, narrow = Operand("repeated", x.type, (*x.shape[:3], values.shape[3])), x
            steps.append(Copy.of_view(narrow, self._repeated, x))
        window = self.rows, self.columns, x.shape[3], self.zero_point
        return [
            *steps,
            Depthwise(x, self.output, formula, *window, weights=values[0], bias=offsets),
        ]

    def _repeated(self, x: Array) -> Array:
        return np.broadcast_to(x[..., None], (*x.shape, self.repeats))
