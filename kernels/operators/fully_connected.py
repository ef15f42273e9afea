"""FULLY_CONNECTED."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from lucilite.kernels.bases.tracing import TracedKernel
from lucilite.kernels.bases.weighted import WeightedKernel
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.facts import Footprint, SumOperands
from lucilite.kernels.numerics.activation import Activation
from lucilite.kernels.numerics.block_formats import Int4Activations, blockwise_format
from lucilite.kernels.numerics.fixed_point import FloatMultiplier, Multiplier, ShortMultiplier
from lucilite.kernels.numerics.number_formats import (
    HYBRID_DIFFERENCES,
    Hybrid,
    LoweredNumbers,
    NumberFormat,
    Quantized,
    WeightedOperands,
)
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Primitive
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT32, INT2, INT4, INT8, INT16, UINT8
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Quantization, Shape

_SHUFFLED_TILE = 4, 16
_HYBRID_ACTIVATIONS = {"TANH": np.tanh, "SIGN_BIT": np.signbit}


@dataclass(frozen=True)
class FullyConnectedOptions:
    fused_activation_function: Activation = "NONE"
    weights_format: Literal["DEFAULT", "SHUFFLED4x16INT8"] = "DEFAULT"
    keep_num_dims: bool = False
    asymmetric_quantize_inputs: bool = False
    quantized_bias_type: str = "FLOAT32"
    quant_spec: bytes = b""


@register("FULLY_CONNECTED")
class FullyConnected(WeightedKernel, TracedKernel):
    """Weights are [outputs, depth]. The input is read as rows of that depth, whatever its shape."""

    options: FullyConnectedOptions

    weight_types: ClassVar = {
        FLOAT32: (FLOAT32, INT8, UINT8, INT4, INT2),
        INT8: (INT8, INT4, INT2),
        UINT8: (UINT8,),
        INT16: (INT8, INT4, INT2, INT16),
    }
    widens_float16 = True
    blockwise_inputs = (1,)
    max_version = 17
    weighted_sums = (SumOperands(0, 1, 2),)
    differences = (
        "With a `quant_spec`, a NaN or an infinity gives NaN for its row; LiteRT drops the NaN.",
        "An input that does not divide into rows is refused, where LiteRT drops the rest.",
        "Types that do not go together are refused; LiteRT misreads some.",
        *HYBRID_DIFFERENCES,
        "The bias's scale is not checked.",
        "Blockwise weights with a plain block size may have any type, size and zero points; only "
        "LiteRT's optimized kernels take them, and only int4.",
        "With a quant_spec, one scale may serve all rows.",
        "Shuffled weights run at every batch size, and their scratch output holds zeros.",
    )

    @property
    def is_shuffled(self) -> bool:
        return self.options.weights_format != "DEFAULT"

    def output_types(self) -> list[ElementType]:
        if self.is_shuffled:
            return [INT16, UINT8]
        types = super().output_types()
        widens = types == [UINT8] and self.outputs and self.output.type is INT16
        return [INT16] if widens else types

    def configure(
        self, x: Operand, weights: Operand, bias: Operand | None = None
    ) -> Shape | list[Shape]:
        weights.require_rank(2, role="weights")
        activation = self.options.fused_activation_function
        is_hybrid = x.type is FLOAT32 and weights.type is not FLOAT32
        if activation in _HYBRID_ACTIVATIONS and not is_hybrid:
            raise KernelError(f"its fused activation is {activation}, which needs dynamic range")
        units, depth = weights.shape
        self.rows = (x.size // depth if depth else math.prod(x.shape[:-1])), depth
        keeps_rank = self.options.keep_num_dims
        if math.prod(self.rows) != x.size or (keeps_rank and x.shape[-1:] != (depth,)):
            raise KernelError(f"input {x} is not made of rows of {depth}, as {weights} needs")
        layer = WeightedOperands(
            x, weights, bias, self.output, 0, activation, self.options.quantized_bias_type
        )
        self.configure_numbers(layer)
        shape = (*x.shape[:-1], units) if keeps_rank else (self.rows[0], units)
        return [shape, self.outputs[1].shape] if self.is_shuffled else shape

    def configure_numbers(self, layer: WeightedOperands) -> None:
        options = self.options
        if self.is_shuffled and (options.quant_spec or layer.weights.blocks):
            raise KernelError("shuffled weights can neither be blockwise nor have a quant_spec")
        if options.quant_spec:
            self.numbers = Int4Activations(
                replace(layer, keeps_infinities=True), options.quant_spec
            )
        elif layer.weights.blocks:
            self.numbers = blockwise_format(layer, options.asymmetric_quantize_inputs)
        else:
            super().configure_numbers(_unshuffled(layer) if self.is_shuffled else layer)

    def integer_format(self, layer: WeightedOperands) -> NumberFormat:
        weights = layer.weights
        has_own_kernel = self.is_shuffled or weights.is_sparse or weights.type is INT16
        if self.context.arithmetic == "litert" and not has_own_kernel:
            return Quantized(layer, FloatMultiplier)
        is_wide = layer.has_wide_sums or weights.type is INT16
        return Quantized(layer, ShortMultiplier if is_wide else Multiplier)

    def hybrid_format(self, layer: WeightedOperands) -> NumberFormat:
        asymmetric = self.options.asymmetric_quantize_inputs
        return Hybrid(replace(layer, keeps_infinities=True), asymmetric)

    def sum_products(self, x: Array, weights: Array) -> Array:
        return x @ weights.swapaxes(0, 1)

    def execute(self, x: Array, weights: Array, bias: Array | None = None) -> Any:
        result = super().execute(x.reshape(self.rows), weights, bias).reshape(self.output.shape)
        if activation := _HYBRID_ACTIVATIONS.get(self.options.fused_activation_function):
            return activation(result).astype(np.float32)
        return [result, np.zeros(self.outputs[1].shape, np.uint8)] if self.is_shuffled else result

    def lower(self, x: Operand, weights: Operand, bias: Operand | None = None) -> list[Primitive]:
        if self.is_shuffled:
            raise NotLowerableError("the weights are shuffled")
        if (activation := self.options.fused_activation_function) in _HYBRID_ACTIVATIONS:
            raise NotLowerableError(f"the fused activation is {activation}")
        if self.numbers.is_traced or weights.value is None or (bias and bias.value is None):
            return super().lower(x, weights, bias)
        return self.numbers.lower(self.contract, x)

    def contract(self, numbers: LoweredNumbers, x: Operand, output: Operand) -> list[Primitive]:
        return [numbers.matrix_product(x, output)]

    def footprint(self, position: int, axis: int) -> Footprint | None:
        is_row_axis = not position and self.options.keep_num_dims and axis < self.output.rank - 1
        return Footprint(axis) if is_row_axis else None


def _unshuffled(layer: WeightedOperands) -> WeightedOperands:
    """Convert shuffled weights, which are signed and tiled, to ordinary uint8 weights."""
    x, weights, output = layer.x, layer.weights, layer.output
    x.require_type([UINT8])
    weights.require_type([UINT8], "weights")
    (units, depth), (height, width) = weights.shape, _SHUFFLED_TILE
    if units % height or depth % width:
        raise KernelError(f"shuffled weights {weights} must be whole tiles of {height} by {width}")
    tiles = weights.require_value().reshape(units // height, depth // width, height, width)
    values = tiles.swapaxes(1, 2).reshape(units, depth) ^ 0x80
    return replace(
        layer,
        x=replace(x, quantization=Quantization.of(x.scale, 128)),
        weights=replace(weights, value=values, quantization=Quantization.of(weights.scale, 128)),
        output=replace(output, quantization=Quantization.of(output.scale, 0)),
    )
