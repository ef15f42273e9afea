"""The microkernel of a contraction: accumulators for a few pixels and a block of output channels.

The reduction advances in steps of four input bytes: a float, two int16 or four bytes. Each step is
broadcast and multiplied by vectors of weights, which are packed in the order that they are read.

If there are too few channels to fill a vector, the reduction is split across lanes (split-K): each
channel gets `k_split` lanes, one iteration takes that many steps, and the lanes are added up last.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from lucilite.compiler.cpu.epilogues.emitter import ResultVector
from lucilite.compiler.cpu.llvm import vectors
from lucilite.compiler.cpu.llvm.ir import Function, Type, Value, Variable
from lucilite.compiler.cpu.routine import ceil_div
from lucilite.compiler.cpu.target import Target
from lucilite.compiler.dynamic_sizes import TYPICAL_SIZE, DynamicSize, size_class
from lucilite.kernels.record import record
from lucilite.models.element_type import Array

STEP_BYTES = 4
CACHED_WEIGHT_BYTES = 2**18  # Weights up to this size stay in the L2 cache.
STREAMED_BYTES_PER_CYCLE = 8  # Larger weights come from memory at about this rate.
# Two FMA units with a latency of four cycles need eight independent accumulators to stay busy.
_MIN_ACCUMULATORS = 8
_UNROLLED_PRODUCTS = 32  # Unrolling a loop any further only costs compile time.
_LONGEST_SIDE = 12
_LARGE_WEIGHT_BYTES = 2**20  # From here on, saving memory matters more than the last few percent.
_LARGE_DENSE_BYTES = 2**17

Accumulators = list[list[Variable]]  # By pixel, then by vector.


class Workload(NamedTuple):
    """The output to cover with tiles. Each result sums `runs` contiguous runs of `steps` steps."""

    pixels: int
    channels: int
    step_type: str
    runs: int
    steps: int
    epilogue_cycles: float = 0  # For each vector of results.
    is_dense_layer: bool = False  # A model may well run it on one row, and also on many.

    @property
    def has_large_weights(self) -> bool:
        size = self.channels * self.runs * self.steps * STEP_BYTES
        return size >= (_LARGE_DENSE_BYTES if self.is_dense_layer else _LARGE_WEIGHT_BYTES)


@record
class RegisterTile:
    """A block or vector that would extend past the last channel overlaps the previous one."""

    target: Target
    pixels: int
    vectors: int
    channels: int
    step_type: str
    k_split: int = 1
    stored_type: str | None = None  # If set, weights are stored at half width and widened on load.

    @property
    def vector_channels(self) -> int:
        return self.target.lanes // self.k_split

    @property
    def block_channels(self) -> int:
        return min(self.vectors * self.vector_channels, self.channels)

    @property
    def blocks(self) -> int:
        return ceil_div(self.channels, self.block_channels)

    @property
    def offsets(self) -> list[int]:
        """The channel at which each vector starts, within its block."""
        size = self.vector_channels
        last = max(self.block_channels - size, 0) if self.k_split == 1 else self.channels
        return [min(i * size, last) for i in range(self.vectors)]

    @property
    def accumulator_type(self) -> Type:
        return Type("float" if self.step_type == "float32" else "i32", self.target.lanes)

    @property
    def iteration_bytes(self) -> int:
        """The size of the packed weights that one iteration reads."""
        return self.vectors * self.target.vector_bytes // (2 if self.stored_type else 1)

    @property
    def layout(self) -> "RegisterTile":
        """Tiles that differ only in their pixels read the same packed weights."""
        return replace(self, pixels=1)

    def iterations(self, steps: int) -> int:
        return ceil_div(steps, self.k_split)

    def cycles(self, work: Workload) -> float:
        """Estimate the time, assuming two multiplies and two loads per cycle."""
        products, loads = self.pixels * self.vectors, self.pixels + self.vectors
        # Weights stream from further away than inputs do, so their loads count for more.
        per_iteration = max(products, 1.25 * loads) / 2 + loads / 16 + self.vectors / 8
        results = ceil_div(self.vectors, self.k_split)
        lane_sums = self.vectors + self.k_split.bit_length() if self.k_split > 1 else 0
        busy = work.runs * self.iterations(work.steps) * per_iteration
        busy += self.pixels * (results * work.epilogue_cycles + lane_sums)
        count = ceil_div(work.pixels, self.pixels) * self.blocks
        return count * (busy * self.target.vector_cost + work.runs + 4)

    def first_channel(self, block: Value) -> Value:
        return (block * self.block_channels).at_most(self.channels - self.block_channels)

    def pack(self, weights: Array, as_runs: Callable[[Array], Array]) -> Array:
        """Reorder the weights to [blocks, iterations, lanes], one block of channels at a time.

        `as_runs` converts some channels' weights to 4-byte steps of [channels, runs, steps].
        """
        blocks = (self._packed_block(as_runs(weights[each])) for each in self._lane_channels())
        first = next(blocks)
        packed = np.empty((self.blocks, *first.shape), first.dtype)
        for target, block in zip(packed, chain([first], blocks), strict=True):
            target[...] = block
        return packed

    def _packed_block(self, runs: Array) -> Array:
        if missing := -runs.shape[2] % self.k_split:
            runs = np.pad(runs, [(0, 0), (0, 0), (0, missing)])
        block = runs.reshape(len(runs), -1, self.k_split).swapaxes(0, 1)
        if self.stored_type:
            return np.ascontiguousarray(block).view(self.step_type).astype(self.stored_type)
        return block

    def pack_bias(self, bias: Array) -> Array:
        """Lay the bias out like the accumulators. Only a channel's first lane gets it."""
        channels = self._lane_channels()
        packed = np.zeros((*channels.shape, self.k_split), bias.dtype)
        packed[..., 0] = bias[channels]
        return packed

    def _lane_channels(self) -> Array:
        starts = np.arange(self.blocks) * self.block_channels
        starts = np.minimum(starts, self.channels - self.block_channels)
        lanes = np.add.outer(self.offsets, np.arange(self.vector_channels)).reshape(-1)
        return np.asarray(np.minimum(np.add.outer(starts, lanes), self.channels - 1))

    def zeroed(self, f: Function) -> Accumulators:
        zero = f.constant(self.accumulator_type, 0)
        return [[Variable(zero) for _ in range(self.vectors)] for _ in range(self.pixels)]

    def add_bias(self, accs: Accumulators, bias: Value, block: Value) -> None:
        size = self.target.vector_bytes
        first = bias + block * (self.vectors * size)
        values = [(first + i * size).load(self.accumulator_type) for i in range(self.vectors)]
        for row in accs:
            for acc, value in zip(row, values, strict=True):
                acc.set(acc.get() + value)

    def accumulate(
        self,
        accs: Accumulators,
        inputs: Value,
        pixel_bytes: int,
        weights: Value,
        steps: int,
        prefetch: Callable[[int], None] | None = None,
    ) -> None:
        """Add the products of a run of steps, for pixels that are `pixel_bytes` apart.

        `prefetch` is called in each pass of the loop, with the bytes of weights that it reads.
        """
        f, whole, size = inputs.function, steps // self.k_split, self.pixels * self.vectors
        chains = [accs, *(self.zeroed(f) for _ in range(self._chains(steps) - 1))]
        most = 1 if self.target.hoists_loads else min(max(_UNROLLED_PRODUCTS // size, 1), 8)
        unrolled = max(next(n for n in range(most, 0, -1) if whole % n == 0), len(chains))

        def run(first: Value, counts: Sequence[int]) -> None:
            read = inputs + first * (self.k_split * STEP_BYTES)
            packed = weights + first * self.iteration_bytes
            for i, count in enumerate(counts):
                x, w = read + i * self.k_split * STEP_BYTES, packed + i * self.iteration_bytes
                self.iterate(chains[i % len(chains)], x, pixel_bytes, w, count)

        looped = whole - whole % unrolled
        if looped:
            with f.loop(0, looped, unrolled) as first:
                if prefetch:
                    prefetch(unrolled * self.iteration_bytes)
                run(first, [self.k_split] * unrolled)
        left = range(steps - looped * self.k_split, 0, -self.k_split)
        run(f.index(looped), [min(count, self.k_split) for count in left])
        for other in chains[1:]:
            for acc, part in zip(_flat(accs), _flat(other), strict=True):
                acc.set(acc.get() + part.get())

    def splits_float_sums(self, steps: int) -> bool:
        return self.accumulator_type.is_float and self.k_split * self._chains(steps) > 1

    def accumulate_in_order(
        self, accs: Accumulators, inputs: Value, pixel_bytes: int, weights: Value, steps: int
    ) -> None:
        """Like `accumulate`, but one step at a time. Only each channel's first lane is valid."""
        weight_bytes = np.dtype(self.stored_type or self.step_type).itemsize
        with inputs.function.loop(0, steps) as step:
            packed = weights + step // self.k_split * self.iteration_bytes
            packed += step % self.k_split * weight_bytes
            x = inputs + step * STEP_BYTES
            replace(self, k_split=1).iterate(accs, x, pixel_bytes, packed, 1)

    @contextmanager
    def recomputing_on_overflow(self, accs: Accumulators) -> Iterator[Accumulators]:
        """Partial sums can overflow with opposite signs and give NaN, unlike a sum in order.

        The `with` block runs only if some accumulator is huge or NaN. It must add the same terms
        in order, into the accumulators that this yields. They replace only the affected values.
        """
        values = [acc.get() for acc in _flat(accs)]
        f, lanes = values[0].function, range(self.target.lanes)
        with f.when(~vectors.all_lanes(vectors.sum_of_squares(values) < math.inf)):
            ordered = self.zeroed(f)
            yield ordered
            is_first = f.vector("i1", [lane % self.k_split == 0 for lane in lanes])
            for acc, value, redone in zip(_flat(accs), values, _flat(ordered), strict=True):
                is_safe = value * value < math.inf
                for power in range(self.k_split.bit_length() - 1):  # Over the lanes of a channel.
                    is_safe &= is_safe.shuffle([lane ^ 1 << power for lane in lanes])
                acc.set(is_safe.choose(value, is_first.choose(redone.get(), 0)))

    def results(self, row: Sequence[Value]) -> list[ResultVector]:
        """Add up the lanes of each channel in one pixel's accumulators."""
        lanes, offsets = self.target.lanes, self.offsets[:: self.k_split]
        for _ in range(self.k_split.bit_length() - 1):
            pairs = zip(row[::2], [*row[1::2], row[-1]], strict=False)
            row = [vectors.add_neighbours(*pair) for pair in pairs]
        return [
            ResultVector(values, min(lanes, self.block_channels - channel), (0, channel))
            for values, channel in zip(row, offsets, strict=True)
        ]

    def _chains(self, steps: int) -> int:
        """How many accumulators each result gets. A small tile needs several to hide latency."""
        wanted = _MIN_ACCUMULATORS // (self.pixels * self.vectors)
        return max(min(wanted, steps // self.k_split // 4), 1)

    def iterate(
        self, accs: Accumulators, inputs: Value, pixel_bytes: int, weights: Value, steps: int
    ) -> None:
        """Keep the inputs or the weights in registers, whichever are fewer; stream the others."""
        xs: dict[int, Value] = {}
        columns: dict[int, Value] = {}
        pairs = [(pixel, vector) for pixel in range(self.pixels) for vector in range(self.vectors)]
        for pixel, vector in sorted(pairs, key=lambda pair: pair[self.vectors > self.pixels]):
            if pixel not in xs:
                xs[pixel] = self._broadcast(inputs + pixel * pixel_bytes, steps)
            if vector not in columns:
                offset = vector * self.iteration_bytes // self.vectors
                columns[vector] = self._column(weights + offset)
            acc, factors = accs[pixel][vector], (xs[pixel], columns[vector])
            acc.set(vectors.add_products(self.target, acc.get(), *factors, self.step_type))

    def _column(self, weights: Value) -> Value:
        if self.stored_type is None:
            return weights.load(self.accumulator_type)
        count = self.target.vector_bytes // np.dtype(self.step_type).itemsize
        stored = weights.load(Type.of(self.stored_type, count))
        widened = vectors.convert(stored, True, Type.of(self.step_type, count))
        return widened.viewed_as(self.accumulator_type.element)

    def _broadcast(self, inputs: Value, steps: int) -> Value:
        element, lanes = self.accumulator_type.element, self.target.lanes
        if self.k_split == 1:
            return inputs.load(Type(element)).splat(lanes)
        pairs = inputs.load(Type("i64", self.k_split // 2))
        x = pairs.shuffle([*range(self.k_split // 2)] * self.vector_channels).viewed_as(element)
        if steps == self.k_split or not x.type.is_float:
            return x
        # Inputs past the end of the run have zero weights, but 0 * NaN is NaN, so mask them.
        kept = [lane if lane % self.k_split < steps else lanes + lane for lane in range(lanes)]
        return x.shuffle(kept, x.like(0))


def best_tile(target: Target, work: Workload, may_split_k: bool = True) -> RegisterTile:
    """The tile with the lowest estimate of cycles for this workload.

    Where the weights are large or the pixels are dynamic, the layout of the weights must not depend
    on the pixels. Only the tile's height does then.
    """
    is_dynamic = isinstance(work.pixels, DynamicSize)
    if not (is_dynamic or work.has_large_weights):
        return _fastest_tile(target, work, may_split_k)
    general = _fastest_tile(target, work._replace(pixels=TYPICAL_SIZE), may_split_k)
    if is_dynamic:
        return replace(general, pixels=min(general.pixels, size_class(work.pixels, general.pixels)))
    tiles = _fitting_tiles(general.target, general.k_split, work)
    return min((x for x in tiles if x.vectors == general.vectors), key=lambda x: x.cycles(work))


def cycles_per_pixel(target: Target, work: Workload, may_split_k: bool) -> float:
    """An estimate for a typical number of pixels."""
    typical = work._replace(pixels=TYPICAL_SIZE)
    return _fastest_tile(target, typical, may_split_k).cycles(typical) / TYPICAL_SIZE


@lru_cache(1024)
def _fastest_tile(target: Target, work: Workload, may_split_k: bool) -> RegisterTile:
    forms = [(target, 1)]
    is_narrow = work.channels % target.lanes or work.channels == target.lanes
    if is_narrow and work.channels < 4 * target.lanes:
        forms = [(each, 1) for each in target.width_variants]
        forms += [(target, 2**n) for n in range(1, target.lanes.bit_length()) if may_split_k]
    tiles = (tile for form in forms for tile in _fitting_tiles(*form, work))
    return min(tiles, key=lambda tile: tile.cycles(work))


def _fitting_tiles(target: Target, k_split: int, work: Workload) -> Iterator[RegisterTile]:
    """For each number of vectors, the tallest tiles that cover the pixels evenly."""
    spare = target.registers - 2  # Two are needed for the streamed operand and for a product.
    widest = min(ceil_div(work.channels * k_split, target.lanes), _LONGEST_SIDE)
    for width in range(1, widest + 1):
        tallest = min(max(spare // width - 1, spare // (width + 1)), _LONGEST_SIDE)
        if target.hoists_loads:  # The inputs and the weights all stay in registers.
            tallest = min((target.registers - 1 - width) // (width + 1), _LONGEST_SIDE)
        if not tallest:
            break
        fewest = ceil_div(work.pixels, tallest)
        for height in {ceil_div(work.pixels, count) for count in range(fewest, fewest + 3)}:
            yield RegisterTile(target, height, width, work.channels, work.step_type, k_split)


def _flat(accs: Accumulators) -> list[Variable]:
    return [acc for row in accs for acc in row]


def as_steps(weights: Array) -> Array:
    """View the last axis of the weights as 4-byte steps, padding the last step with zeros."""
    if weights.itemsize == STEP_BYTES:
        return weights
    if missing := -weights.shape[-1] % (STEP_BYTES // weights.itemsize):
        weights = np.pad(weights, [*[(0, 0)] * (weights.ndim - 1), (0, missing)])
    return np.ascontiguousarray(weights).view(np.int32)
