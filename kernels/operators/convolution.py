"""CONV_2D, DEPTHWISE_CONV_2D and CONV_3D."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from lucilite.kernels.bases.tracing import Trace, broadcast, take_or_fill
from lucilite.kernels.bases.weighted import IGNORED_ZERO_POINT, WeightedKernel
from lucilite.kernels.constants.statistics import largest_magnitude
from lucilite.kernels.deadline import timed
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.facts import Footprint, SumOperands
from lucilite.kernels.numerics.activation import Activation
from lucilite.kernels.numerics.hybrid import QUANTIZING_DIFFERENCES
from lucilite.kernels.numerics.number_formats import (
    HYBRID_DIFFERENCES,
    Hybrid,
    LoweredNumbers,
    NumberFormat,
    StepwiseHybrid,
    WeightedOperands,
)
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Copy, Primitive
from lucilite.kernels.primitives.window import (
    Padding,
    WindowAxis,
    padded_size,
    taps,
    window_axes,
    windows,
)
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT32, INT4, INT8, INT16, UINT8
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

# Windows are copied out for the matrix product in tiles of about this many values.
_TILE_SIZE = 2**20
# A grouped convolution can be a depthwise one, whose input is repeated for each output of a group.
# That pays if many groups have few outputs each, or if there are too many to plan one by one.
_FEW_OUTPUTS, _FEW_GROUPS, _MAX_SEPARATE_GROUPS = 4, 4, 256


@dataclass(frozen=True)
class ConvolutionOptions:
    padding: Padding
    stride_h: int
    stride_w: int
    stride_d: int = 1
    dilation_h_factor: int = 1
    dilation_w_factor: int = 1
    dilation_d_factor: int = 1
    fused_activation_function: Activation = "NONE"
    quantized_bias_type: str = "FLOAT32"

    def axes(self, inputs: Shape, sizes: Shape) -> list[WindowAxis]:
        """The window over two or three spatial axes."""
        strides = self.stride_d, self.stride_h, self.stride_w
        dilations = self.dilation_d_factor, self.dilation_h_factor, self.dilation_w_factor
        rank = len(inputs)
        return window_axes(inputs, sizes, strides[-rank:], dilations[-rank:], self.padding)

    def layer(
        self, x: Operand, weights: Operand, bias: Operand | None, output: Operand, channel_axis: int
    ) -> WeightedOperands:
        activation, bias_type = self.fused_activation_function, self.quantized_bias_type
        return WeightedOperands(x, weights, bias, output, channel_axis, activation, bias_type)


def unfit_weights(x: Operand, weights: Operand) -> KernelError:
    return KernelError(f"weights {weights} do not fit the {x.shape[-1]} channels of {x}")


def is_finite(weights: Array) -> bool:
    return weights.dtype.kind != "f" or not weights.size or largest_magnitude(weights) < np.inf


def require_finite(weights: Array) -> None:
    """Generated code multiplies padding by the weights, and zero times infinity would be NaN."""
    if not is_finite(weights):
        raise NotLowerableError("an infinite or NaN weight would meet the padding")


class Convolution(WeightedKernel):
    options: ConvolutionOptions

    rank: ClassVar[int] = 4
    tap_axes: ClassVar[slice] = slice(1, 3)  # The spatial axes of the weights.
    is_channels_last = True

    def configure(self, x: Operand, weights: Operand, bias: Operand | None = None) -> Shape:
        x.require_rank(self.rank)
        weights.require_rank(self.rank, role="weights")
        if not (x.shape[-1] and weights.size and self.fits(x.shape[-1], weights.shape)):
            raise unfit_weights(x, weights)
        self.axes = self.options.axes(x.shape[1:-1], weights.shape[self.tap_axes])
        channels = max(x.shape[-1], weights.shape[-1])
        self.require_room(x.shape[0] * padded_size(self.axes) * channels, "its padded input")
        self.configure_numbers(self.options.layer(x, weights, bias, self.output, self.channel_axis))
        return x.shape[0], *(axis.outputs for axis in self.axes), weights.shape[self.channel_axis]

    def fits(self, channels: int, weights: Shape) -> bool:
        """Whether weights of this shape suit an input with this many channels."""
        raise NotImplementedError

    def lower(self, x: Operand, weights: Operand, bias: Operand | None = None) -> list[Primitive]:
        if weights.value is not None and not is_finite(weights.value):
            for position, axis in enumerate(self.axes, self.tap_axes.start):
                starts = np.arange(axis.taps) * axis.dilation - axis.before
                ends = starts + (axis.outputs - 1) * axis.stride
                meets_padding = (starts < 0) | (ends >= axis.inputs)
                require_finite(weights.value.compress(meets_padding, position))
        return self.numbers.lower(self.contract, x, any(axis.is_padded for axis in self.axes))

    def sum_products(self, x: Array, weights: Array) -> Array:
        """Weights are [*taps, inputs, outputs] here."""
        patches, matrix = windows(x, self.axes), weights.reshape(-1, weights.shape[-1])
        self.require_room(patches[:, 0].size, "the windows of one row")
        height = max(_TILE_SIZE // patches[:, 0].size, 1)
        starts = timed(range(0, patches.shape[1], height))
        tiles = (patches[:, start : start + height] for start in starts)
        sums = [
            (tile.reshape(-1, len(matrix)) @ matrix).reshape(*tile.shape[: self.rank - 1], -1)
            for tile in tiles
        ]
        joined = sums[0] if len(sums) == 1 else np.concatenate(sums, 1)
        return self.without_padding(joined, x, weights, np.matmul)

    def without_padding(
        self, sums: Array, x: Array, weights: Array, multiply: Callable[[Array, Array], Array]
    ) -> Array:
        """Redo the sums without the padding if an infinite weight times padding gave NaN."""
        is_padded = any(axis.is_padded for axis in self.axes)
        if not (is_padded and np.isnan(sums).any()) or np.isfinite(weights).all():
            return sums
        sums, inside = np.zeros_like(sums), np.ones((*x.shape[:-1], 1), bool)
        by_tap = weights.reshape(-1, *weights.shape[len(self.axes) :])
        seen = zip(taps(x, self.axes), taps(inside, self.axes), by_tap, strict=True)
        for values, is_inside, tap_weights in seen:
            np.add(sums, multiply(values, tap_weights), out=sums, where=is_inside)
        return sums

    def footprint(self, position: int, axis: int) -> Footprint | None:
        if position or axis not in (1, 2):
            return None
        return self.axes[axis - 1].footprint(axis)


@register("CONV_2D")
class Conv2D(Convolution):
    """Weights are [outputs, rows, columns, inputs]. With fewer inputs, channels form groups."""

    weight_types: ClassVar = {
        FLOAT32: (FLOAT32, INT8, UINT8, INT4),
        INT8: (INT8, INT4),
        UINT8: (UINT8,),
        INT16: (INT8, INT4),
    }
    widens_float16 = True
    max_version = 8
    weighted_sums = (SumOperands(0, 1, 2, weights_rank=4),)
    differences = (
        "The bias may be absent.",
        *HYBRID_DIFFERENCES,
        "Weights of a type that does not go with the input's are refused; LiteRT misreads some.",
    )

    def fits(self, channels: int, weights: Shape) -> bool:
        return channels % weights[3] == 0 and weights[0] % (channels // weights[3]) == 0

    def integer_format(self, layer: WeightedOperands) -> NumberFormat:
        weights, quantization = layer.weights, layer.weights.quantization
        if weights.type is not UINT8 and quantization and quantization.zero_points.any():
            raise KernelError(f"{weights.type} weights {weights.name!r} must have zero point 0")
        return super().integer_format(layer)

    def hybrid_format(self, layer: WeightedOperands) -> NumberFormat:
        scales = layer.weight_scales
        if scales.min() == scales.max() and layer.x.shape[3] == layer.weights.shape[3]:
            return Hybrid(layer, asymmetric=False, shared_axes=3)
        return StepwiseHybrid(layer, asymmetric=True, shared_axes=3)

    def arrange(self, weights: Array) -> Array:
        return np.moveaxis(weights, 0, -1)

    def sum_products(self, x: Array, weights: Array) -> Array:
        groups, sum_group = x.shape[3] // weights.shape[2], super().sum_products
        if groups == 1:
            return sum_group(x, weights)
        parts = map(sum_group, np.split(x, groups, 3), np.split(weights, groups, 3))
        return np.concatenate(list(parts), 3)

    def lower(self, x: Operand, weights: Operand, bias: Operand | None = None) -> list[Primitive]:
        numbers, is_padded = self.numbers, any(axis.is_padded for axis in self.axes)
        is_grouped = x.shape[3] > weights.shape[3]
        if is_grouped or not (is_padded and isinstance(numbers, Hybrid) and numbers.asymmetric):
            return super().lower(x, weights, bias)
        # The zero point is known only at run time. With it as padding, the input can stay int8.
        axes = [replace(axis, inputs=axis.padded, before=0) for axis in self.axes]

        def contract(own: LoweredNumbers, source: Operand, sums: Operand) -> list[Primitive]:
            return [own.contraction(source, sums, *axes)]

        return numbers.lower(contract, x, padded_axes=self.axes)

    def contract(self, numbers: LoweredNumbers, x: Operand, output: Operand) -> list[Primitive]:
        outputs, _, _, depth = numbers.weights.shape
        groups = x.shape[3] // depth
        if groups == 1:
            return [numbers.contraction(x, output, *self.axes)]
        are_narrow = outputs // groups <= _FEW_OUTPUTS and groups > _FEW_GROUPS
        if depth == 1 or are_narrow or groups > _MAX_SEPARATE_GROUPS:
            return self._as_depthwise(numbers, x, output)
        # With the groups outermost, each one's input and output need no copy of their own.
        trace, results = Trace(), []
        sources = trace.array(x).reshape(*x.shape[:3], groups, depth).transpose(3, 0, 1, 2, 4)
        for group, channels in enumerate(np.split(np.arange(outputs), groups)):
            own = numbers.with_channels(channels, numbers.weights[channels])
            target = Operand.temporary(output.type.dtype, (*output.shape[:3], len(channels)))
            source = trace.operand(sources[group])
            results.append(trace.add(own.contraction(source, target, *self.axes)))
        by_group = np.concatenate(results).reshape(groups, -1, outputs // groups)
        trace.store(by_group.swapaxes(0, 1), output)
        return trace.primitives

    def _as_depthwise(
        self, numbers: LoweredNumbers, x: Operand, output: Operand
    ) -> list[Primitive]:
        """All groups as one depthwise convolution, with a group's channels as extra columns."""
        outputs, height, _, depth = numbers.weights.shape
        trace, groups, (rows, columns) = Trace(), x.shape[3] // depth, self.axes
        source = trace.array(x)
        if depth > 1 and columns.dilation > 1:
            source = _taps_in_line(source, 2, columns, numbers.zero_point)
            columns = WindowAxis(source.shape[2], columns.outputs, columns.taps, columns.taps)
        if (depth, groups) != (1, outputs):
            by_group = source.reshape(-1, groups, depth, 1).swapaxes(1, 2)
            repeated = broadcast(by_group, (*by_group.shape[:3], outputs // groups))
            source = repeated.reshape(*x.shape[:2], -1, outputs)
        lengths = {x: getattr(columns, x) * depth for x in ("inputs", "taps", "stride", "before")}
        weights = np.moveaxis(numbers.weights, 0, -1).reshape(height, -1, outputs)
        window = rows, replace(columns, **lengths)
        depthwise = numbers.with_weights(weights).depthwise(trace.operand(source), output, *window)
        return [*trace.primitives, depthwise]


@register("DEPTHWISE_CONV_2D")
class DepthwiseConv2D(Convolution):
    """Weights are [1, rows, columns, outputs]. Each input channel has consecutive outputs."""

    weight_types: ClassVar = {
        FLOAT32: (FLOAT32, INT8),
        INT8: (INT8, INT4),
        UINT8: (UINT8,),
        INT16: (INT8, INT4),
    }
    widens_float16 = True
    channel_axis = 3
    max_version = 7
    weighted_sums = (SumOperands(0, 1, 2, channel_axis=-1, weights_rank=4),)
    differences = (
        "int16 inputs may have an int32 bias.",
        *QUANTIZING_DIFFERENCES,
        "Dynamic-range weights with one scale work, as does int16 by int4; LiteRT misreads both.",
        IGNORED_ZERO_POINT,
    )

    def fits(self, channels: int, weights: Shape) -> bool:
        return weights[0] == 1 and weights[3] % channels == 0

    def sum_products(self, x: Array, weights: Array) -> Array:
        if x.shape[3] != weights.shape[3]:
            x = x.repeat(weights.shape[3] // x.shape[3], 3)
        sums: Array = np.einsum("nyxijc,ijc->nyxc", windows(x, self.axes), weights[0])
        return self.without_padding(sums, x, weights[0], np.multiply)

    def contract(self, numbers: LoweredNumbers, x: Operand, output: Operand) -> list[Primitive]:
        channels = numbers.weights.shape[3]
        steps: list[Primitive] = []
        if channels != x.shape[3]:
            shape = (*x.shape, channels // x.shape[3])
            x, narrow = Operand("repeated", x.type, (*x.shape[:3], channels)), x
            steps.append(Copy.of_view(narrow, lambda a: np.broadcast_to(a[..., None], shape), x))
        return [*steps, numbers.with_weights(numbers.weights[0]).depthwise(x, output, *self.axes)]


@register("CONV_3D")
class Conv3D(Convolution):
    """Weights are [layers, rows, columns, inputs, outputs]."""

    weight_types: ClassVar = {FLOAT32: (FLOAT32,)}
    rank = 5
    channel_axis = 4
    tap_axes = slice(0, 3)
    weighted_sums = (SumOperands(0, 1, 2, channel_axis=-1, weights_rank=5),)

    def fits(self, channels: int, weights: Shape) -> bool:
        return weights[3] == channels

    def contract(self, numbers: LoweredNumbers, x: Operand, output: Operand) -> list[Primitive]:
        """A 2-D convolution, with the layers under a window stacked along the channels."""
        trace, (layers, rows, columns) = Trace(), self.axes
        seen = _taps_in_line(trace.array(x), 1, layers, 0).reshape(-1, layers.taps, *x.shape[2:])
        stacked = seen.transpose(0, 2, 3, 1, 4).reshape(len(seen), *x.shape[2:4], -1)
        weights = numbers.weights.transpose(4, 1, 2, 0, 3)
        numbers = numbers.with_weights(weights.reshape(*weights.shape[:3], -1))
        contraction = numbers.contraction(trace.operand(stacked), output, rows, columns)
        return [*trace.primitives, contraction]


def _taps_in_line(x: Any, axis: int, window: WindowAxis, fill: int) -> Any:
    """Along one axis, what each output's window reads, one window after another."""
    starts = np.arange(window.outputs) * window.stride - window.before
    positions = starts[:, None] + np.arange(window.taps) * window.dilation
    return take_or_fill(x, positions, axis, np.array(fill, x.dtype))
