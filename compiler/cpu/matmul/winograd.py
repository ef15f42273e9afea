"""3x3 convolutions by Winograd's F(4x4, 3x3): 36 products for 16 pixels, in place of 144.

A work item is a strip of output rows. Its 6x6 input patches are transformed in groups, multiplied
by the transformed weights at each of the 36 positions, and transformed back. A float patch with an
outlier is computed directly instead: see `winograd_outliers`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from lucilite.compiler.cache.constants import Factors, SharedConstant, packed
from lucilite.compiler.cpu.epilogues.emitter import EpilogueEmitter, ResultVector
from lucilite.compiler.cpu.epilogues.epilogue import Epilogue
from lucilite.compiler.cpu.epilogues.simplify import simplified
from lucilite.compiler.cpu.llvm.ir import Index, Type, Value, Variable, is_static
from lucilite.compiler.cpu.llvm.prefetching import CACHED_BYTES, Prefetcher
from lucilite.compiler.cpu.matmul import winograd_outliers, winograd_transforms
from lucilite.compiler.cpu.matmul.contraction import epilogue_and_destination
from lucilite.compiler.cpu.matmul.multiply_format import MultiplyFormat, accumulator_bounds
from lucilite.compiler.cpu.matmul.padded_axis import PaddedAxis
from lucilite.compiler.cpu.matmul.pixel_strides import PixelStrides
from lucilite.compiler.cpu.matmul.register_tile import (
    CACHED_WEIGHT_BYTES,
    STEP_BYTES,
    STREAMED_BYTES_PER_CYCLE,
    RegisterTile,
    Workload,
    as_steps,
    best_tile,
    cycles_per_pixel,
)
from lucilite.compiler.cpu.matmul.staging import RowStager, StagingLayout
from lucilite.compiler.cpu.matmul.winograd_outliers import OutlierTest
from lucilite.compiler.cpu.matmul.winograd_transforms import OUTPUTS, POINTS, WinogradTransforms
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
from lucilite.compiler.dynamic_sizes import Varying, follows_shape, varying, with_dynamic_extents
from lucilite.kernels.constants.statistics import largest_magnitude, magnitude_sums
from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.primitives import Contraction
from lucilite.kernels.primitives.formula import Formula
from lucilite.kernels.record import record
from lucilite.models.element_type import Array

_POSITIONS, _TAPS = POINTS * POINTS, 9
_TRANSFORM_CYCLES = 90  # For one vector of channels of one patch, in either direction.
_GROUP_BYTES = 2**19  # A group's transformed inputs stay in L2.
_ENOUGH_ITEMS = 2
# If the size is not known, larger transformed weights could cost more to read than they save.
_MAX_DYNAMIC_WEIGHT_BYTES = 2**24
_BYTE = Type("i8")


class _PatchGroup(NamedTuple):
    """The patches that are being worked on."""

    rows: RowStager
    image: Value
    top: Value  # The first output row of their strip.
    first_patch: Value  # Within the strip.
    has_outlier: Value  # Points to a byte for each patch.
    results: Value  # Points to 16 pixels for each patch, if the routine has a `destination`.


@record
class WinogradRoutine(Routine):
    transforms: WinogradTransforms
    staging: StagingLayout  # Each of its output rows is a whole strip.
    tile: RegisterTile  # Each of its pixels is a patch.
    epilogue: Epilogue
    shape: tuple[int, ...]  # The target's batch, height and width.
    group: int  # How many patches share one pass over the weights.
    capacity: int  # The most patches in a group. It is static, and so are the strides in scratch.
    parts: int  # How many items share a strip's blocks of channels.
    destination: PixelStrides | None  # If set, results pass through scratch memory.

    @property
    def flushes_subnormals(self) -> bool:
        return self.tile.accumulator_type.is_float and self.epilogue.tolerates_flushing

    @property
    def patches_across(self) -> int:
        return ceil_div(self.shape[2], OUTPUTS)

    @property
    def steps(self) -> int:
        return ceil_div(self.staging.pixel_bytes, STEP_BYTES)

    @property
    def inputs_stride(self) -> int:
        """Bytes between positions. An odd number of cache lines avoids cache set conflicts."""
        spill = max(self.target.vector_bytes - self.staging.pixel_bytes, 0)
        return round_up(self.capacity * self.staging.pixel_bytes + spill, 64) | 64

    @property
    def products_stride(self) -> int:
        return round_up(self.capacity * self.tile.iteration_bytes, 64) | 64

    @property
    def scratch_bytes(self) -> int:
        """The staged rows, the transformed inputs, their products, flags and results."""
        transformed = _POSITIONS * (self.inputs_stride + self.products_stride)
        results = (
            self.capacity * OUTPUTS**2 * self.destination.pixel_bytes if self.destination else 0
        )
        return self.staging.scratch_bytes + transformed + round_up(self.capacity, 64) + results

    @property
    def is_float(self) -> bool:
        return self.tile.accumulator_type.is_float

    @property
    def grid(self) -> tuple[int, int, int]:
        return self.parts, self.shape[0], self.staging.rows.outputs

    def emit(self, arguments: RoutineArguments) -> None:
        f, tile, strip_rows = arguments.function, self.tile, self.staging.rows.stride
        pointers = arguments.pointers(5 + self.epilogue.pointer_count)
        source, weights, bias, importance, taps, *outputs = pointers
        inputs = arguments.scratch + self.staging.scratch_bytes
        products = inputs + _POSITIONS * self.inputs_stride
        flags = products + _POSITIONS * self.products_stride
        results = flags + round_up(self.capacity, 64)
        rows = RowStager(self.staging, self.target, source, arguments)
        block_bytes = _POSITIONS * self.steps * tile.iteration_bytes
        with f.loop(arguments.first, arguments.last) as item:
            part, image, strip = unravel(item, self.grid)
            rows.move_to(image, strip)
            ahead = self._next_strip(rows, outputs, image, strip)
            first, last = ((part + end) * tile.blocks // self.parts for end in (0, 1))
            with f.tiles(strip_rows // OUTPUTS * self.patches_across, self.group) as first_patch:
                group = _PatchGroup(rows, image, strip * strip_rows, first_patch, flags, results)
                self._transform_patches(group, inputs, importance)
                with f.loop(first, last) as block:
                    self._multiply(inputs, weights + block * block_bytes, products, ahead)
                    sources = products, taps + block * (block_bytes // _POSITIONS * _TAPS), bias
                    self._finish_patches(group, tile.first_channel(block), *sources, outputs)
                if self.destination:
                    self._store_patches(group, self.destination, outputs[0])

    def _next_strip(
        self, rows: RowStager, outputs: Sequence[Value], image: Value, strip: Value
    ) -> Prefetcher:
        (_, height, width), tile, window = self.shape, self.tile, self.staging.rows
        top = (strip + 1) * window.stride
        pixel = (image * height + top) * width
        source_bytes = self.staging.source.pixel_stride
        starts = [(rows.source_row(image, top + 2 - window.before), source_bytes)] + [
            (pointer + pixel * strides[0], strides[0])
            for pointer, strides in zip(outputs, self.epilogue.strides, strict=True)
        ]
        pixels = height * width if is_static(width) else math.inf
        calls = ceil_div(tile.blocks, self.parts) * _POSITIONS  # For one tile's patches.
        return Prefetcher(
            [
                (start, ceil_div(tile.pixels * OUTPUTS**2 * size, calls))
                for start, size in starts
                if size * pixels > CACHED_BYTES
            ]
        )

    def _corner(self, patch: Value) -> tuple[Value, Value]:
        """A patch's first row within its strip, and its first column."""
        down, across = unravel(patch, (0, self.patches_across))
        if is_static(self.staging.rows.stride) and self.staging.rows.stride == OUTPUTS:
            down, across = patch.like(0), patch
        return down * OUTPUTS, (across * OUTPUTS).at_most(self.shape[2] - OUTPUTS)

    def _transform_patches(self, group: _PatchGroup, inputs: Value, importance: Value) -> None:
        """Go from left to right, because a patch's last vector may write into the next patch."""
        f, pixel_bytes, dtype = inputs.function, self.staging.pixel_bytes, self.staging.staged_type
        vector = Type.of(dtype, self.target.vector_bytes // np.dtype(dtype).itemsize)
        with f.loop(0, self.group) as patch:
            top, left = self._corner(group.first_patch + patch)
            starts = [group.rows.at(top + tap) + left * pixel_bytes for tap in range(POINTS)]
            test = OutlierTest(f, vector) if self.is_float else None
            with f.tiles(pixel_bytes, self.target.vector_bytes) as channel:
                half_transformed = []
                for x in range(POINTS):
                    column = [(start + channel + x * pixel_bytes).load(vector) for start in starts]
                    if test:
                        test.add_column(x, column, (importance + channel).load(vector))
                    half_transformed.append(self.transforms.of_inputs(column))
                write = inputs + (patch * pixel_bytes + channel)
                for y, row in enumerate(zip(*half_transformed, strict=True)):
                    for x, value in enumerate(self.transforms.of_inputs(row)):
                        (write + (y * POINTS + x) * self.inputs_stride).store(value)
            if test:
                fails = test.fails(self.staging.channels, self.shape[1] - group.top - top)
                (group.has_outlier + patch).store(fails.cast("zext", _BYTE))

    def _multiply(self, inputs: Value, weights: Value, products: Value, ahead: Prefetcher) -> None:
        f, tile, pixel_bytes = inputs.function, self.tile, self.staging.pixel_bytes
        with f.loop(0, _POSITIONS) as position, f.tiles(self.group, tile.pixels) as patch:
            ahead.advance()
            accumulators = tile.zeroed(f)
            read = inputs + (position * self.inputs_stride + patch * pixel_bytes)
            factors = weights + position * (self.steps * tile.iteration_bytes)
            tile.accumulate(accumulators, read, pixel_bytes, factors, self.steps)
            write = products + (position * self.products_stride + patch * tile.iteration_bytes)
            for index, acc in enumerate(acc for row in accumulators for acc in row):
                (write + index * tile.target.vector_bytes).store(acc.get())

    def _finish_patches(
        self,
        group: _PatchGroup,
        first_channel: Value,
        products: Value,
        taps: Value,
        bias: Value,
        outputs: Sequence[Value],
    ) -> None:
        f, tile, (_, height, width) = products.function, self.tile, self.shape
        lanes = min(tile.target.lanes, tile.channels)
        with f.loop(0, self.group) as patch, f.loop(0, tile.vectors) as vector:
            down, left = self._corner(group.first_patch + patch)
            top = group.top + down
            corner = (group.image * height + top) * width + left
            channel = first_channel + (vector * lanes).at_most(tile.offsets[-1])
            offsets = (bias + channel * 4).load(tile.accumulator_type)
            element = patch * (OUTPUTS**2 * tile.channels) + channel
            results = group.results + element * self.epilogue.element_bytes
            has_outlier = f.constant(Type("i1"), False)
            if self.is_float:
                has_outlier = (group.has_outlier + patch).load(_BYTE).compare("ne", 0)
                with f.when(has_outlier), f.loop(0, (height - top).at_most(OUTPUTS)) as y:
                    weights = taps + vector * tile.target.vector_bytes
                    row = self._direct_row(group, down + y, left, weights)
                    emitter = EpilogueEmitter(self.epilogue, tile.target, outputs, corner, channel)
                    self._row_emitter(emitter, results, y).store_all(
                        ResultVector(value + offsets, lanes, (x, 0)) for x, value in enumerate(row)
                    )
            with f.when(~has_outlier & (top < height)):
                read = products + (patch * tile.vectors + vector) * tile.target.vector_bytes
                emitter = EpilogueEmitter(self.epilogue, tile.target, outputs, corner, channel)
                self._store_transformed(read, offsets, top, emitter, results)

    def _store_transformed(
        self, products: Value, bias: Value, top: Value, emitter: EpilogueEmitter, results: Value
    ) -> None:
        height, lanes = self.shape[1], min(self.tile.target.lanes, self.tile.channels)
        emitter.compute_shared([ResultVector(bias, lanes, (0, 0))])
        # Rows are written from the bottom up. One that is past the image's edge lands on the last
        # row, and is then overwritten. The last strip cannot overlap its neighbour instead, because
        # two threads would write different roundings of the same row.
        for y, row in reversed(list(enumerate(self._half_transformed(products)))):
            down = (height - 1 - top).at_most(y) if y and height % OUTPUTS else y
            values = map(self.transforms.without_gain, self.transforms.of_products(row))
            self._row_emitter(emitter, results, down).store_all(
                ResultVector(value + bias, lanes, (x, 0)) for x, value in enumerate(values)
            )

    def _row_emitter(self, emitter: EpilogueEmitter, results: Value, y: Index) -> EpilogueEmitter:
        """For a row of a patch. `results` is where the emitter's own position would be staged."""
        moved = emitter.moved(y * self.shape[2])
        if not self.destination:
            return moved
        return moved.storing_at(results + y * (OUTPUTS * self.destination.pixel_bytes))

    def _store_patches(self, group: _PatchGroup, layout: PixelStrides, target: Value) -> None:
        f = target.function
        with f.loop(0, self.group) as patch:
            down, left = self._corner(group.first_patch + patch)
            top = group.top + down
            with f.loop(0, (self.shape[1] - top).at_most(OUTPUTS)) as y:
                read = group.results + (patch * OUTPUTS + y) * (OUTPUTS * layout.pixel_bytes)
                write = target + layout.offset(group.image, top + y, left)
                layout.store_pixels(read, write, OUTPUTS, self.target)

    def _direct_row(
        self, group: _PatchGroup, row: Value, left: Value, weights: Value
    ) -> list[Value]:
        """Convolve four pixels directly, adding the terms in the reference kernel's order."""
        f, pixel_bytes, vector = row.function, self.staging.pixel_bytes, self.tile.accumulator_type
        accumulators = [Variable(f.constant(vector, 0)) for _ in range(OUTPUTS)]
        run_bytes = 3 * pixel_bytes
        with f.loop(0, 3) as tap, f.loop(0, run_bytes, 4) as at:
            inputs = group.rows.at(row + tap) + (left * pixel_bytes + at)
            factors = (
                weights + (tap * run_bytes + at) * (self.tile.iteration_bytes // STEP_BYTES)
            ).load(vector)
            for column, acc in enumerate(accumulators):
                x = (inputs + column * pixel_bytes).load(Type("float")).splat(vector.lanes)
                acc.set(x.multiply_add(factors, acc.get()))
        return [acc.get() for acc in accumulators]

    def _half_transformed(self, products: Value) -> list[tuple[Value, ...]]:
        """Apply the output transform to the columns only, which gives four rows of six values."""
        grid = np.arange(_POSITIONS).reshape(POINTS, POINTS) * self.products_stride
        columns = [
            self.transforms.of_products(
                [(products + at).load(self.tile.accumulator_type) for at in column]
            )
            for column in grid.T.tolist()
        ]
        return list(zip(*columns, strict=True))

    def constants(self, primitive: Contraction) -> list[Pointer]:
        """The transformed weights, the bias, and what patches with outliers need."""
        weights, layout = primitive.weights, (self.tile.layout, primitive.weight_zero_point)
        taps = packed(weights, _pack, *layout, None)

        def transformed() -> SharedConstant:
            constant = packed(weights, _pack, *layout, self.transforms)()
            if self.target.family == "wasm":  # The taps are a quarter of the size to download.
                matrix, tile = self.transforms.weight_matrix, self.tile
                constant.factors = Factors(matrix, taps(), tile.step_type, tile.blocks)
            return constant

        for_outliers: list[Pointer] = [packed(weights, winograd_outliers.channel_importance), taps]
        unused = [primitive.source] * 2
        return [transformed, primitive.bias.copy, *(for_outliers if self.is_float else unused)]


def _pack(
    weights: Array, tile: RegisterTile, zero_point: int, transforms: WinogradTransforms | None
) -> Array:
    def as_runs(some: Array) -> Array:
        taps = np.subtract(some, zero_point, dtype=np.float32).reshape(len(some), _TAPS, -1)
        runs = transforms.of_weights(taps) if transforms else taps
        return as_steps(runs.astype(tile.step_type, copy=False))

    return tile.pack(weights, as_runs)


def winograd_call(primitive: Contraction, target: Target) -> RoutineCall:
    rows, columns, channels = primitive.rows, primitive.columns, len(primitive.weights)
    is_plain_3x3 = all((x.taps, x.stride, x.dilation) == (3, 1, 1) for x in (rows, columns))
    if not is_plain_3x3 or columns.outputs < OUTPUTS:
        raise NotLowerableError("Winograd's method needs a plain 3x3 window and four columns")
    format = MultiplyFormat.for_winograd(primitive)
    staging = StagingLayout.of(primitive, format)
    formula = simplified(primitive.formula, target, accumulator_bounds(primitive))
    epilogue, destination = epilogue_and_destination(primitive, formula)

    across, down = (ceil_div(axis.outputs, OUTPUTS) for axis in (columns, rows))
    weight_bytes = _POSITIONS * staging.pixel_bytes * channels
    is_streamed = weight_bytes > CACHED_WEIGHT_BYTES
    is_dynamic = varying.get() is Varying.SHAPE
    if is_dynamic and weight_bytes > _MAX_DYNAMIC_WEIGHT_BYTES:
        raise NotLowerableError("Winograd's weights would be too large for some sizes")
    most = max(_GROUP_BYTES // (_POSITIONS * staging.pixel_bytes), 16)
    strips = ceil_div(down, max(most // across, 1)) if is_streamed else down
    strip_rows = ceil_div(down, strips) * OUTPUTS
    strips = ceil_div(rows.outputs, strip_rows)
    patches = strip_rows // OUTPUTS * across
    groups = ceil_div(patches, most) if is_streamed else 1

    steps = ceil_div(staging.pixel_bytes, STEP_BYTES)
    epilogue_cycles = _TRANSFORM_CYCLES + _POSITIONS + OUTPUTS**2 * epilogue.cycles
    group = follows_shape(ceil_div(patches, groups))
    work = Workload(group, channels, format.step_type, _POSITIONS, steps, epilogue_cycles)
    tile = best_tile(target, work, may_split_k=False)
    if not is_streamed:
        group = tile.pixels
    # The transforms use the narrowest vectors that hold all of a pixel's channels.
    wide_enough = [x for x in target.width_variants if x.vector_bytes >= staging.pixel_bytes]
    window = replace(rows, outputs=strips, taps=strip_rows + 2, stride=strip_rows)
    window = PaddedAxis.from_window(window)
    if is_streamed:
        window = replace(window, taps=follows_shape(window.taps), stride=follows_shape(strip_rows))
    items = primitive.batch * strips
    routine = WinogradRoutine(
        wide_enough[-1] if wide_enough else target,
        _transforms_for(primitive),
        replace(staging, rows=window),
        tile,
        epilogue,
        shape=with_dynamic_extents((primitive.batch, rows.outputs, columns.outputs)),
        group=group,
        capacity=most if is_dynamic and is_streamed else int(group),
        parts=1 if destination else min(ceil_div(_ENOUGH_ITEMS, items), tile.blocks),
        destination=destination,
    )

    vectors = ceil_div(staging.pixel_bytes, target.vector_bytes)
    cycles = tile.cycles(work) + work.pixels * vectors * routine.parts * _TRANSFORM_CYCLES
    weight_reads = items * groups if is_streamed else 1
    cycles = items * groups * cycles + weight_reads * weight_bytes / STREAMED_BYTES_PER_CYCLE
    pointers = [
        primitive.source,
        *routine.constants(primitive),
        primitive.target,
        *formula.operands,
    ]
    call = RoutineCall(routine, pointers, items * routine.parts, cycles, routine.scratch_bytes)
    if not is_dynamic:
        return call
    per_patch = cycles_per_pixel(target, work, may_split_k=False) + vectors * _TRANSFORM_CYCLES
    per_patch += is_streamed * weight_bytes / STREAMED_BYTES_PER_CYCLE / most
    return replace(call, typical_cycles=per_patch / OUTPUTS**2)


def _transforms_for(primitive: Contraction) -> WinogradTransforms:
    if primitive.weights.dtype.kind == "f":
        if _has_upper_clamp(primitive.formula):
            raise NotLowerableError("Winograd's rounding errors would show under a clamp")
        if not largest_magnitude(primitive.weights) <= winograd_outliers.LARGEST_WEIGHT:
            raise NotLowerableError("Winograd's method could overflow with these weights")
        return winograd_transforms.FOR_FLOATS
    weights = primitive.weights, primitive.weight_zero_point
    magnitude = primitive.source.largest_magnitude(primitive.zero_point)
    is_exact = (
        magnitude <= winograd_transforms.LARGEST_INPUT
        and largest_magnitude(*weights) <= winograd_transforms.LARGEST_WEIGHT
        and magnitude * int(magnitude_sums(*weights).max()) <= winograd_transforms.LARGEST_SUM
    )
    if not is_exact:
        raise NotLowerableError("Winograd's method could overflow with these weights")
    return winograd_transforms.FOR_INTEGERS


def _has_upper_clamp(formula: Formula) -> bool:
    """Rounding errors grow with the accumulators, so they are large beside clamped outputs."""
    steps, clamping = formula.steps, ("result", "constant", "maximum", "minimum")
    leading = takewhile(lambda step: step.operation in clamping, steps)
    limits = (steps[step.arguments[1]].number for step in leading if step.operation == "minimum")
    return any(limit < np.finfo(np.float32).max for limit in limits)
