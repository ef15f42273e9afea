"""The addresses of a batch of matrices that is a strided view."""

from collections.abc import Sequence
from typing import Self

from lucilite.compiler.cpu.llvm.ir import Function, Index, Type, Value, Variable, is_static
from lucilite.compiler.cpu.llvm.prefetching import STREAMS
from lucilite.compiler.cpu.routine import ceil_div, unravel
from lucilite.compiler.cpu.routines.reduction import across_lanes
from lucilite.compiler.cpu.target import Target
from lucilite.compiler.dynamic_sizes import follows_batch, follows_shape
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives.views import Axis, axes_along, only_stride
from lucilite.kernels.record import record

Axes = tuple[Axis, ...]


@record
class StridedMatrices:
    """Each of the three indices may span several axes of the view. Strides are in bytes."""

    batch: Axes
    rows: Axes
    columns: Axes

    @classmethod
    def of(cls, operand: Operand) -> Self:
        width = operand.type.dtype.itemsize

        def in_bytes(stride: int) -> int:
            return follows_shape(stride * width) if abs(stride) > 1 else stride * width

        indices = axes_along(operand, operand.shape)
        return cls(*(tuple((follows_batch(n), in_bytes(x)) for n, x in axes) for axes in indices))

    @property
    def strides(self) -> tuple[int, int]:
        """Between rows, and between columns. It raises NotLowerableError if either is irregular."""
        return only_stride(self.rows), only_stride(self.columns)

    @property
    def has_contiguous_axis(self) -> bool:
        return any(map(_is_one_float, self.strides))

    def matrix_offset(self, matrix: Value) -> Index:
        return _offset(matrix, self.batch)

    def row_offset(self, row: Value) -> Index:
        return _offset(row, self.rows)


class LargestMagnitude:
    """Emits a scan of a float32 matrix, which gives NaN if the matrix holds one.

    The result is kept for the next work items, as long as they use the same matrix.
    """

    def __init__(
        self, f: Function, layout: StridedMatrices, target: Target, rows: int, columns: int
    ) -> None:
        axes = zip((rows, columns), layout.strides, strict=True)
        self._lines, (self._length, _) = sorted(axes, key=lambda axis: _is_one_float(axis[1]))
        self._lanes = target.lanes
        self._scanned, self._result = Variable(f.index(0)), Variable(f.constant(Type("float"), 0))

    def of(self, matrix: Value) -> Value:
        f, address = matrix.function, matrix.cast("ptrtoint", matrix.function.index_type)
        with f.when(address.compare("ne", self._scanned.get())):
            self._scanned.set(address)
            self._result.set(self._scan(matrix))
        return self._result.get()

    def _scan(self, matrix: Value) -> Value:
        """Without their sign, the bits of floats sort like integers, and NaN comes last."""
        f, (count, stride), length = matrix.function, self._lines, self._length
        lanes = min(4 * self._lanes, 1 << length.bit_length() - 1) if is_static(length) else 1
        largest = Variable(f.constant(Type("i32", lanes), 0))
        share = ceil_div(count, STREAMS)
        with f.loop(0, share) as first, f.tiles(length, lanes) as at:
            for stream in range(STREAMS):
                line = (first + stream * share).at_most(count - 1)
                bits = (matrix + line * stride + at * 4).load(Type("i32", lanes))
                largest.set(largest.get().intrinsic("smax", bits & 0x7FFFFFFF))
        result = across_lanes(lambda a, b: a.intrinsic("smax", b), largest.get())
        return result.cast("bitcast", Type("float"))


def _is_one_float(stride: int) -> bool:
    return is_static(stride) and stride == 4


def _offset(index: Value, axes: Sequence[Axis]) -> Index:
    position = unravel(index, [size for size, _ in axes])
    return sum(at * stride for at, (_, stride) in zip(position, axes, strict=True) if stride)
