"""The base of operators that sum inputs times weights: convolutions and their relatives."""

from typing import Any

import numpy as np

from lucilite.kernels.activation import Activation, Clamp
from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.fixed_point import Multiplier
from lucilite.kernels.formula import Formula
from lucilite.kernels.operand import Operand
from lucilite.kernels.type_groups import BYTES, FLOAT32, INT8, INT32
from lucilite.models.element_type import Array

_LARGEST_PRODUCT = 255 * 255


class WeightedKernel(Kernel):
    """Handles the number formats, so that a subclass only says which products are summed."""

    types = (FLOAT32, *BYTES)

    def configure_numbers(
        self,
        x: Operand,
        weights: Operand,
        bias: Operand | None,
        channel_axis: int,
        activation: Activation,
    ) -> None:
        """Check the types and derive the multipliers. `channel_axis` is of the weights."""
        channels = weights.shape[channel_axis]
        self.is_quantized = x.type is not FLOAT32
        weights.require_type([x.type], "weights")
        if bias is not None:
            bias.require_type([INT32 if self.is_quantized else FLOAT32], "bias")
            if bias.size != channels:
                raise KernelError(
                    f"bias {bias} must have one value for each of {channels} channels"
                )
        self.clamp = Clamp.fused(activation, self.output)
        self.zero_point, self.weight_zero_point = x.zero_point, weights.zero_point
        # Whole numbers sum exactly in a float type that is wide enough, and there BLAS is fast.
        fits_float32 = weights.size // max(channels, 1) * _LARGEST_PRODUCT < 2**24
        self.sum_type = np.float32 if fits_float32 or not self.is_quantized else np.float64
        if self.is_quantized:
            weight_scales = _weight_scales(weights, channel_axis)
            self.rescale = Multiplier.of(x.scale * weight_scales / self.output.scale)

    def sum_products(self, x: Array, weights: Array) -> Array:
        """The sums, channels last, from float inputs and weights whose zero is 0."""
        raise NotImplementedError

    def execute(self, x: Array, weights: Array, bias: Array | None = None) -> Any:
        sums = self.sum_products(
            self._centred(x, self.zero_point), self._centred(weights, self.weight_zero_point)
        )
        if self.is_quantized:
            sums = sums.astype(np.int64).astype(np.int32)  # Wraps as the reference's sum does.
        return self.finish(sums if bias is None else sums + bias.reshape(-1))

    def finish(self, sums: Array) -> Any:
        if self.is_quantized:
            sums = self.rescale(sums) + self.output.zero_point
        return self.clamp(sums)

    def lowered_parts(self, weights: Operand, bias: Operand | None) -> tuple[Array, Array, Formula]:
        """Weights, bias and epilogue as primitives take them. The first two must be constant."""
        sum_type = np.int32 if self.is_quantized else np.float32
        offsets = np.zeros(self.output.shape[-1], sum_type) if bias is None else bias.value
        if weights.value is None or offsets is None:
            raise NotLowerableError
        values = weights.value
        if self.is_quantized:
            values = values.astype(np.int16) - self.weight_zero_point
        return values, offsets.reshape(-1), Formula.trace(self.finish, sum_type)

    def _centred(self, values: Array, zero_point: int) -> Array:
        return np.subtract(values, zero_point, dtype=self.sum_type) if self.is_quantized else values


def _weight_scales(weights: Operand, channel_axis: int) -> Array:
    quantization = weights.quantization
    if quantization is not None and weights.type is INT8 and quantization.zero_points.any():
        raise KernelError(f"int8 weights {weights.name!r} must have zero point 0")
    if quantization is None or not quantization.is_per_channel:
        return np.array(weights.scale)
    if quantization.scales.size != weights.shape[channel_axis] or weights.type is not INT8:
        raise KernelError(
            f"weights {weights} have {quantization}; accepted: one scale, or for int8 one for "
            f"each channel along axis {channel_axis}"
        )
    return quantization.scales.astype(np.float64)
