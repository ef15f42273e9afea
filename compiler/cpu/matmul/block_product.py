"""Products with 4-bit weights, which stay packed until they are in a register.

A work item is a few rows and a few vectors of output channels. With one row, the time goes into
reading the weights. So an item's vectors lie far apart: memory is faster with several streams.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from lucilite.compiler.cpu.epilogues.emitter import EpilogueEmitter, ResultVector
from lucilite.compiler.cpu.epilogues.epilogue import Epilogue
from lucilite.compiler.cpu.llvm import vectors
from lucilite.compiler.cpu.llvm.ir import INT32, Type, Value, Variable
from lucilite.compiler.cpu.llvm.prefetching import STREAMS
from lucilite.compiler.cpu.routine import (
    Pointer,
    Routine,
    RoutineArguments,
    RoutineCall,
    ceil_div,
    round_up,
    unravel,
)
from lucilite.compiler.cpu.target import Target
from lucilite.compiler.dynamic_sizes import follows_batch, size_class
from lucilite.kernels.constants.statistics import fits_float16
from lucilite.kernels.primitives import BlockProduct
from lucilite.kernels.record import record
from lucilite.models.element_type import Array

_PER_WORD = BlockProduct.BLOCK_MULTIPLE  # Weights in one 32-bit lane.
_RUN_WORDS = 4  # An int16 holds the sum of its half of this many words: 16 * 255 * 8 < 2**15.
_TILE_ROWS = 4

Lines = list[list[Value]]  # By row, then by vector.


@record
class BlockLayout:
    """For each vector of channels and each block: the weights, their sums, and their scales."""

    target: Target
    channels: int
    blocks: int
    block_words: int
    scale_type: str

    @property
    def sums_in_pairs(self) -> bool:
        """Whether bytes are multiplied into int16. With 4-bit weights that cannot saturate."""
        return "avx2" in self.target.features and not self.target.dot_product_type

    @property
    def step_type(self) -> str:
        return self.target.dot_product_type or ("uint8" if self.sums_in_pairs else "int16")

    @property
    def step_bits(self) -> int:
        return Type.of(self.step_type).bits

    @property
    def weight_factor(self) -> int:
        """A weight is left in the upper half of its byte, which saves a shift but scales it."""
        return 16 if self.target.dot_product_type else 1

    @property
    def sum_type(self) -> str:
        return "int16" if self.block_words * _PER_WORD * 8 <= 2**15 else "int32"

    @property
    def part_bytes(self) -> tuple[int, int, int]:
        sums, scales = (np.dtype(x).itemsize for x in (self.sum_type, self.scale_type))
        lanes = self.target.lanes
        return 4 * self.block_words * lanes, sums * lanes, scales * lanes

    @property
    def vectors(self) -> int:
        return ceil_div(self.channels, self.target.lanes)

    def pack(self, weights: Array, scales: Array) -> Array:
        """The last vector overlaps its neighbour."""
        lanes, last = self.target.lanes, max(self.channels - self.target.lanes, 0)
        result = np.empty((self.vectors, self.blocks, sum(self.part_bytes)), np.uint8)
        for start in range(0, self.vectors, 64):  # A few at a time, to need little memory.
            firsts = np.arange(start, min(start + 64, self.vectors)) * lanes
            channels = np.add.outer(firsts.clip(max=last), np.arange(lanes))
            some = weights.take(channels, 0, mode="clip").reshape(*channels.shape, self.blocks, -1)
            parts = (
                self._words(some),
                some.sum(-1, self.sum_type, keepdims=True),
                scales.take(channels, 0, mode="clip").astype(self.scale_type)[..., None],
            )
            by_lane = (np.ascontiguousarray(np.moveaxis(part, 1, -1)) for part in parts)
            as_bytes = [part.view(np.uint8).reshape(*part.shape[:2], -1) for part in by_lane]
            result[start : start + 64] = np.concatenate(as_bytes, -1)
        return result

    def _words(self, weights: Array) -> Array:
        """Each step's weights lie in the top four bits of their elements, after a shift."""
        nibbles = (weights.view(np.uint8) ^ 8 * self.sums_in_pairs) & 15
        steps = nibbles.reshape(*weights.shape[:-1], -1, self.step_bits // 4, 32 // self.step_bits)
        words = np.zeros(steps[..., 0, :].shape, f"u{self.step_bits // 8}")
        for step in range(steps.shape[-2]):
            words = words << 4 | steps[..., step, :]
        return words.view(np.uint32)[..., 0]


@record
class BlockProductRoutine(Routine):
    """Each block subtracts zero_point * sum(weights) while it is still an integer.

    In floats, that term would swamp the result for a row that has an outlier.
    """

    layout: BlockLayout
    rows: int
    tile_rows: int
    tile_vectors: int
    epilogue: Epilogue

    @property
    def depth(self) -> int:
        return self.layout.blocks * self.layout.block_words * _PER_WORD

    @property
    def staged_row_bytes(self) -> int:
        return round_up(self.depth, 64) * self.layout.step_bits // 8

    @property
    def grid(self) -> tuple[int, int]:
        return ceil_div(self.layout.vectors, self.tile_vectors), ceil_div(self.rows, self.tile_rows)

    def emit(self, arguments: RoutineArguments) -> None:
        f, layout, lanes = arguments.function, self.layout, self.target.lanes
        source, zero_points, weights, *outputs = arguments.pointers(3 + self.epilogue.pointer_count)
        stored, staged_row = min(lanes, layout.channels), Variable(f.index(-1))
        with f.loop(arguments.first, arguments.last) as item:
            group, tile = unravel(item, self.grid)
            row = (tile * self.tile_rows).at_most(self.rows - self.tile_rows)
            with f.when(row.compare("ne", staged_row.get())):
                self._stage(source + row * self.depth, arguments.scratch)
                staged_row.set(row)
            starts = (group + i * self.grid[0] for i in range(self.tile_vectors))
            numbers = [start.at_most(layout.vectors - 1) for start in starts]
            streams = [weights + n * (layout.blocks * sum(layout.part_bytes)) for n in numbers]
            totals = self._sum_blocks(arguments.scratch, zero_points + row * 4, streams)
            for index, number in enumerate(numbers):
                first = (number * lanes).at_most(layout.channels - stored)
                EpilogueEmitter(self.epilogue, self.target, outputs, row, first).store_all(
                    ResultVector(line[index], stored, (at, 0)) for at, line in enumerate(totals)
                )

    def _stage(self, rows: Value, scratch: Value) -> None:
        f, stored, bits = rows.function, Type("i8", self.target.vector_bytes), self.layout.step_bits
        with f.loop(0, self.tile_rows) as row, f.loop(0, self.depth, stored.lanes) as at:
            values = (rows + row * self.depth + at).load(stored)
            values = values.cast("sext", stored.holding(f"i{bits}"))
            values = values ^ 128 if self.layout.step_type == "uint8" else values
            (scratch + row * self.staged_row_bytes + at * (bits // 8)).store(values)

    def _sum_blocks(self, staged: Value, zero_points: Value, streams: Sequence[Value]) -> Lines:
        f, layout, lanes = staged.function, self.layout, self.target.lanes
        real, whole = Type("float", lanes), Type("i32", lanes)
        word_bytes, sum_bytes, _ = layout.part_bytes
        shift = 128 * (layout.step_type == "uint8")
        rows = range(self.tile_rows)
        offsets = [
            ((zero_points + 4 * n).load(INT32) + shift) * -layout.weight_factor for n in rows
        ]
        totals = [[Variable(f.constant(real, 0)) for _ in streams] for _ in rows]

        def widened(addresses: Sequence[Value], dtype: str, wide: Type) -> list[Value]:
            return [vectors.convert(x.load(Type.of(dtype, lanes)), True, wide) for x in addresses]

        with f.loop(0, layout.blocks) as block:
            words = [stream + block * sum(layout.part_bytes) for stream in streams]
            sums = self._block_sums(staged + block * (layout.block_words * layout.step_bits), words)
            weight_sums = widened([x + word_bytes for x in words], layout.sum_type, whole)
            scales = widened([x + (word_bytes + sum_bytes) for x in words], layout.scale_type, real)
            for offset, line, row_totals in zip(offsets, sums, totals, strict=True):
                for index, total in enumerate(row_totals):
                    exact = weight_sums[index].multiply_add(offset.splat(lanes), line[index])
                    total.set(exact.cast("sitofp", real).multiply_add(scales[index], total.get()))
        return [[total.get() / layout.weight_factor for total in line] for line in totals]

    def _block_sums(self, inputs: Value, words: Sequence[Value]) -> Lines:
        f, layout, whole = inputs.function, self.layout, Type("i32", self.target.lanes)
        run = next(n for n in range(_RUN_WORDS, 0, -1) if layout.block_words % n == 0)
        sums = [[Variable(f.constant(whole, 0)) for _ in words] for _ in range(self.tile_rows)]
        with f.loop(0, layout.block_words, run) as start:
            parts = [[f.constant(whole, 0) for _ in words] for _ in sums]
            for word in (start + offset for offset in range(run)):
                line = [(x + word * self.target.vector_bytes).load(whole) for x in words]
                for step in range(layout.step_bits // 4):
                    weights = [self._unpacked(each, step) for each in line]
                    for row, part in enumerate(parts):
                        at = word * layout.step_bits + (row * self.staged_row_bytes + 4 * step)
                        x = (inputs + at).load(INT32).splat(whole.lanes)
                        part[:] = (
                            self._added(*pair, x) for pair in zip(part, weights, strict=True)
                        )
            for line_sums, part in zip(sums, parts, strict=True):
                for total, value in zip(line_sums, part, strict=True):
                    total.set(self._with_part(total.get(), value))
        return [[total.get() for total in line_sums] for line_sums in sums]

    def _unpacked(self, words: Value, step: int) -> Value:
        if self.layout.sums_in_pairs:  # These weights are stored plus 8.
            return ((words >> 4 * (1 - step) & 0x0F0F0F0F).viewed_as("i8") - 8).viewed_as("i32")
        if self.layout.step_bits == 8:
            return words << 4 * step & 0xF0F0F0F0
        return ((words << 4 * step).viewed_as("i16") >> 12).viewed_as("i32")

    def _added(self, part: Value, weights: Value, x: Value) -> Value:
        if self.layout.sums_in_pairs:
            return vectors.add_byte_pairs(part, x, weights)
        return vectors.add_products(self.target, part, x, weights, self.layout.step_type)

    def _with_part(self, total: Value, part: Value) -> Value:
        if self.layout.sums_in_pairs:  # Multiplying by ones adds the two int16 of each lane.
            return vectors.add_products(self.target, total, part, part.like(0x10001), "int16")
        return total + part


def block_product_call(primitive: BlockProduct, target: Target) -> RoutineCall:
    (channels, depth), blocks = primitive.weights.shape, primitive.scales.shape[1]
    has_halves = target.converts_float16 and fits_float16(primitive.scales)
    scale_type = "float16" if has_halves else "float32"
    layout = BlockLayout(target, channels, blocks, depth // blocks // _PER_WORD, scale_type)
    epilogue = Epilogue.of(primitive.formula, primitive.target, [primitive.target.rank - 1])
    rows = follows_batch(primitive.source.size // depth)
    tile_rows = min(size_class(rows, _TILE_ROWS), _TILE_ROWS)
    tile_vectors = min(target.registers // 2 // tile_rows, STREAMS, layout.vectors)
    routine = BlockProductRoutine(target, layout, rows, tile_rows, tile_vectors, epilogue)
    pointers: list[Pointer] = [primitive.source, primitive.zero_points]
    pointers += [partial(layout.pack, primitive.weights, primitive.scales)]
    pointers += [primitive.target, *primitive.formula.operands]
    cycles = (rows + 2) * primitive.weights.size / target.vector_bytes
    scratch_bytes = tile_rows * routine.staged_row_bytes
    return RoutineCall(routine, pointers, math.prod(routine.grid), cycles, scratch_bytes)
