"""Convolutions and matrix products, computed directly. An item is an output row."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lucilite.kernels.cpu.epilogue import Epilogue
from lucilite.kernels.cpu.ir import Value
from lucilite.kernels.cpu.register_tile import STEP_BYTES, RegisterTile, Sums, as_steps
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
from lucilite.kernels.primitives import Contraction
from lucilite.kernels.window import WindowAxis
from lucilite.models.element_type import Array

_ROW_BYTES = 2**14  # Pointwise work is cut into rows that leave half of L1 for the weights.
_GROUP_BYTES = 2**18  # Weights are taken in groups that stay in L2.
_ENOUGH_ITEMS = 8


@dataclass(frozen=True)
class ContractionRoutine(Routine):
    staging: Staging
    tile: RegisterTile
    epilogue: Epilogue
    batch: int
    target_pixels: int
    group_blocks: int  # An item covers this many of the tile's blocks of channels.

    @property
    def runs(self) -> int:
        """The column taps are one run of memory, unless dilation parts them."""
        columns = self.staging.columns
        return columns.taps if columns.dilation > 1 else 1

    @property
    def run_steps(self) -> int:
        run_bytes = self.staging.columns.taps // self.runs * self.staging.pixel_bytes
        return ceil_div(run_bytes, STEP_BYTES)

    @property
    def block_steps(self) -> int:
        """The bias is packed as a first step."""
        return 1 + self.staging.rows.taps * self.runs * self.run_steps

    @property
    def grid(self) -> tuple[int, int, int]:
        return ceil_div(self.tile.blocks, self.group_blocks), self.batch, self.staging.rows.outputs

    def emit(self, arguments: Arguments) -> None:
        f, tile = arguments.function, self.tile
        source, weights, *outputs = arguments.pointers(2 + self.epilogue.pointer_count)
        rows = Rows(self.staging, self.target, source, arguments)
        height, width = self.staging.rows.outputs, self.staging.columns.outputs
        with f.loop(arguments.first, arguments.last) as item:
            group, image, y = unravel(item, self.grid)
            rows.move_to(item, image, y)
            row_start = ((image * height + y) * width).at_most(self.target_pixels - width)
            first = group * self.group_blocks
            with f.loop(first, (first + self.group_blocks).at_most(tile.blocks)) as block:
                packed = weights + block * (self.block_steps * tile.step_bytes)
                channel = tile.first_channel(block)
                with f.tiles(width, tile.pixels) as x:
                    sums = self._sum_window(rows, x, packed)
                    site = self.epilogue.at(self.target, outputs, row_start + x, channel)
                    for result in tile.results(sums):
                        site.store(*result)

    def _sum_window(self, rows: Rows, x: Value, packed: Value) -> Sums:
        f, tile, staging = x.function, self.tile, self.staging
        pixel_step = staging.columns.stride * staging.pixel_bytes
        sums = tile.start(tile.load_step(packed))
        with f.loop(0, staging.rows.taps) as tap, f.loop(0, self.runs) as run:
            column = x * staging.columns.stride + run * staging.columns.dilation
            step = (tap * self.runs + run) * self.run_steps + 1
            inputs, weights = (
                rows.at(tap) + column * staging.pixel_bytes,
                packed + step * tile.step_bytes,
            )
            tile.accumulate(sums, inputs, pixel_step, weights, self.run_steps)
        return sums

    def pack(self, primitive: Contraction) -> Array:
        weights, bias = primitive.weights, primitive.bias
        runs = weights.reshape(len(weights), self.staging.rows.taps * self.runs, -1)
        steps = as_steps(runs).reshape(len(weights), -1)
        return self.tile.pack(np.concatenate([bias[:, None], steps], 1))


def staged_type_of(primitive: Contraction) -> str:
    source, types = (
        primitive.source.type.dtype.name,
        (primitive.weights.dtype, primitive.bias.dtype),
    )
    if source == "float32" and types == (np.float32, np.float32):
        return "float32"
    fits_int16 = source in ("int8", "uint8") or (source == "int16" and primitive.zero_point == 0)
    if fits_int16 and types == (np.int16, np.int32):
        return "int16"
    raise UnsupportedError


def contraction_task(primitive: Contraction, target: Target) -> Task:
    staging = Staging.of(primitive, staged_type_of(primitive))
    channels, batch = len(primitive.weights), primitive.batch
    pixels, is_float = primitive.target.size // channels, staging.staged_type == "float32"
    if staging.rows.is_identity and staging.columns.is_identity:
        tile = RegisterTile.best(target, pixels, channels, is_float)
        staging, batch = _in_even_rows(staging, tile.pixels), 1
    else:
        tile = RegisterTile.best(target, staging.columns.outputs, channels, is_float)

    epilogue = Epilogue.of(primitive.formula, primitive.target, [primitive.target.rank - 1])
    routine = ContractionRoutine(target, staging, tile, epilogue, batch, pixels, tile.blocks)
    rows = batch * staging.rows.outputs
    weight_bytes = tile.blocks * routine.block_steps * tile.step_bytes
    groups = max(ceil_div(weight_bytes, _GROUP_BYTES), _ENOUGH_ITEMS // rows)
    routine = replace(routine, group_blocks=ceil_div(tile.blocks, groups))

    cycles = rows * tile.cycles_per_step(staging.columns.outputs) * routine.block_steps
    cycles += primitive.target.size / target.lanes * epilogue.cycles
    pointers: list[Pointer] = [primitive.source, partial(routine.pack, primitive)]
    pointers += [primitive.target, *primitive.formula.operands]
    return Task(routine, pointers, routine.grid[0] * rows, cycles, staging.scratch_bytes)


def _in_even_rows(staging: Staging, tile_pixels: int) -> Staging:
    """Pointwise work ignores the picture's shape, so cut its pixels into rows of whole tiles."""
    tiles = ceil_div(staging.pixels, tile_pixels)
    most = max(
        min(_ROW_BYTES // (staging.pixel_bytes * tile_pixels), tiles // _ENOUGH_ITEMS, 32), 1
    )
    per_row = min(range(most, most // 2, -1), key=lambda count: -tiles % count)
    width = per_row * tile_pixels
    height = ceil_div(staging.pixels, width)
    return replace(staging, rows=WindowAxis(height, height), columns=WindowAxis(width, width))
