"""3x3 float convolutions by Winograd's F(4x4, 3x3): 36 products for 16 pixels, in place of 144.

An item is a band of four output rows. Its 6x6 patches are transformed in groups, multiplied by
the transformed weights one position at a time, and transformed back.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lucilite.kernels.cpu.epilogue import Epilogue
from lucilite.kernels.cpu.ir import Type, Value
from lucilite.kernels.cpu.numbers import Numbers
from lucilite.kernels.cpu.register_tile import RegisterTile, Workload, best_tile
from lucilite.kernels.cpu.routine import (
    Arguments,
    Pointer,
    Routine,
    Task,
    UnsupportedError,
    ceil_div,
    round_up,
    unravel,
)
from lucilite.kernels.cpu.simplify import simplified
from lucilite.kernels.cpu.staging import Rows, Staging
from lucilite.kernels.cpu.target import Target
from lucilite.kernels.primitives import Contraction
from lucilite.models.element_type import Array

_OUT, _IN = 4, 6
_POSITIONS = _IN * _IN
# The polynomials are evaluated at 0, ±A, ±B and infinity. These lose less precision than ±1, ±2.
_A, _B = math.sqrt(0.5), math.sqrt(2)
_TRANSFORM_CYCLES = 120  # Roughly, for one vector of channels of one patch, in or out.


def _transform_inputs(d: Sequence[Value]) -> list[Value]:
    points = []
    for point, other in ((_A, _B), (_B, _A)):
        even, odd = d[2].multiply_add(-(other**2), d[4]), d[1].multiply_add(-(other**2), d[3])
        points += [odd.multiply_add(point, even), odd.multiply_add(-point, even)]
    first, last = (d[i + 2].multiply_add(-(_A**2 + _B**2), d[i] + d[i + 4]) for i in (0, 1))
    return [first, *points, last]


def _transform_products(m: Sequence[Value]) -> list[Value]:
    sum_a, sum_b, gap_a, gap_b = m[1] + m[2], m[3] + m[4], m[1] - m[2], m[3] - m[4]
    return [
        m[0] + sum_a + sum_b,
        gap_a.multiply_add(_A, gap_b * _B),
        sum_a.multiply_add(_A**2, sum_b * _B**2),
        gap_a.multiply_add(_A**3, gap_b.multiply_add(_B**3, m[5])),
    ]


def _transform_weights(weights: Array) -> Array:
    """[outputs, 3, 3, inputs] as [outputs, 6, 6, inputs]."""
    points = (0, _A, -_A, _B, -_B)
    rows = [np.power(p, [0, 1, 2]) / math.prod(p - q for q in points if q != p) for p in points]
    matrix = np.array([*rows, [0, 0, 1]])
    transformed: Array = np.einsum("ai,bj,oijc->oabc", matrix, matrix, weights, optimize=True)
    return transformed.astype(np.float32)


@dataclass(frozen=True)
class WinogradRoutine(Routine):
    staging: Staging
    tile: RegisterTile  # Its pixels are patches here.
    epilogue: Epilogue
    batch: int
    height: int
    width: int

    @property
    def patches(self) -> int:
        return ceil_div(self.width, _OUT)

    @property
    def inputs_stride(self) -> int:
        """Between positions of the transformed inputs. Odd in cache lines, to spread over sets."""
        return round_up(self.tile.pixels * self.staging.pixel_bytes, 64) | 64

    @property
    def products_stride(self) -> int:
        return round_up(self.tile.pixels * self.tile.pass_bytes, 64) | 64

    @property
    def scratch_bytes(self) -> int:
        return self.staging.scratch_bytes + _POSITIONS * (self.inputs_stride + self.products_stride)

    def emit(self, arguments: Arguments) -> None:
        f, tile = arguments.function, self.tile
        source, weights, bias, *outputs = arguments.pointers(3 + self.epilogue.pointer_count)
        inputs = arguments.scratch + self.staging.scratch_bytes
        products = inputs + _POSITIONS * self.inputs_stride
        rows = Rows(self.staging, self.target, source, arguments)
        block_bytes = _POSITIONS * self.staging.channels * tile.pass_bytes
        with f.loop(arguments.first, arguments.last) as item:
            image, band = unravel(item, (self.batch, self.staging.rows.outputs))
            rows.move_to(item, image, band)
            with f.tiles(self.patches, tile.pixels) as first_patch:
                self._transform_patches(rows, first_patch, inputs)
                with f.loop(0, tile.blocks) as block:
                    self._multiply(inputs, weights + block * block_bytes, products)
                    corner = image, band * _OUT, first_patch
                    self._finish(products, bias, outputs, corner, tile.first_channel(block))

    def _column(self, patch: Value) -> Value:
        return (patch * _OUT).at_most(self.width - _OUT)

    def _transform_patches(self, rows: Rows, first_patch: Value, inputs: Value) -> None:
        f, pixel_bytes = inputs.function, self.staging.pixel_bytes
        vector = Type("float", self.target.lanes)
        starts = [rows.at(tap) for tap in range(_IN)]
        with (
            f.loop(0, self.tile.pixels) as patch,
            f.tiles(pixel_bytes, self.target.vector_bytes) as channel,
        ):
            offset = self._column(first_patch + patch) * pixel_bytes + channel
            lines = [start + offset for start in starts]
            write = inputs + (patch * pixel_bytes + channel)
            columns = [
                _transform_inputs([(line + x * pixel_bytes).load(vector) for line in lines])
                for x in range(_IN)
            ]
            for y, row in enumerate(zip(*columns, strict=True)):
                for x, value in enumerate(_transform_inputs(row)):
                    (write + (y * _IN + x) * self.inputs_stride).store(value)

    def _multiply(self, inputs: Value, weights: Value, products: Value) -> None:
        f, tile, steps = inputs.function, self.tile, self.staging.channels
        with f.loop(0, _POSITIONS) as position:
            sums = tile.start([f.constant(tile.sum_type, 0)] * tile.vectors)
            read = inputs + position * self.inputs_stride
            packed = weights + position * (steps * tile.pass_bytes)
            tile.accumulate(sums, read, self.staging.pixel_bytes, packed, steps)
            write = products + position * self.products_stride
            for index, total in enumerate(total for row in sums for total in row):
                (write + index * tile.target.vector_bytes).store(total.get())

    def _finish(
        self,
        products: Value,
        bias: Value,
        outputs: Sequence[Value],
        corner: tuple[Value, Value, Value],
        first_channel: Value,
    ) -> None:
        f, tile, lanes = products.function, self.tile, self.tile.target.lanes
        image, top, first_patch = corner
        with f.loop(0, tile.pixels) as patch, f.loop(0, tile.vectors) as vector:
            read = products + (patch * tile.vectors + vector) * tile.target.vector_bytes
            channel = first_channel + (vector * lanes).at_most(tile.offsets[-1])
            offsets = (bias + channel * 4).load(tile.sum_type)
            grid = np.arange(_POSITIONS).reshape(_IN, _IN) * self.products_stride
            columns = [
                _transform_products([(read + at).load(tile.sum_type) for at in column])
                for column in grid.T.tolist()
            ]
            pixel = (image * self.height + top) * self.width + self._column(first_patch + patch)
            for y, row in enumerate(zip(*columns, strict=True)):
                # Bands do not overlap as columns do: two threads would round a row differently.
                always = self.height % _OUT == 0 or y < self.height % _OUT
                with f.when((top + y < self.height) | always):
                    site = self.epilogue.at(self.target, outputs, pixel, channel)
                    for x, value in enumerate(_transform_products(row)):
                        site.store(
                            value + offsets, min(lanes, tile.channels), y * self.width + x, 0
                        )

    def pack(self, weights: Array) -> Array:
        return self.tile.pack(_transform_weights(weights).reshape(len(weights), 1, -1))


def winograd_task(primitive: Contraction, target: Target) -> Task:
    rows, columns = primitive.rows, primitive.columns
    is_plain_3x3 = all((x.taps, x.stride, x.dilation) == (3, 1, 1) for x in (rows, columns))
    is_float = primitive.source.type.dtype == primitive.weights.dtype == np.float32
    fitting = [each for each in target.narrowings if each.lanes <= primitive.channels]
    if not (is_plain_3x3 and is_float and fitting and columns.outputs >= _OUT):
        raise UnsupportedError
    bands = replace(rows, outputs=ceil_div(rows.outputs, _OUT), taps=_IN, stride=_OUT)
    staging = replace(Staging.of(primitive, Numbers("float32")), rows=bands)
    patches = ceil_div(columns.outputs, _OUT)
    finish = _TRANSFORM_CYCLES + _POSITIONS
    work = Workload(
        patches, len(primitive.weights), "float32", _POSITIONS, primitive.channels, finish
    )
    tile = best_tile(target, work, may_spread=False)
    formula = simplified(primitive.formula, target)
    epilogue = Epilogue.of(formula, primitive.target, [primitive.target.rank - 1])
    shape = primitive.batch, rows.outputs, columns.outputs
    routine = WinogradRoutine(fitting[0], staging, tile, epilogue, *shape)

    items = primitive.batch * bands.outputs
    transforms = patches * ceil_div(primitive.channels, target.lanes) * _TRANSFORM_CYCLES
    cycles = items * (tile.cycles(work) + transforms)
    cycles += primitive.target.size / target.lanes * epilogue.cycles
    pointers: list[Pointer] = [primitive.source, partial(routine.pack, primitive.weights)]
    pointers += [primitive.bias.copy, primitive.target, *formula.operands]
    return Task(routine, pointers, items, cycles, routine.scratch_bytes)
