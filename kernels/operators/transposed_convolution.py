"""TRANSPOSE_CONV, CONV_3D_TRANSPOSE and MediaPipe's Convolution2DTransposeBias.

Each runs a convolution backwards: every input adds its weighted window to the output.
"""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from lucilite.kernels.bases.struct_options import padding_and_integers
from lucilite.kernels.bases.weighted import IGNORED_ZERO_POINT, WeightedKernel
from lucilite.kernels.deadline import timed
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.facts import Footprint, SumOperands
from lucilite.kernels.numerics.hybrid import QUANTIZING_DIFFERENCES
from lucilite.kernels.numerics.number_formats import (
    LoweredNumbers,
    NumberFormat,
    StepwiseHybrid,
    WeightedOperands,
)
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import OperatorView
from lucilite.kernels.operators.convolution import ConvolutionOptions, require_finite, unfit_weights
from lucilite.kernels.primitives import Copy, Primitive
from lucilite.kernels.primitives.window import WindowAxis, padded_size
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT32, INT8, INT16, INT32, UINT8
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

# Lowered code computes every phase of a stride, even those past the output's end.
_MAX_OVERHANG = 8


class TransposedConvolution(WeightedKernel):
    """`axes` describe the forward convolution, so their inputs are this operator's outputs."""

    rank: ClassVar[int] = 4
    tap_axes: ClassVar[slice] = slice(1, 3)  # The spatial axes of the weights.
    is_channels_last = True

    def check_operands(self, x: Operand, weights: Operand) -> None:
        x.require_rank(self.rank)
        weights.require_rank(self.rank, role="weights")
        if not weights.size or weights.shape[-1] != x.shape[-1]:
            raise unfit_weights(x, weights)

    def configure_window(
        self, shape: Shape, layer: WeightedOperands, options: ConvolutionOptions
    ) -> Shape:
        self.configure_numbers(layer)
        self.axes = options.axes(shape[1:-1], layer.weights.shape[self.tap_axes])
        source = shape[0], *(axis.outputs for axis in self.axes)
        if min(shape[1:]) < 1 or source != layer.x.shape[:-1] or shape[-1] != layer.channels:
            raise KernelError(
                f"output shape {list(shape)} does not fit {layer.x} and weights {layer.weights}"
            )
        self.require_room(shape[0] * padded_size(self.axes) * shape[-1], "its uncropped output")
        return shape

    def arrange(self, weights: Array) -> Array:
        """To [*taps, inputs, outputs]."""
        return np.ascontiguousarray(np.moveaxis(weights, self.channel_axis, -1))

    def sum_products(self, x: Array, weights: Array) -> Array:
        extents = (axis.padded for axis in self.axes)
        sums = np.zeros((len(x), *extents, weights.shape[-1]), x.dtype)
        pixels = x.reshape(-1, x.shape[-1])
        for tap in timed(np.ndindex(weights.shape[:-2])):
            targets = sums[:, *map(WindowAxis.positions_of_tap, self.axes, tap)]
            targets += (pixels @ weights[tap]).reshape(targets.shape)
        return self._cropped(sums)

    def _cropped(self, padded: Array) -> Array:
        return padded[:, *(axis.inside for axis in self.axes)]

    def contract(self, numbers: LoweredNumbers, x: Operand, output: Operand) -> list[Primitive]:
        """Lower to ordinary convolutions, and interleave their results.

        Outputs with the same position modulo the stride, called a phase, use the same taps. So each
        phase is a convolution with stride 1, and no zeros need to be inserted into the input.
        """
        if any(axis.stride > _MAX_OVERHANG * axis.padded for axis in self.axes):
            raise NotLowerableError("its stride is much longer than its output")
        require_finite(numbers.weights)
        rows, columns = map(_Phases.along, self.axes)
        batch, *_, channels = output.shape
        shape = batch, rows[0].extent, columns[0].extent, channels
        is_cropped = shape != output.shape
        whole = Operand("uncropped", output.type, shape) if is_cropped else output
        steps = [
            step
            for pair in itertools.product(rows, columns)
            for step in _lower_phases(x, whole, numbers, *pair)
        ]
        return [*steps, Copy.of_view(whole, self._cropped, output)] if is_cropped else steps

    @classmethod
    def multiply_adds(cls, op: OperatorView) -> int:
        return math.prod(op.shape(cls.typed_input)[:-1]) * math.prod(op.shape(1))

    def footprint(self, position: int, axis: int) -> Footprint | None:
        if position != self.typed_input or axis not in (1, 2):
            return None
        window = self.axes[axis - 1]
        step = Fraction(1, window.stride)
        return Footprint(axis, step, (window.before - window.span + 1) * step, window.before * step)


class ShapedTransposedConvolution(TransposedConvolution):
    """The builtin form, whose first input is the output's shape."""

    options: ConvolutionOptions
    typed_input = 2

    def configure(
        self, shape: Operand, weights: Operand, x: Operand, bias: Operand | None = None
    ) -> Shape:
        self.check_operands(x, weights)
        shape.require_type([INT32], "output shape")
        shape.require_shape((self.rank,), "output shape")
        layer = self.options.layer(x, weights, bias, self.output, self.channel_axis)
        return self.configure_window(tuple(shape.require_value().tolist()), layer, self.options)

    def execute(  # type: ignore[override]
        self, shape: Array, weights: Array, x: Array, bias: Array | None = None
    ) -> Any:
        return super().execute(x, weights, bias)

    @classmethod
    def valid_values(cls, op: OperatorView, position: int) -> Any:
        """The output's shape in the file, or else the one that the strides and padding give."""
        if position != 0:
            return None
        if stored := op.stored_output(op.length(0)):
            return stored
        (batch, *sides, _), weights, sizes = op.shape(2), op.shape(1), []
        names = "dhw"[-len(sides) :]
        for side, taps, axis in zip(sides, weights[cls.tap_axes], names, strict=False):
            stride = op.options[f"stride_{axis}"]
            dilation = op.options.get(f"dilation_{axis}_factor", 1)
            is_valid = op.options.get("padding") == "VALID"
            sizes.append((side - 1) * stride + ((taps - 1) * dilation + 1 if is_valid else stride))
        return [batch, *sizes, weights[cls.channel_axis]]


@register("TRANSPOSE_CONV")
class TransposeConv(ShapedTransposedConvolution):
    """Weights are [outputs, rows, columns, inputs]."""

    weight_types: ClassVar = {
        FLOAT32: (FLOAT32, INT8),
        INT8: (INT8,),
        UINT8: (UINT8,),
        INT16: (INT8,),
    }
    widens_float16 = True
    max_version = 5
    weighted_sums = (SumOperands(2, 1, 3, weights_rank=4),)
    differences = (IGNORED_ZERO_POINT, *QUANTIZING_DIFFERENCES)

    def hybrid_format(self, layer: WeightedOperands) -> NumberFormat:
        return StepwiseHybrid(layer, asymmetric=True, shared_axes=3)

    def lower(
        self, shape: Operand, weights: Operand, x: Operand, bias: Operand | None = None
    ) -> list[Primitive]:
        return self.numbers.lower(self.contract, x, has_padding=True)


@register("CONV_3D_TRANSPOSE")
class Conv3DTranspose(ShapedTransposedConvolution):
    """Weights are [layers, rows, columns, outputs, inputs]."""

    why_not_compiled = "its windows span three axes; generated windows span two"
    weight_types: ClassVar = {FLOAT32: (FLOAT32,)}
    rank = 5
    channel_axis = 3
    tap_axes = slice(0, 3)


@register("Convolution2DTransposeBias")
class MediaPipeTransposeConv(TransposedConvolution):
    """TRANSPOSE_CONV whose output is as large as the stride and the padding make it."""

    weight_types: ClassVar = {FLOAT32: (FLOAT32,)}
    differences = ("It runs on every backend; LiteRT has it only in the XNNPACK delegate.",)

    def configure(self, x: Operand, weights: Operand, bias: Operand) -> Shape:
        self.check_operands(x, weights)
        padding, (stride_w, stride_h) = padding_and_integers(self.operator, 2)
        options = ConvolutionOptions(padding, stride_h, stride_w)
        strides = options.stride_h, options.stride_w
        extents = (
            size * stride if options.padding == "SAME" else (size - 1) * stride + taps
            for size, stride, taps in zip(x.shape[1:3], strides, weights.shape[1:3], strict=True)
        )
        shape = x.shape[0], *extents, weights.shape[0]
        layer = WeightedOperands(x, weights, bias, self.output)
        return self.configure_window(shape, layer, options)

    def lower(self, x: Operand, weights: Operand, bias: Operand) -> list[Primitive]:
        return self.numbers.lower(self.contract, x, has_padding=True)


@dataclass(frozen=True)
class _Phases:
    """Along one axis, positions `step * stride + phase` for phases with equal tap counts.

    Such a position sums input `step - n` times tap `phase + n * stride`, over n.
    """

    forward: WindowAxis
    first: int
    stop: int

    @classmethod
    def along(cls, axis: WindowAxis) -> list["_Phases"]:
        bounds = sorted({0, axis.taps % axis.stride, axis.stride})
        return [cls(axis, *run) for run in itertools.pairwise(bounds)]

    @property
    def window(self) -> WindowAxis:
        axis = self.forward
        steps = -(-(axis.before + axis.inputs) // axis.stride)
        taps = max(len(range(self.first, axis.taps, axis.stride)), 1)
        return WindowAxis(axis.outputs, steps, taps, before=taps - 1)

    @property
    def extent(self) -> int:
        return self.window.outputs * self.forward.stride

    @property
    def taps(self) -> Array:
        """The index of the original tap, for each phase and each tap of its window."""
        offsets = np.arange(self.window.taps)[::-1] * self.forward.stride
        taps: Array = np.arange(self.first, self.stop)[:, None] + offsets
        return taps

    @property
    def has_taps(self) -> bool:
        """A stride that exceeds the number of taps leaves phases with none."""
        return self.first < self.forward.taps


def _lower_phases(
    x: Operand, whole: Operand, numbers: LoweredNumbers, rows: _Phases, columns: _Phases
) -> list[Primitive]:
    batch, height, width = x.shape[0], rows.window.outputs, columns.window.outputs
    channels = len(numbers.weights)
    count = len(rows.taps) * len(columns.taps) * channels
    if rows.has_taps and columns.has_taps:
        chosen = numbers.weights[:, rows.taps[:, None, :, None], columns.taps[None, :, None, :]]
        weights = np.moveaxis(chosen, 0, 2).reshape(count, *chosen.shape[3:])
        window = rows.window, columns.window
    else:  # Only the bias. The input stays unread, since its NaN times a zero weight is NaN.
        x = Operand.constant(np.zeros((batch, 1, 1, 1), x.type.dtype))
        weights = np.full((count, 1, 1, 1), numbers.weight_zero_point, numbers.weights.dtype)
        window = WindowAxis(1, height), WindowAxis(1, width)
    repeated = numbers.with_channels(np.arange(count) % channels, weights)
    phases = Operand("phases", whole.type, (batch, height, width, len(weights)))

    def interleaved(array: Array) -> Array:
        split = array.reshape(batch, height, rows.forward.stride, width, columns.forward.stride, -1)
        return split[:, :, rows.first : rows.stop, :, columns.first : columns.stop].swapaxes(2, 3)

    return [
        repeated.contraction(x, phases, *window),
        Copy.into_view(phases, whole, interleaved),
    ]
