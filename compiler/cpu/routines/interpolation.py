"""Bilinear resizing. A work item is one output row.

Each source row is resized horizontally once, into scratch memory. An output row blends two of them.
"""

from functools import partial

import numpy as np

from lucilite.compiler.cpu.epilogues.emitter import EpilogueEmitter
from lucilite.compiler.cpu.epilogues.epilogue import Epilogue
from lucilite.compiler.cpu.epilogues.operations import is_signed
from lucilite.compiler.cpu.llvm import vectors
from lucilite.compiler.cpu.llvm.ir import INT32, Type, Value, Variable
from lucilite.compiler.cpu.routine import (
    Pointer,
    Routine,
    RoutineArguments,
    RoutineCall,
    round_up,
    unravel,
)
from lucilite.compiler.cpu.routines.elementwise import lanes_for
from lucilite.compiler.cpu.target import Target
from lucilite.compiler.dynamic_sizes import follows_shape, with_dynamic_extents
from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.memory import READ_SLACK
from lucilite.kernels.primitives import Blend, Interpolation
from lucilite.kernels.record import record
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_ENTRY_BYTES = 16  # A packed blend has two positions and two weights for each output.


@record
class InterpolationRoutine(Routine):
    source_shape: Shape
    height: int
    width: int
    source_type: str
    accumulator_type: str
    epilogue: Epilogue
    runs: int  # The contiguous parts of an output row: one or, in a view, one for each pixel.
    lanes: int
    used_lanes: int  # Fewer than the lanes, if a row is that short.

    @property
    def row_length(self) -> int:
        return self.width * self.source_shape[3]

    @property
    def row_bytes(self) -> int:
        return round_up(4 * self.row_length + READ_SLACK, 64)

    def emit(self, arguments: RoutineArguments) -> None:
        f = arguments.function
        source, rows, columns, *outputs = arguments.pointers(3 + self.epilogue.pointer_count)
        held = [Variable(f.index(-1)), Variable(f.index(-1))]  # The source row in each slot.
        with f.loop(arguments.first, arguments.last) as item:
            image, y = unravel(item, (self.source_shape[0], self.height))
            positions, weights = self._entry(rows, y, self.lanes)
            # The two rows are the same or neighbours, so one slot for each parity holds both.
            needed = [image * self.source_shape[1] + position for position in positions]
            with f.loop(0, 2) as side:
                row = side.compare("eq", 0).choose(needed[0], needed[1])
                is_odd = (row & 1) > 0
                with f.when(is_odd.choose(held[1].get(), held[0].get()).compare("ne", row)):
                    self._resize_row(source, row, columns, self._slot(arguments, row))
                held[0].set(is_odd.choose(held[0].get(), row))
                held[1].set(is_odd.choose(row, held[1].get()))
            slots = [self._slot(arguments, row) for row in needed]
            length = self.row_length // self.runs
            with f.loop(0, self.runs) as run, f.tiles(length, self.used_lanes) as at:
                offset = (run * length + at) * 4
                upper, lower = ((slot + offset).load(weights[0].type) for slot in slots)
                blended = lower.multiply_add(weights[1], upper * weights[0])
                emitter = EpilogueEmitter(self.epilogue, self.target, outputs, item, run, at)
                emitter.store(blended, self.used_lanes, 0, 0, 0)

    def _slot(self, arguments: RoutineArguments, row: Value) -> Value:
        return arguments.scratch + (row & 1) * self.row_bytes

    def _entry(self, blend: Value, index: Value, lanes: int) -> tuple[list[Value], list[Value]]:
        entry = blend + index * _ENTRY_BYTES
        positions = [(entry + at).load(INT32).as_index() for at in (0, 4)]
        return positions, [
            (entry + at).load(Type.of(self.accumulator_type)).splat(lanes) for at in (8, 12)
        ]

    def _resize_row(self, source: Value, row: Value, columns: Value, slot: Value) -> None:
        """Go from left to right, because a pixel's last vector may write into the next pixel."""
        f, (_, _, width, channels) = source.function, self.source_shape
        lanes = self.target.lanes if channels > 4 else 4
        stored = Type.of(self.source_type, lanes)
        with f.loop(0, self.width) as x:
            positions, weights = self._entry(columns, x, lanes)
            with f.loop(0, channels, lanes) as channel:
                elements = [(row * width + at) * channels + channel for at in positions]
                loaded = [(source + at * (stored.bits // 8)).load(stored) for at in elements]
                signed = is_signed(self.source_type)
                left, right = (vectors.convert(each, signed, weights[0].type) for each in loaded)
                blended = right.multiply_add(weights[1], left * weights[0])
                (slot + (x * channels + channel) * 4).store(blended)


def interpolation_call(primitive: Interpolation, target: Target) -> RoutineCall:
    source, rows, columns = primitive.source, primitive.rows, primitive.columns
    types = source.type.dtype.name, rows.weights.dtype.name
    is_supported = types in (("float32", "float32"), ("int8", "int32"), ("uint8", "int32"))
    if not is_supported or (np.abs(np.diff(rows.positions)) > 1).any():
        raise NotLowerableError(f"the cpu backend cannot interpolate these rows of {source.type}")
    batch, height, width, channels = primitive.target.shape
    by_pixel = any(x.view for x in (primitive.target, *primitive.formula.operands))
    if source.view or (by_pixel and channels < target.lanes):
        raise NotLowerableError("the view's pixels are too scattered")
    epilogue = Epilogue.of(primitive.formula, primitive.target, [2, 3 if by_pixel else 2])
    shape = *with_dynamic_extents(source.shape[:3]), channels
    sizes, epilogue = (follows_shape(height), follows_shape(width)), epilogue.with_dynamic_strides()
    runs = follows_shape(width) if by_pixel else 1
    lanes = lanes_for(channels if by_pixel else follows_shape(width * channels), target)
    routine = InterpolationRoutine(target, shape, *sizes, *types, epilogue, runs, *lanes)
    pointers: list[Pointer] = [source, partial(_pack, rows), partial(_pack, columns)]
    pointers += [primitive.target, *primitive.formula.operands]
    cycles = primitive.target.size / target.lanes * (2 + epilogue.cycles)
    return RoutineCall(routine, pointers, batch * height, cycles, 2 * routine.row_bytes)


def _pack(blend: Blend) -> Array:
    return np.concatenate([blend.positions.astype(np.int32), blend.weights.view(np.int32)], 1)
