"""The few kinds of work that backends implement, described as data.

Every operand is dense and row-major. Each primitive checks its own geometry when it is made,
because generated code does not.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.formula import Formula
from lucilite.kernels.operand import Operand
from lucilite.kernels.window import Edge, WindowAxis
from lucilite.models.element_type import Array

View = Callable[[Array], Array]


def _check(holds: bool, primitive: object) -> None:
    if not holds:
        raise KernelError(
            f"it lowers to a {type(primitive).__name__} that does not fit its tensors"
        )


@dataclass(frozen=True)
class CopyAxis:
    """`size` steps through the source. The target has `before` and `after` steps more."""

    size: int
    source_stride: int
    target_stride: int
    before: int = 0
    after: int = 0

    @property
    def target_size(self) -> int:
        return self.before + self.size + self.after


@dataclass(frozen=True, eq=False)
class Copy:
    """Moves elements along strided axes, outermost first. Strides count elements."""

    source: Operand
    target: Operand
    axes: tuple[CopyAxis, ...]
    source_start: int = 0
    target_start: int = 0
    edge: Edge = "fill"
    fill: bytes = b""  # One element, for the borders.

    def __post_init__(self) -> None:
        if not self.source.type.is_fixed_width:
            raise NotLowerableError
        _check(self.source.type.dtype.itemsize == self.target.type.dtype.itemsize, self)
        reads = [(axis.size, axis.source_stride) for axis in self.axes]
        writes = [(axis.target_size, axis.target_stride) for axis in self.axes]
        _check(_stays_inside(self.source, self.source_start, reads), self)
        _check(_stays_inside(self.target, self.target_start, writes), self)
        for axis in self.axes:
            border = max(axis.before, axis.after)
            _check(min(axis.size, axis.before, axis.after) >= 0, self)
            if border and self.edge == "fill":
                _check(len(self.fill) == self.target.type.dtype.itemsize, self)
            elif border:
                _check(border <= axis.size - (self.edge == "reflect"), self)

    @classmethod
    def of_view(cls, source: Operand, view: View, target: Operand) -> Self:
        """Fill the target, in order, from a strided view of the source."""
        start, shape, strides = _trace_view(source, view)
        axes = tuple(map(CopyAxis, shape, strides, dense_strides(shape)))
        return cls(source, target, axes, source_start=start)

    @classmethod
    def into_view(cls, source: Operand, target: Operand, view: View) -> Self:
        """Fill a strided view of the target, in order, from the source."""
        start, shape, strides = _trace_view(target, view)
        axes = tuple(map(CopyAxis, shape, dense_strides(shape), strides))
        return cls(source, target, axes, target_start=start)

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (self.source,)

    @property
    def is_identity(self) -> bool:
        """Whether the target's bytes are simply the source's."""
        moved = int(np.prod([axis.size for axis in self.axes]))
        in_step = all(
            axis.source_stride == axis.target_stride for axis in self.axes if axis.size > 1
        )
        is_whole = moved == self.source.size == self.target.size
        return is_whole and in_step and self.source_start == self.target_start


@dataclass(frozen=True, eq=False)
class Elementwise:
    target: Operand
    formula: Formula

    def __post_init__(self) -> None:
        _check(_formula_fits(self.formula, self.target), self)

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.formula.operands


@dataclass(frozen=True, eq=False)
class Windowed:
    """Slides a window over a source of [batch, rows, columns, channels].

    Integer sources count less `zero_point`. Positions outside the source count for nothing, or
    mirror it, as `edge` says. The formula turns each float32 or int32 result into the target's.
    """

    source: Operand
    target: Operand
    formula: Formula
    rows: WindowAxis
    columns: WindowAxis
    channels: int
    zero_point: int = 0
    edge: Edge = "fill"

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (self.source, *self.formula.operands)

    @property
    def batch(self) -> int:
        return self.source.size // max(self.rows.inputs * self.columns.inputs * self.channels, 1)

    def _check_geometry(self, target_channels: int) -> None:
        rows, columns = self.rows, self.columns
        _check(self.source.size == self.batch * rows.inputs * columns.inputs * self.channels, self)
        _check(
            self.target.size == self.batch * rows.outputs * columns.outputs * target_channels, self
        )
        _check(self.target.shape[-1:] == (target_channels,), self)
        _check(_formula_fits(self.formula, self.target), self)
        for axis in (rows, columns):
            _check(min(axis.taps, axis.stride, axis.dilation) > 0 and axis.before >= 0, self)
            reach = axis.inputs - (self.edge == "reflect")
            _check(self.edge == "fill" or max(axis.before, axis.after) <= reach, self)


@dataclass(frozen=True, eq=False, kw_only=True)
class Contraction(Windowed):
    """bias + the sum over the window and all channels of source * weights."""

    weights: Array  # [target channels, row taps, column taps, channels]: float32 or int16.
    bias: Array

    def __post_init__(self) -> None:
        self._check_geometry(len(self.weights))
        _check(self.weights.shape[1:] == (self.rows.taps, self.columns.taps, self.channels), self)
        _check(self.bias.shape == self.weights.shape[:1], self)


@dataclass(frozen=True, eq=False, kw_only=True)
class Depthwise(Windowed):
    """bias + the sum over the window of source * weights, each channel by itself."""

    weights: Array  # [row taps, column taps, channels]: float32 or int16.
    bias: Array

    def __post_init__(self) -> None:
        self._check_geometry(self.channels)
        _check(self.weights.shape == (self.rows.taps, self.columns.taps, self.channels), self)
        _check(self.bias.shape == (self.channels,), self)


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool(Windowed):
    """The largest value in the window, NaN aside, or the sum; each channel by itself."""

    reduction: Literal["max", "sum"]

    def __post_init__(self) -> None:
        self._check_geometry(self.channels)


@dataclass(frozen=True, eq=False)
class Blend:
    """For each position along an axis, two source positions and their weights: both [n, 2]."""

    positions: Array
    weights: Array  # float32 or int32, as the source is.


@dataclass(frozen=True, eq=False)
class Interpolation:
    """Blends the columns, then the rows, of a source of [batch, rows, columns, channels]."""

    source: Operand
    target: Operand
    formula: Formula
    rows: Blend
    columns: Blend

    def __post_init__(self) -> None:
        batch, height, width, channels = self.source.shape
        shape = (batch, len(self.rows.positions), len(self.columns.positions), channels)
        _check(self.target.shape == shape and _formula_fits(self.formula, self.target), self)
        for blend, extent in ((self.rows, height), (self.columns, width)):
            _check(blend.positions.shape == blend.weights.shape == (len(blend.weights), 2), self)
            _check(bool(((blend.positions >= 0) & (blend.positions < extent)).all()), self)

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (self.source, *self.formula.operands)


Primitive = Copy | Elementwise | Contraction | Depthwise | Pool | Interpolation


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(int(np.prod(shape[axis + 1 :], dtype=np.int64)) for axis in range(len(shape)))


def _trace_view(operand: Operand, view: View) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
    """Where a view starts, its shape and its strides, in elements."""
    whole = np.empty(operand.shape, np.uint8)  # Never touched, so it takes no real memory.
    part = view(whole)
    if not isinstance(part, np.ndarray) or (part.size and not np.may_share_memory(whole, part)):
        raise NotLowerableError
    return part.ctypes.data - whole.ctypes.data, part.shape, part.strides


def _stays_inside(operand: Operand, start: int, axes: list[tuple[int, int]]) -> bool:
    if any(size == 0 for size, _ in axes):
        return True
    lowest = start + sum(min((size - 1) * stride, 0) for size, stride in axes)
    highest = start + sum(max((size - 1) * stride, 0) for size, stride in axes)
    return lowest >= 0 and highest < operand.size


def _formula_fits(formula: Formula, target: Operand) -> bool:
    def broadcasts(shape: tuple[int, ...]) -> bool:
        pairs = zip(reversed(shape), reversed(target.shape), strict=False)
        return len(shape) <= target.rank and all(size in (1, full) for size, full in pairs)

    gives_target_type = formula.steps[-1].dtype == target.type.dtype.name
    return gives_target_type and all(broadcasts(x.shape) for x in formula.broadcast_operands())
