"""The base of operators that sum inputs times weights: convolutions and their relatives."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.numerics.fixed_point import Multiplier, ShortMultiplier
from lucilite.kernels.numerics.number_formats import (
    Float,
    Hybrid,
    LoweredNumbers,
    NumberFormat,
    Quantized,
    WeightedOperands,
)
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import OperatorView, product_to_output
from lucilite.kernels.primitives import Primitive
from lucilite.kernels.type_groups import FLOAT16, FLOAT32, UINT8, Types
from lucilite.models.element_type import Array, ElementType

IGNORED_ZERO_POINT = "As in LiteRT, the zero points of signed weights are ignored."


class WeightedKernel(Kernel):
    """A subclass says which products are summed. A NumberFormat handles types and quantization."""

    # For each type of input, the accepted types of weights.
    weight_types: ClassVar[Mapping[ElementType, Types]]
    channel_axis: ClassVar[int] = 0  # The axis of the weights that holds the output channels.
    rescale_factors = staticmethod(product_to_output)

    def __init_subclass__(cls) -> None:
        if "weight_types" in vars(cls):
            cls.types = (*cls.weight_types, *([FLOAT16] if cls.widens_float16 else []))

    def configure_numbers(self, layer: WeightedOperands) -> None:
        layer.weights.require_type(self.weight_types[layer.x.type], "weights")
        self.numbers: NumberFormat
        if layer.x.type is not FLOAT32:
            self.numbers = self.integer_format(layer)
        elif layer.weights.type.dtype.kind in "iu":
            self.numbers = self.hybrid_format(layer)
        else:
            self.numbers = Float(layer)

    def integer_format(self, layer: WeightedOperands) -> NumberFormat:
        """The format for integer inputs; by default, that of the convolutions."""
        numbers = Quantized(layer, ShortMultiplier if layer.has_wide_sums else Multiplier)
        if layer.weights.type is not UINT8:
            numbers.weight_zero_point = 0
        return numbers

    def hybrid_format(self, layer: WeightedOperands) -> NumberFormat:
        """The format for float inputs and integer weights; by default, a scale for each image."""
        return Hybrid(layer, asymmetric=True, shared_axes=3)

    def arrange(self, weights: Array) -> Array:
        """The weights in the layout that `sum_products` takes."""
        return weights

    def sum_products(self, x: Array, weights: Array) -> Array:
        """The sums, channels last. Both arguments are floats, with any zero point subtracted."""
        raise NotImplementedError

    def contract(self, numbers: LoweredNumbers, x: Operand, output: Operand) -> list[Primitive]:
        """Lower `sum_products` to primitives, the last of which writes the output."""
        raise NotLowerableError(self.why_not_compiled)

    def execute(self, x: Array, weights: Array, bias: Array | None = None) -> Any:
        prepared = self.constant_weights
        ready = self._prepare(weights) if prepared is None else prepared
        return self.numbers.compute(lambda values: self.sum_products(values, ready), x, bias)

    @cached_property
    def constant_weights(self) -> Array | None:
        values = self.numbers.layer.weights.value
        return None if values is None else self._prepare(values)

    def _prepare(self, weights: Array) -> Array:
        return self.arrange(self.numbers.prepare(weights))

    @classmethod
    def multiply_adds(cls, op: OperatorView) -> int:
        per_output = (size for axis, size in enumerate(op.shape(1)) if axis != cls.channel_axis)
        return op.output_size() * math.prod(per_output)
