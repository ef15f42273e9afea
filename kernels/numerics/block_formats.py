"""The number formats whose weights, or whose inputs, have a scale for each block."""

import math
from functools import cache
from typing import Any

import numpy as np

from lucilite.kernels.bases.tracing import Trace, computed_once
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.numerics.activation import Clamp
from lucilite.kernels.numerics.blockwise import RunScales
from lucilite.kernels.numerics.fixed_point import round_away
from lucilite.kernels.numerics.hybrid import QuantizedRows, quantize_rows
from lucilite.kernels.numerics.number_formats import (
    Contract,
    NumberFormat,
    Summation,
    WeightedOperands,
    biased,
)
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import BlockProduct, Primitive
from lucilite.kernels.primitives.formula import Formula, look_up
from lucilite.kernels.type_groups import FLOAT32, INT2, INT8, INT32, UINT4
from lucilite.models.element_type import Array
from lucilite.models.format.custom_options import read_custom_options

_SPEC = "cint2_fp32_int4_e8m0_drq"
_SPEC_BLOCK = 32
_MIN_EXPONENT, _MAX_EXPONENT = -149, 127  # The powers of two that float32 can hold.


def blockwise_format(layer: WeightedOperands, asymmetric: bool) -> NumberFormat:
    layer.x.require_type((FLOAT32, INT8), "with blockwise weights, input")
    layer.output.require_type([layer.x.type], "with blockwise weights, output")
    if layer.x.type is INT8:
        return BlockwiseQuantized(layer)
    return BlockwiseHybrid(layer, asymmetric)


class BlockwiseFormat(NumberFormat):
    """The base of formats with blockwise weights, which are dequantized before the product."""

    is_traced = True

    def __init__(self, layer: WeightedOperands) -> None:
        super().__init__(layer)
        self.runs = runs = RunScales.of(layer.weights)
        if not all(np.isfinite(x).all() for x in (runs.scales, runs.zero_points) if x is not None):
            raise KernelError(
                f"blockwise weights {layer.weights} have a non-finite scale or zero point"
            )
        # LiteRT sums in float64. Summing in float32 could change how a narrower output rounds.
        self.float_type = np.float32 if layer.x.type is FLOAT32 else np.float64

    def prepare(self, weights: Array) -> Array:
        real: Array = self.runs.dequantize(weights, self.float_type)
        return real


class BlockwiseQuantized(BlockwiseFormat):
    """int8 inputs. The real result is rounded once, to the output's scale."""

    def __init__(self, layer: WeightedOperands) -> None:
        super().__init__(layer)
        layer.check_bias((INT32,))
        self.factor = layer.x.scale / layer.output.scale
        self.bias_scales = _bias_scales(layer.bias) if layer.bias else np.ones(1)

    def compute(self, summation: Summation, x: Array, bias: Array | None) -> Any:
        output = self.layer.output
        steps = summation(x.astype(np.float64) - self.layer.x.zero_point) * self.factor
        if bias is not None:
            steps = steps + bias.reshape(-1).astype(np.float64) * self.bias_scales / output.scale
        return self.clamp(round_away(steps) + output.zero_point)


class BlockwiseHybrid(BlockwiseFormat):
    """Float inputs, whose rows are quantized to int8 on each call.

    LiteRT has one kernel for weights with a `block_shape`, and another for a plain `block_size`.
    The second is always asymmetric, and rounds and clamps like the other dynamic-range kernels.
    """

    def __init__(self, layer: WeightedOperands, asymmetric: bool) -> None:
        super().__init__(layer)
        layer.check_bias((FLOAT32,))
        weights = layer.weights
        self.has_block_shape = bool(weights.blocks and weights.blocks.layout.block_shape)
        self.asymmetric = asymmetric or not self.has_block_shape
        self.clamp = Clamp.fused(
            layer.activation, layer.output, keeps_infinities=not self.has_block_shape
        )
        length = weights.size // max(self.runs.scales.size, 1)
        fits = length % BlockProduct.BLOCK_MULTIPLE == 0 and length <= BlockProduct.LONGEST_BLOCK
        self.is_traced = not (fits and weights.type.packed_bits)

    def compute(self, summation: Summation, x: Array, bias: Array | None) -> Any:
        rows = self._quantized(x)
        sums = summation(rows.steps.astype(self.float_type, copy=False))
        return self.clamp(biased(sums * rows.scales, bias))

    def lower(self, contract: Contract, x: Operand, has_padding: bool = False) -> list[Primitive]:
        """Lower to a `BlockProduct`. The weights are [outputs, depth], and have at most 4 bits."""
        layer, trace, (weights, _) = self.layer, Trace(), self._constants()
        if x.value is not None:
            raise NotLowerableError("the input is constant")
        scales, zero_points = self.runs.scales, self.runs.zero_points
        if layer.weights.type is UINT4:  # The primitive takes signed weights.
            weights = weights.astype(np.int8) - np.int8(8)
            zero_points = (np.zeros_like(scales) if zero_points is None else zero_points) - 8
        sums = Operand.temporary(np.float32, layer.output.shape)
        rows = self._quantized(trace.array(x).reshape(*sums.shape[:-1], -1))
        unchanged = Formula.trace(lambda result: result, np.float32)
        source = trace.operand((rows.steps + rows.zero_points).astype(np.int8))
        offsets = trace.operand(rows.zero_points.astype(np.int32))
        products = trace.add(BlockProduct(source, sums, unchanged, weights, scales, offsets))
        if zero_points is not None and zero_points.any():
            # The primitive ignores the weights' zero points, so subtract their contribution here.
            runs = rows.steps.reshape(-1, scales.shape[1], weights.size // scales.size)
            products = products - (runs.sum(-1) @ (zero_points * scales).T).reshape(sums.shape)
        bias = layer.bias.value if layer.bias else None
        trace.store(self.clamp(biased(products * rows.scales, bias)), layer.output)
        return trace.primitives

    def _quantized(self, x: Array) -> QuantizedRows:
        return quantize_rows(x, self.asymmetric, scalar_rounding=self.has_block_shape)


class Int4Activations(NumberFormat):
    """The only known `quant_spec` of FULLY_CONNECTED: float inputs, and int2 weights plus 0.5.

    On each call, every block of 32 inputs is rounded to 4 bits, with a power of two as its scale.
    """

    is_traced = True

    def __init__(self, layer: WeightedOperands, spec: bytes) -> None:
        super().__init__(layer)
        self.largest_step = np.float32(7) + _dilation(spec)
        weights, quantization = layer.weights, layer.weights.quantization
        layer.x.require_type([FLOAT32], "with a quant_spec, input")
        weights.require_type([INT2], "with a quant_spec, weights")
        layer.check_bias((FLOAT32,))
        if quantization is None or quantization.zero_points.any() or weights.shape[1] % _SPEC_BLOCK:
            raise KernelError(
                f"with a quant_spec, weights {weights} need a scale for each row, zero points of "
                f"0, and a depth that is a multiple of {_SPEC_BLOCK}"
            )
        self.weight_scales = layer.weight_scales.astype(np.float32)

    def prepare(self, weights: Array) -> Array:
        centred: Array = weights.astype(np.float32) + 0.5  # Scaled later, so products are exact.
        return centred

    def compute(self, summation: Summation, x: Array, bias: Array | None) -> Any:
        rows, depth = x.shape
        blocks = x.reshape(rows, depth // _SPEC_BLOCK, _SPEC_BLOCK)
        largest = np.abs(blocks).max(-1, keepdims=True)
        scales = computed_once(_next_power_of_two(largest / self.largest_step))
        # LiteRT sums in float64. To avoid overflow in float32, factor out each row's largest scale.
        units = scales.max(1, keepdims=True, initial=0)
        rounded = np.rint(blocks / scales).clip(-8, 7) * (scales / units)
        sums = summation(rounded.reshape(x.shape)) * self.weight_scales
        return self.clamp(biased(sums * units.reshape(rows, 1), bias))


def _bias_scales(bias: Operand) -> Array:
    given = bias.quantization
    if given is None or given.zero_points.any() or not np.isfinite(given.scales).all():
        raise KernelError(
            f"with blockwise weights, bias {bias} needs finite scales and zero points of 0"
        )
    return given.scales.astype(np.float64)


def _dilation(spec: bytes) -> np.float32:
    fields = read_custom_options(spec)
    if fields is None:
        raise KernelError("its quant_spec is not a FlexBuffer map")
    if (name := fields.get("spec")) != _SPEC:
        raise KernelError(f"its quant_spec is named {name!r}; accepted: {_SPEC}")
    dilation: Any = fields.get("act_dilation")
    if type(dilation) not in (int, float) or not 0 <= dilation <= float(np.finfo(np.float32).max):
        raise KernelError(
            f"its quant_spec has act_dilation {dilation!r}; it must be a finite number, 0 or more"
        )
    return np.float32(dilation)


def _next_power_of_two(x: Array) -> Any:
    """2 ** ceil(log2(x)), with the logarithm rounded to float32 as LiteRT's is."""
    powers, limits = _powers_of_two()
    nearest = np.rint(np.log(x) / math.log(2)) - _MIN_EXPONENT
    index = np.fmin(np.fmax(nearest, 0), len(limits) - 1).astype(np.int32)
    return look_up(powers, index + (x > look_up(limits, index)).astype(np.int32))


@cache
def _powers_of_two() -> tuple[Array, Array]:
    """Two tables: each power of two, then infinity; and a limit for each power.

    The limit is the largest float32 whose log2, rounded to float32, is still that power's exponent.
    """
    exponents = np.arange(_MIN_EXPONENT, _MAX_EXPONENT + 1, dtype=np.float32)
    halfway = (exponents.astype(np.float64) + np.nextafter(exponents, np.float32(np.inf))) / 2
    exact = np.exp2(halfway)
    limits = exact.astype(np.float32)
    limits = np.where(limits > exact, np.nextafter(limits, np.float32(0)), limits)
    powers = np.append(np.ldexp(1.0, exponents.astype(np.int32)), np.inf)
    return powers.astype(np.float32), limits
