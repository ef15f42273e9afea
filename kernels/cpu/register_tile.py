"""The heart of a contraction: sums for a few pixels and a block of channels, held in registers.

Each step broadcasts four bytes of every pixel (a float, two int16 or four bytes) against vectors
of weights, which are packed in the order that they are read.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lucilite.kernels.cpu import vectors
from lucilite.kernels.cpu.epilogue import Result
from lucilite.kernels.cpu.ir import Type, Value, Variable
from lucilite.kernels.cpu.routine import ceil_div
from lucilite.kernels.cpu.target import Target
from lucilite.models.element_type import Array

STEP_BYTES = 4
_LATENCY = 4  # Of a multiply-add. Twice as many sums keep two multipliers busy.
_PRODUCTS_PER_PASS = 32  # A loop is unrolled to about this many; more only takes time to compile.

Sums = list[list[Variable]]  # By pixel, then by vector.


@dataclass(frozen=True)
class RegisterTile:
    """Blocks and vectors that would stick out past the last channel overlap earlier ones."""

    target: Target
    pixels: int
    vectors: int
    channels: int
    step_type: str
    vector_cost: float = 1  # Against a vector of the full width.

    @staticmethod
    @lru_cache(1024)
    def best(target: Target, pixels: int, channels: int, step_type: str) -> "RegisterTile":
        """The tile that covers this many pixels and channels in the fewest cycles."""
        adds_in_place = "fma" in target.features if step_type == "float32" else target.byte_products
        spare = target.registers - 1 - (not adds_in_place)
        fitting = [
            RegisterTile(narrowed, height, width, channels, step_type, cost)
            for narrowed, cost in target.narrowings
            for width in range(1, min(ceil_div(channels, narrowed.lanes), 12) + 1)
            for height in range(1, min(pixels, 12) + 1)
            if height * width + min(height, width) <= spare
        ]
        return min(fitting, key=lambda tile: tile.cycles_per_step(pixels))

    def cycles_per_step(self, pixels: int) -> float:
        products, loads = self.pixels * self.vectors, self.pixels + self.vectors
        # Weights stream from further away than inputs do, so their loads count for more.
        busiest = max(products, loads, 2 * _LATENCY / self.chains) / 2 + self.vectors / 8
        cycles = (busiest + loads / 16) * self.vector_cost + 0.25
        return cycles * ceil_div(pixels, self.pixels) * self.blocks

    @property
    def chains(self) -> int:
        """A small tile keeps several sums of each result, so as not to wait for any."""
        return max(2 * _LATENCY // (self.pixels * self.vectors), 1)

    @property
    def block_channels(self) -> int:
        return min(self.vectors * self.target.lanes, self.channels)

    @property
    def blocks(self) -> int:
        return ceil_div(self.channels, self.block_channels)

    @property
    def offsets(self) -> list[int]:
        """The channel at which each vector starts, within its block."""
        lanes = self.target.lanes
        return [min(i * lanes, max(self.block_channels - lanes, 0)) for i in range(self.vectors)]

    @property
    def sum_type(self) -> Type:
        return Type("float" if self.step_type == "float32" else "i32", self.target.lanes)

    @property
    def step_bytes(self) -> int:
        """Of packed weights."""
        return self.vectors * self.target.vector_bytes

    def first_channel(self, block: Value) -> Value:
        return (block * self.block_channels).at_most(self.channels - self.block_channels)

    def pack(self, steps: Array) -> Array:
        """[channels, steps] of 4-byte values, as [blocks, steps, vectors * lanes]."""
        starts = np.arange(self.blocks) * self.block_channels
        starts = np.minimum(starts, self.channels - self.block_channels)
        lanes = np.add.outer(self.offsets, np.arange(self.target.lanes)).reshape(-1)
        channels = np.minimum(np.add.outer(starts, lanes), self.channels - 1)
        return np.ascontiguousarray(steps[channels].transpose(0, 2, 1))

    def start(self, initial: list[Value]) -> Sums:
        return [[Variable(value) for value in initial] for _ in range(self.pixels)]

    def load_step(self, weights: Value) -> list[Value]:
        size = self.target.vector_bytes
        return [(weights + i * size).load(self.sum_type) for i in range(self.vectors)]

    def accumulate(
        self, sums: Sums, inputs: Value, pixel_bytes: int, weights: Value, steps: int
    ) -> None:
        """Add the products of `steps` steps, for pixels that are `pixel_bytes` apart."""
        f = inputs.function
        most = min(ceil_div(_PRODUCTS_PER_PASS, self.pixels * self.vectors), 8)
        even = next(count for count in range(most, 0, -1) if steps % count == 0)
        unrolled = min(steps, max(even, self.chains))
        blank = [f.constant(self.sum_type, 0)] * self.vectors
        chains = [sums, *(self.start(blank) for _ in range(min(self.chains, steps // 4) - 1))]

        def run(first: Value, count: int) -> None:
            read, packed = inputs + first * STEP_BYTES, weights + first * self.step_bytes
            for i in range(count):
                at = read + i * STEP_BYTES, pixel_bytes, packed + i * self.step_bytes
                self._step(chains[i % len(chains)], *at)

        with f.loop(0, steps - steps % unrolled, unrolled) as step:
            run(step, unrolled)
        run(f.index(steps - steps % unrolled), steps % unrolled)
        for chain in chains[1:]:
            for total, part in zip(_flat(sums), _flat(chain), strict=True):
                total.set(total.get() + part.get())

    def results(self, sums: Sums) -> Iterator[Result]:
        lanes = min(self.target.lanes, self.channels)
        for pixel, row in enumerate(sums):
            for channel, total in zip(self.offsets, row, strict=True):
                yield Result(total.get(), lanes, (pixel, channel))

    def _step(self, sums: Sums, inputs: Value, pixel_bytes: int, weights: Value) -> None:
        """Whichever of pixels and vectors are fewer stay in registers while the others pass."""
        xs: dict[int, Value] = {}
        columns: dict[int, Value] = {}
        pairs = [(pixel, vector) for pixel in range(self.pixels) for vector in range(self.vectors)]
        for pixel, vector in sorted(pairs, key=lambda pair: pair[self.vectors > self.pixels]):
            if pixel not in xs:
                x = (inputs + pixel * pixel_bytes).load(Type(self.sum_type.element))
                xs[pixel] = x.splat(self.target.lanes)
            if vector not in columns:
                columns[vector] = (weights + vector * self.target.vector_bytes).load(self.sum_type)
            total, factors = sums[pixel][vector], (xs[pixel], columns[vector])
            total.set(vectors.add_products(self.target, total.get(), *factors, self.step_type))


def _flat(sums: Sums) -> list[Variable]:
    return [total for row in sums for total in row]


def as_steps(weights: Array) -> Array:
    """Weights along their last axis as 4-byte steps, the last of them filled up with zeros."""
    if weights.itemsize == STEP_BYTES:
        return weights
    if missing := -weights.shape[-1] % (STEP_BYTES // weights.itemsize):
        weights = np.pad(weights, [*[(0, 0)] * (weights.ndim - 1), (0, missing)])
    return np.ascontiguousarray(weights).view(np.int32)
