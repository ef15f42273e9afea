"""Choose the types in which inputs and weights are multiplied, to suit the instruction set."""

from typing import Self

import numpy as np

from lucilite.compiler.cpu.epilogues.terms import UNBOUNDED, Bounds, within
from lucilite.compiler.cpu.target import Target
from lucilite.kernels.constants.statistics import (
    channel_sums,
    fits_float16,
    largest_magnitude,
    magnitude_sums,
    value_range,
)
from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.primitives import Contraction, Depthwise
from lucilite.kernels.record import record
from lucilite.models.element_type import Array, name_of

_BYTES = ("int8", "uint8")


@record
class MultiplyFormat:
    """Inputs are multiplied as `step_type` after `shift` is added. `zero` is their zero point then.

    A step is the four bytes that one lane of a multiply instruction takes: one float32 or int32,
    two int16, or four bytes.
    """

    step_type: str
    shift: int = 0
    zero: int = 0
    weight_offset: int = 0  # Subtracted from the weights, so that they fit int8.

    @classmethod
    def for_contraction(cls, primitive: Contraction, target: Target) -> Self:
        if _source_type(primitive) in _BYTES and target.dot_product_type:
            low, high = map(int, _weight_range(primitive))
            if high - low < 256:
                offset = 0 if low >= -128 and high < 128 else low + 128
                return cls._of_bytes(primitive, target.dot_product_type, offset)
        source = _source_type(primitive)
        return cls("int16" if source in _BYTES else source, zero=primitive.zero_point)

    @classmethod
    def for_winograd(cls, primitive: Contraction) -> Self:
        source = _source_type(primitive)
        if source in _BYTES:
            return cls("int16", shift=-primitive.zero_point)
        return cls(source, zero=primitive.zero_point)

    @classmethod
    def for_depthwise(cls, primitive: Depthwise, target: Target, packs_taps: bool) -> Self:
        source = _source_type(primitive)
        if source == "float32":
            return cls(source)
        if target.dot_product_type and packs_taps and source in _BYTES and _fits_int8(primitive):
            return cls._of_bytes(primitive, target.dot_product_type)
        multiplies_pairs = target.dot_product_type == "uint8" or target.family == "wasm"
        if multiplies_pairs and packs_taps:
            shift = 128 * (source == "int8")
            return cls("int16", shift, primitive.zero_point + shift)
        # float32 multiplies faster than int32, and is exact if no partial sum exceeds 2**24.
        format = cls("float32", zero=primitive.zero_point)
        weights = primitive.weights, primitive.weight_zero_point, 2
        products = magnitude_sums(*weights) * primitive.source.largest_magnitude(0)
        bias = primitive.bias - format.zero * channel_sums(*weights)
        is_exact = (products + np.abs(bias)).max() <= 2**24
        return format if is_exact else cls("int32", zero=primitive.zero_point)

    @classmethod
    def _of_bytes(cls, primitive: Contraction | Depthwise, step_type: str, offset: int = 0) -> Self:
        shift = int(np.iinfo(step_type).min - primitive.source.type.limits[0])
        return cls(step_type, shift, primitive.zero_point + shift, offset)

    @property
    def depth(self) -> int:
        """How many inputs a step of four bytes holds."""
        return 4 // np.dtype(self.step_type).itemsize

    def stored(self, weights: Array, zero_point: int) -> Array:
        if offset := zero_point + self.weight_offset:
            weights = np.subtract(weights, offset, dtype=np.int16)
        return weights.astype("int8" if self.depth == 4 else self.step_type, copy=False)

    def half_width_type(self, primitive: Contraction, target: Target) -> str | None:
        """A type that holds the weights exactly in half the bytes, and is quick to widen."""
        if self.step_type == "int16":
            return "int8" if _fits_int8(primitive) else None
        if self.step_type != "float32" or not target.converts_float16:
            return None
        return "float16" if fits_float16(primitive.weights) else None

    def bias_for(self, primitive: Contraction | Depthwise) -> Array:
        """The bias minus zero * sum(weights), so that the inner loop can ignore the zero point."""
        bias, axis = primitive.bias, 2 if isinstance(primitive, Depthwise) else 0
        if self.zero:
            sums = channel_sums(primitive.weights, primitive.weight_zero_point, axis)
            bias = (bias - self.zero * sums).astype(np.int32)
        return bias.astype(np.float32 if self.step_type == "float32" else np.int32)


def accumulator_bounds(primitive: Contraction | Depthwise) -> Bounds:
    """The range of a primitive's accumulators. It is unbounded for floats."""
    weights = primitive.weights
    if weights.dtype.kind == "f":
        return UNBOUNDED
    largest_weight = int(largest_magnitude(weights, primitive.weight_zero_point))
    largest_input = primitive.source.largest_magnitude(primitive.zero_point)
    magnitude = largest_input * largest_weight * (weights.size // len(primitive.bias))
    return int(primitive.bias.min()) - magnitude, int(primitive.bias.max()) + magnitude


def _weight_range(primitive: Contraction | Depthwise) -> tuple[float, float]:
    return value_range(primitive.weights, primitive.weight_zero_point)


def _fits_int8(primitive: Contraction | Depthwise) -> bool:
    return within(_weight_range(primitive), (-128, 127))


def _source_type(primitive: Contraction | Depthwise) -> str:
    source, weights = name_of(primitive.source.type.dtype), name_of(primitive.weights.dtype)
    types = {"float32": ("float32",), "int32": (*_BYTES, "int16")}  # By the type of the bias.
    accepted = types.get(name_of(primitive.bias.dtype), ())
    if source not in accepted or weights not in accepted:
        raise NotLowerableError(f"the cpu backend cannot multiply {source} by {weights} weights")
    return source
