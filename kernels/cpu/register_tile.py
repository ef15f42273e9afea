"""The heart of a contraction: sums for a few pixels and a block of channels, held in registers.

Each step broadcasts four bytes of every pixel (one float, or a pair of int16) against vectors of
weights, which are packed in the order that they are read.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from lucilite.kernels.cpu import vectors
from lucilite.kernels.cpu.ir import Type, Value, Variable
from lucilite.kernels.cpu.routine import ceil_div
from lucilite.kernels.cpu.target import Target
from lucilite.models.element_type import Array

STEP_BYTES = 4
_FMA_LATENCY = 4

Sums = list[list[Variable]]  # By pixel, then by vector.


@dataclass(frozen=True)
class RegisterTile:
    """Blocks and vectors that would stick out past the last channel overlap earlier ones."""

    target: Target
    pixels: int
    vectors: int
    channels: int
    is_float: bool

    @classmethod
    def best(cls, target: Target, pixels: int, channels: int, is_float: bool) -> Self:
        """The tile that covers this many pixels and channels in the fewest cycles."""
        spare = target.registers - 1 - (not is_float or "fma" not in target.features)
        fitting = [
            cls(target, height, width, channels, is_float)
            for width in range(1, min(ceil_div(channels, target.lanes), 12) + 1)
            for height in range(1, min(pixels, 12) + 1)
            if height * width + min(height, width) <= spare
        ]
        return min(fitting, key=lambda tile: tile.cycles_per_step(pixels))

    def cycles_per_step(self, pixels: int) -> float:
        products, loads = self.pixels * self.vectors, self.pixels + self.vectors
        busiest = max(products / 2, loads / 2, _FMA_LATENCY * self.is_float)
        return (busiest + loads / 16 + 0.25) * ceil_div(pixels, self.pixels) * self.blocks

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
        return Type("float" if self.is_float else "i32", self.target.lanes)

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
        unrolled = next(count for count in (4, 3, 2, 1) if steps % count == 0)
        unrolled = unrolled if self.is_float else min(unrolled, 2 - steps % 2)
        with inputs.function.loop(0, steps, unrolled) as step:
            read, packed = inputs + step * STEP_BYTES, weights + step * self.step_bytes
            for i in range(unrolled):
                self._step(sums, read + i * STEP_BYTES, pixel_bytes, packed + i * self.step_bytes)

    def results(self, sums: Sums) -> Iterator[tuple[Value, int, int, int]]:
        """(values, how many count, pixel, channel). Neighbours are joined: they narrow faster."""
        lanes, offsets = self.target.lanes, self.offsets
        for pixel, row in enumerate(sums):
            pending = list(zip(offsets, row, strict=True))
            while pending:
                channel, variable = pending.pop(0)
                values = variable.get()
                if pending and pending[0][0] == channel + lanes and not self.is_float:
                    values = values.joined(pending.pop(0)[1].get())
                yield values, min(values.type.lanes, self.channels), pixel, channel

    def _step(self, sums: Sums, inputs: Value, pixel_bytes: int, weights: Value) -> None:
        columns = self.load_step(weights)
        for pixel, row in enumerate(sums):
            x = (inputs + pixel * pixel_bytes).load(Type(self.sum_type.element))
            x = x.splat(self.target.lanes)
            for total, column in zip(row, columns, strict=True):
                total.set(self._add_products(total.get(), x, column))

    def _add_products(self, total: Value, x: Value, column: Value) -> Value:
        if self.is_float:
            return x.multiply_add(column, total)
        pairs = x.viewed_as("i16"), column.viewed_as("i16")
        return vectors.add_pair_products(self.target, total, *pairs)


def as_steps(weights: Array) -> Array:
    """Weights along their last axis as 4-byte steps: floats as they are, int16 in pairs."""
    if weights.dtype.kind == "f":
        return weights
    even = np.pad(weights, [*[(0, 0)] * (weights.ndim - 1), (0, weights.shape[-1] % 2)])
    return np.ascontiguousarray(even).view(np.int32)
