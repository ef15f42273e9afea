"""MediaPipe's MaxPoolingWithArgmax2D, and MaxUnpooling2D, which puts the maxima back.

A maximum's place is its row-major index in its window. It is stored as a float, with 0.1 added.
"""

from typing import Any, get_args

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.bases.struct_options import padding_and_integers
from lucilite.kernels.bases.tracing import Trace, broadcast
from lucilite.kernels.deadline import timed
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.facts import Footprint
from lucilite.kernels.numerics.activation import Activation
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import OperatorView
from lucilite.kernels.operators.pooling import MaxPool, PoolOptions
from lucilite.kernels.primitives import Primitive
from lucilite.kernels.primitives.window import WindowAxis
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT32
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Operator, Shape

_ACTIVATIONS: dict[int, Activation] = dict(enumerate(get_args(Activation)))
_LOWEST = np.finfo(np.float32).min
_MAX_COMPILED_TAPS = 64
_XNNPACK_DIFFERENCE = (
    "Places are coded as in MediaPipe. LiteRT has the operator only in the XNNPACK delegate, "
    "which counts down the columns and stores the bits of an integer."
)


def pool_options(operator: Operator) -> PoolOptions:
    padding, (stride_w, stride_h, width, height, activation) = padding_and_integers(operator, 5)
    if min(stride_w, stride_h, width, height) < 1:
        raise KernelError(
            f"its window, {height}x{width}, and stride, {stride_h}x{stride_w}, must be positive"
        )
    if activation not in _ACTIVATIONS:
        raise KernelError(f"its activation is {activation}; accepted: 0 to {max(_ACTIVATIONS)}")
    return PoolOptions(padding, stride_h, stride_w, height, width, _ACTIVATIONS[activation])


@register("MaxPoolingWithArgmax2D")
class MaxPoolWithArgmax(MaxPool):
    """MAX_POOL_2D's result, and the place of each window's first maximum."""

    types = (FLOAT32,)
    max_version = 1
    keeps_range = False
    is_discontinuous = True
    differences = (_XNNPACK_DIFFERENCE,)
    options: Any  # Not a FlexBuffer map, so `configure` reads them.

    def output_types(self) -> list[ElementType]:
        return [FLOAT32, FLOAT32]

    def configure(self, x: Operand) -> Any:
        self.options = pool_options(self.operator)
        return [super().configure(x)] * 2

    def execute(self, x: Array) -> Any:
        return [super().execute(x), self._places(x)]

    def lower(self, x: Operand) -> list[Primitive]:
        if self.rows.taps * self.columns.taps > _MAX_COMPILED_TAPS:
            raise NotLowerableError(f"its window has more than {_MAX_COMPILED_TAPS} taps")
        trace = Trace()
        trace.store(self._places(trace.array(x)), self.outputs[1])
        return [*super().lower(x), *trace.primitives]

    def _places(self, x: Array) -> Any:
        options, rows, columns = self.options, self.rows, self.columns
        first_row = _taps_left_out(rows, options.filter_height)
        first_column = _taps_left_out(columns, options.filter_width)
        padded = _padded(_padded(x, 1, rows), 2, columns)
        largest: Any = _LOWEST
        places: Any = np.float32(0.1)
        for row, column in timed(np.ndindex(rows.taps, columns.taps)):
            tap = padded[:, rows.positions_of_tap(row), columns.positions_of_tap(column)]
            place = (first_row + row) * options.filter_width + first_column + column
            is_larger = tap > largest
            largest = np.where(is_larger, tap, largest)
            places = np.where(is_larger, np.float32(place) + np.float32(0.1), places)
        return places


def _taps_left_out(axis: WindowAxis, size: int) -> int:
    """How many of a window's first taps `axis` lacks, because they only ever see padding."""
    padding = max((axis.outputs - 1) * axis.stride + size - axis.inputs, 0)
    return padding // 2 - axis.before


def _padded(x: Array, axis: int, window: WindowAxis) -> Any:
    def padding(size: int) -> list[Any]:
        return [broadcast(_LOWEST, (*x.shape[:axis], size, *x.shape[axis + 1 :]))] if size else []

    return np.concatenate([*padding(window.before), x, *padding(window.after)], axis)


@register("MaxUnpooling2D")
class MaxUnpooling(Kernel):
    """Expands each value to a window of zeros, with the value at its given place.

    As in MediaPipe, the options' padding and activation have no effect.
    """

    types = (FLOAT32,)
    input_roles = (None, "index")
    never_rounds = True
    keeps_range = True
    is_discontinuous = True
    differences = (
        _XNNPACK_DIFFERENCE,
        "A place outside its window or outside the output is refused.",
    )

    @classmethod
    def index_bound(cls, op: OperatorView) -> Shape:
        options = pool_options(op.operator)
        return (options.filter_height * options.filter_width,)

    def configure(self, x: Operand, places: Operand) -> Shape:
        x.require_rank(4)
        places.require_type([FLOAT32], "places")
        places.require_shape(x.shape, "places")
        options = pool_options(self.operator)
        self.window = options.filter_height, options.filter_width
        self.strides = options.stride_h, options.stride_w
        self.taps = options.filter_height * options.filter_width
        batch, height, width, channels = x.shape
        return batch, height * options.filter_height, width * options.filter_width, channels

    def execute(self, x: Array, places: Array) -> Array:
        self._require_in_window(places)
        batch, row, column, channel = np.ix_(*map(range, x.shape))
        down, across = np.divmod(places.astype(np.int64), self.window[1])
        row, column = self._window_starts(row, 0) + down, self._window_starts(column, 1) + across
        result = np.zeros(self.output.shape, np.float32)
        if not np.all(
            (row >= 0) & (row < result.shape[1]) & (column >= 0) & (column < result.shape[2])
        ):
            raise KernelError("with a stride larger than the window, a place is outside the output")
        result[batch, row, column, channel] = x
        return result

    def lower(self, x: Operand, places: Operand) -> list[Primitive]:
        if self.strides != self.window:
            raise NotLowerableError("its stride differs from its window")
        trace = Trace()
        trace.require(self._is_in_window(trace.array(places)), self._require_in_window, places)
        (batch, height, width, channels), (rows, columns) = x.shape, self.window
        spread = batch * height, 1, width, 1, channels
        taps = np.arange(self.taps, dtype=np.int32).reshape(rows, 1, columns, 1)
        is_chosen = trace.array(places).reshape(spread).astype(np.int32) == taps
        trace.store(np.where(is_chosen, trace.array(x).reshape(spread), np.float32(0)), self.output)
        return trace.primitives

    def footprint(self, position: int, axis: int) -> Footprint | None:
        if axis not in (1, 2) or self.strides != self.window:
            return None
        return Footprint.of_blocks(axis, 1, self.window[axis - 1])

    def _window_starts(self, positions: Array, axis: int) -> Array:
        """As in a pool, windows that together span more than the output are centred on it."""
        stride, size = self.strides[axis], self.window[axis]
        excess = max((positions.size - 1) * (stride - size), 0)
        return positions.astype(np.int64) * stride - excess // 2

    def _is_in_window(self, places: Array) -> Any:
        return (places > np.float32(-1)) & (places < np.float32(self.taps))

    def _require_in_window(self, places: Array) -> None:
        if (outside := places[~self._is_in_window(places)]).size:
            raise KernelError(f"place {outside[0]:g} is outside a window of {self.taps} taps")
