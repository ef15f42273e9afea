"""Depthwise convolutions and pools: vectors run along the channels. An item is an output row."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from lucilite.kernels.cpu.elementwise import lanes_for
from lucilite.kernels.cpu.epilogue import Epilogue
from lucilite.kernels.cpu.ir import Type, Value, Variable
from lucilite.kernels.cpu.routine import (
    Arguments,
    Pointer,
    Routine,
    Task,
    UnsupportedError,
    ceil_div,
    unravel,
)
from lucilite.kernels.cpu.staging import Rows, Staging
from lucilite.kernels.cpu.target import Target
from lucilite.kernels.primitives import Depthwise, Pool
from lucilite.models.element_type import Array

_UNROLLED_TAPS = 9


@dataclass(frozen=True)
class SlidingRoutine(Routine):
    staging: Staging
    reduction: Literal["weighted", "max", "sum"]
    epilogue: Epilogue
    batch: int

    @property
    def vector(self) -> Type:
        return Type.of(self.staging.staged_type, lanes_for(self.staging.channels, self.target))

    @property
    def pixels(self) -> int:
        """How many neighbours are computed together, sharing their loads."""
        most = self.target.registers // 2 // ceil_div(self.vector.lanes, self.target.lanes)
        width = self.staging.columns.outputs
        return ceil_div(width, ceil_div(width, min(most, 8)))

    def emit(self, arguments: Arguments) -> None:
        f, staging, lanes = arguments.function, self.staging, self.vector.lanes
        source, weights, *outputs = arguments.pointers(2 + self.epilogue.pointer_count)
        rows = Rows(staging, self.target, source, arguments)
        width = staging.columns.outputs
        with f.loop(arguments.first, arguments.last) as item:
            rows.move_to(item, *unravel(item, (self.batch, staging.rows.outputs)))
            with f.tiles(width, self.pixels) as x, f.tiles(staging.channels, lanes) as channel:
                totals = self._reduce_window(rows, x, channel, weights + channel * 4)
                site = self.epilogue.at(self.target, outputs, item * width + x, channel)
                for pixel, total in enumerate(totals):
                    site.store(total.get(), min(lanes, staging.channels), pixel, 0)

    def _reduce_window(
        self, rows: Rows, x: Value, channel: Value, weights: Value
    ) -> list[Variable]:
        f, columns, pixel_bytes = x.function, self.staging.columns, self.staging.pixel_bytes
        is_weighted = self.reduction == "weighted"
        initial = (
            weights.load(self.vector) if is_weighted else f.constant(self.vector, self.staging.fill)
        )
        totals = [Variable(initial) for _ in range(self.pixels)]
        unrolled = columns.taps if columns.taps <= _UNROLLED_TAPS else 1
        with f.loop(0, self.staging.rows.taps) as row, f.loop(0, columns.taps, unrolled) as tap:
            column = x * columns.stride + tap * columns.dilation
            inputs = rows.at(row) + (column * pixel_bytes + channel * 4)
            factors = weights + (row * columns.taps + tap + 1) * pixel_bytes
            self._add_taps(totals, inputs, factors, unrolled)
        return totals

    def _add_taps(self, totals: list[Variable], inputs: Value, factors: Value, taps: int) -> None:
        """Load each column once, and give it to every pixel whose window has it."""
        columns, pixel_bytes = self.staging.columns, self.staging.pixel_bytes
        uses: dict[int, list[tuple[Variable, int]]] = {}
        for pixel, total in enumerate(totals):
            for tap in range(taps):
                column = pixel * columns.stride + tap * columns.dilation
                uses.setdefault(column, []).append((total, tap))
        for column in sorted(uses):
            value = (inputs + column * pixel_bytes).load(self.vector)
            for total, tap in uses[column]:
                total.set(self._combine(total.get(), value, factors + tap * pixel_bytes))

    def _combine(self, total: Value, value: Value, factor: Value) -> Value:
        if self.reduction == "weighted":
            return value.multiply_add(factor.load(self.vector), total)
        return total.at_least(value) if self.reduction == "max" else total + value


def sliding_task(primitive: Depthwise | Pool, target: Target) -> Task:
    epilogue = Epilogue.of(primitive.formula, primitive.target, [primitive.target.rank - 1])
    weights: Pointer = primitive.source  # A pool has none, and never reads this pointer.
    if isinstance(primitive, Depthwise):
        staging = Staging.of(primitive, _sum_type(primitive))
        weights = partial(_pack, primitive, staging.staged_type)
        routine = SlidingRoutine(target, staging, "weighted", epilogue, primitive.batch)
    else:
        is_float = primitive.source.type.dtype.kind == "f"
        lowest = -math.inf if is_float else -(2**31)
        neutral = lowest if primitive.reduction == "max" else 0
        staging = Staging.of(primitive, "float32" if is_float else "int32", neutral)
        routine = SlidingRoutine(target, staging, primitive.reduction, epilogue, primitive.batch)

    pixels = primitive.target.size // primitive.channels
    per_vector = primitive.rows.taps * primitive.columns.taps * 0.6 + epilogue.cycles
    cycles = pixels * ceil_div(primitive.channels, target.lanes) * per_vector
    pointers = [primitive.source, weights, primitive.target, *primitive.formula.operands]
    items = primitive.batch * primitive.rows.outputs
    return Task(routine, pointers, items, cycles, staging.scratch_bytes)


def _sum_type(primitive: Depthwise) -> str:
    """Integers too are summed as floats, which multiply faster, if every sum is exact there."""
    source, bias = primitive.source.type, primitive.bias
    if bias.dtype != (np.float32 if source.dtype.kind == "f" else np.int32):
        raise UnsupportedError
    if source.dtype.kind == "f":
        return "float32"
    largest_input = max(abs(limit - primitive.zero_point) for limit in source.limits)
    products = np.abs(primitive.weights.astype(np.float64)).sum((0, 1)) * largest_input
    return "float32" if (products + np.abs(bias.astype(np.float64))).max() <= 2**24 else "int32"


def _pack(primitive: Depthwise, dtype: str) -> Array:
    """The bias, then the weights of each tap."""
    taps = primitive.weights.reshape(-1, primitive.channels)
    return np.concatenate([primitive.bias[None], taps]).astype(dtype)
