"""Gather or scatter blocks at runtime positions. A work item is one contiguous run of bytes."""

import math

from lucilite.compiler.cpu.llvm.ir import INT64, Type, Value
from lucilite.compiler.cpu.routine import Routine, RoutineArguments, RoutineCall, unravel
from lucilite.compiler.cpu.target import Target
from lucilite.compiler.dynamic_sizes import follows_batch, with_dynamic_extents
from lucilite.kernels.primitives import Gather, Scatter, dense_strides
from lucilite.kernels.record import record
from lucilite.models.graph import Shape


@record
class BlocksRoutine(Routine):
    """The last axis of both shapes counts the bytes of an element."""

    within: Shape
    block: Shape
    axis: int
    depth: int
    rows: int
    start_type: str
    scatters: bool
    run_axis: int  # From this axis on, a block is contiguous in memory.
    move_bytes: int  # How much of a run one load and store move.

    @property
    def run_bytes(self) -> int:
        return math.prod(self.block[self.run_axis :])

    @property
    def grid(self) -> Shape:
        return *self.block[: self.axis], self.rows, *self.block[self.axis : self.run_axis]

    def emit(self, arguments: RoutineArguments) -> None:
        f, (whole, parts, starts) = arguments.function, arguments.pointers(3)
        strides = dense_strides(self.within)
        with f.loop(arguments.first, arguments.last) as item:
            position = unravel(item, self.grid)
            row = position.pop(self.axis)
            inside = whole + sum(at * stride for at, stride in zip(position, strides, strict=False))
            for axis in range(self.axis, self.axis + self.depth):
                inside += self._start(starts, row, axis) * strides[axis]
            outside = parts + item * self.run_bytes
            self._move(*((outside, inside) if self.scatters else (inside, outside)))

    def _start(self, starts: Value, row: Value, axis: int) -> Value:
        stored = Type.of(self.start_type)
        address = starts + (row * self.depth + (axis - self.axis)) * (stored.bits // 8)
        start = address.load(stored).cast("sext", INT64)
        last = row.function.index(self.within[axis] - self.block[axis]).cast("zext", INT64)
        return start.at_least(0).at_most(last).as_index()

    def _move(self, source: Value, target: Value) -> None:
        with source.function.tiles(self.run_bytes, self.move_bytes) as at:
            (target + at).store((source + at).load(Type("i8", self.move_bytes)))


def gather_scatter_call(primitive: Gather | Scatter, target: Target) -> RoutineCall:
    blocks, scatters = primitive.blocks, isinstance(primitive, Scatter)
    width = primitive.source.type.dtype.itemsize
    within, block = ((*with_dynamic_extents(x), width) for x in (blocks.within, blocks.block))
    run_axis = max([blocks.axis, *(axis for axis, size in enumerate(block) if size < within[axis])])
    move_bytes = min(1 << math.prod(block[run_axis:]).bit_length() - 1, 4 * target.vector_bytes)
    places = blocks.axis, blocks.depth, follows_batch(blocks.rows), blocks.starts.type.dtype.name
    routine = BlocksRoutine(target, within, block, *places, scatters, run_axis, move_bytes)
    ends = [primitive.source, primitive.target]
    pointers = [*(ends[::-1] if scatters else ends), blocks.starts]
    items = math.prod(routine.grid)
    return RoutineCall(routine, pointers, items, items * (2 + routine.run_bytes / 32))
