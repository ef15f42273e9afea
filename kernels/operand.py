"""A tensor as a kernel sees it while it is being configured."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from lucilite.kernels.errors import KernelError, ValueNotKnownError
from lucilite.kernels.record import unique_record
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import BlockQuantization, Quantization, Shape


@dataclass(eq=False)
class Operand:
    """An output has the file's `shape` until `configure` returns, and the inferred one after."""

    name: str
    type: ElementType
    shape: Shape
    quantization: Quantization | None = None
    value: Array | None = None  # Set for constants, and for what can be computed from them.
    is_variable: bool = False
    blocks: "BlockParameters | None" = None  # If set, `quantization` is None.
    is_sparse: bool = False  # Whether it is sparse in the file. `value` is always dense.
    view: "StridedView | None" = None  # Set by the compiler, if its elements lie within another's.
    is_list: bool = False  # Whether it is a variant that holds a tensor list. See `kernels/lists/`.

    @classmethod
    def constant(cls, values: Array) -> Self:
        return cls("constant", ElementType.of(values.dtype), values.shape, value=values)

    @classmethod
    def temporary(cls, dtype: DTypeLike, shape: Shape) -> Self:
        """An intermediate result between the primitives of one operator."""
        return cls("temporary", ElementType.of(np.dtype(dtype)), shape)

    def with_shape(self, shape: Shape, value: Array | None) -> "Operand":
        """A copy. Planning makes many, and this is five times as fast as `dataclasses.replace`."""
        flags = self.is_variable, self.blocks, self.is_sparse, None, self.is_list
        return Operand(self.name, self.type, shape, self.quantization, value, *flags)

    def __str__(self) -> str:
        return f"{self.name!r} {self.type}{' list' if self.is_list else list(self.shape)}"

    @property
    def file_type(self) -> ElementType:
        """It differs from `type` only for a list, which has the type of its items."""
        return ElementType.VARIANT if self.is_list else self.type

    @property
    def base(self) -> "Operand":
        """The operand whose memory holds its elements."""
        return self.view.base if self.view else self

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.type.dtype.itemsize

    @property
    def scale(self) -> float:
        """The tensor's one scale, widened to float64."""
        if self.quantization is None or self.quantization.is_per_channel:
            got = self.quantization or "none"
            raise self._error(f"{self} needs one scale and zero point; it has {got}")
        scale = float(self.quantization.scales[0])
        if not 0 < scale < math.inf:
            raise self._error(f"{self} has scale {scale}; a scale must be positive and finite")
        return scale

    @property
    def zero_point(self) -> int:
        """The tensor's one zero point, or 0 if it is not quantized."""
        if self.quantization is None or self.type.dtype.kind not in "iu":
            return 0
        zero_point, (low, high) = int(self.quantization.zero_points[0]), self.type.limits
        if not low <= zero_point <= high:
            raise self._error(f"{self} has zero point {zero_point}, outside {low} to {high}")
        return zero_point

    def largest_magnitude(self, zero_point: int) -> int:
        """The largest magnitude of a value of this integer type minus the zero point."""
        low, high = self.type.limits
        return int(max(zero_point - low, high - zero_point))

    def require_value(self) -> Array:
        """The value. If it is not known yet, the operator is configured again once it is."""
        if self.value is None:
            raise ValueNotKnownError
        return self.value

    def require_integer(self, accepted: Collection[ElementType], role: str) -> int:
        """The value of a tensor that has one element. Like `require_value`, it may defer."""
        self.require_type(accepted, role)
        if self.size != 1:
            raise self._error(f"{role} {self} must hold exactly one value")
        return int(self.require_value().item())

    def require_type(self, accepted: Collection[ElementType], role: str = "input") -> None:
        if self.file_type not in accepted:
            names = ", ".join(map(str, accepted))
            raise self._error(f"{role} {self.name!r} is {self.file_type}; accepted: {names}")

    def require_rank(self, *accepted: int, role: str = "input") -> None:
        if self.rank not in accepted:
            ranks = " or ".join(map(str, accepted))
            raise self._error(f"{role} {self} has rank {self.rank}; it must have rank {ranks}")

    def require_shape(self, shape: Shape, role: str = "input") -> None:
        if self.shape != shape:
            raise self._error(f"{role} {self} must have shape {list(shape)}")

    def require_quantization_of(self, other: "Operand", role: str = "input") -> None:
        if self.type.dtype.kind in "iu" and self.quantization != other.quantization:
            raise self._error(
                f"{role} {self.name!r} has {self.quantization or 'no quantization'}, but "
                f"{other.name!r} has {other.quantization or 'none'}; they must be equal"
            )

    def _error(self, message: str) -> KernelError:
        return KernelError(message, tensor=self.name)


@unique_record
class StridedView:
    """Where an operand's elements lie within a dense one. Strides and `start` count elements."""

    base: Operand
    start: int
    axes: tuple[tuple[int, int], ...]  # Sizes and strides that list them in row-major order.


@unique_record
class BlockParameters:
    """Blockwise quantization as the file gives it. `blockwise.RunScales` checks and applies it."""

    layout: BlockQuantization
    scales: Operand
    zero_points: Operand | None


def resolve_axis(axis: int, rank: int) -> int:
    """Check an axis, and convert a negative one to its position from the front."""
    if not -rank <= axis < rank:
        raise KernelError(f"axis {axis} is out of range for rank {rank}")
    return int(axis) % rank
