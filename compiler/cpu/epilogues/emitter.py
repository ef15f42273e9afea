"""Emit an epilogue: apply its formula to the vectors that a routine computed, and store them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from lucilite.compiler.cpu.epilogues import operations
from lucilite.compiler.cpu.epilogues.epilogue import Epilogue, Saturation
from lucilite.compiler.cpu.epilogues.operations import memory_type
from lucilite.compiler.cpu.llvm import lookups, vectors
from lucilite.compiler.cpu.llvm.ir import Index, Value, is_static
from lucilite.compiler.cpu.target import Target
from lucilite.kernels.primitives.formula import FormulaOp

# If a tile's unrolled epilogue would exceed this many steps, it becomes a loop, which compiles
# faster. The loop costs two cycles per vector. That matters more when each result is the sum of
# only a few products, so the limit is higher then.
_UNROLLED_STEPS, _UNROLLED_STEPS_OF_SHORT_SUMS, _SHORT_SUM = 112, 280, 12
_INTERLEAVED_CHAINS = 4


class ResultVector(NamedTuple):
    values: Value
    lanes: int  # How many of the values are to be stored.
    offset: tuple[int, ...]  # From the emitter's position, along each axis of the grid.


class EpilogueEmitter:
    """Emits an epilogue at one position of its grid, for vectors at constant offsets from there."""

    def __init__(
        self, epilogue: Epilogue, target: Target, pointers: Sequence[Value], *position: Value
    ) -> None:
        self._epilogue = epilogue
        self._target = target
        self._pointers = [
            pointer + sum(i * stride for i, stride in zip(position, strides, strict=True) if stride)
            for pointer, strides in zip(pointers, epilogue.strides, strict=True)
        ]
        self._evaluate = operations.FormulaOpEmitter(target, epilogue.steps)
        self._shared: dict[tuple[int, int, int], Value] = {}  # By step, column and lanes.
        self._steps, self._saturation = epilogue.without_saturation()

    def store(self, result: Value, count: int, *offset: int) -> None:
        """Apply the formula to a vector of results, and store the first `count` lanes."""
        self.store_all([ResultVector(result, count, offset)])

    def store_all(self, results: Iterable[ResultVector]) -> None:
        """Like `store`, for several vectors of one type."""
        dtype, parts = self._epilogue.steps[-1].dtype, list(results)
        if self._saturation:
            parts = [part for result in parts for part in _in_registers(result, self._target.lanes)]
        for start in range(0, len(parts), self._group_size):
            group = parts[start : start + self._group_size]
            finished = self.evaluate(group)
            if self._saturation:
                self._write(self._saturated(finished, self._saturation), group)
                continue
            for values, result in zip(finished, group, strict=True):
                self._write(values.cast("zext", memory_type(dtype, values.type.lanes)), [result])

    def evaluate(self, results: Sequence[ResultVector]) -> list[Value]:
        """Apply the formula, up to any final saturation, and store nothing."""
        return [values[len(self._steps) - 1] for values in self._compute(results)]

    @property
    def _group_size(self) -> int:
        """How many vectors to process at once: to fill a packed register, or to hide latency."""
        if self._saturation:
            return 4 // np.dtype(self._saturation.dtype).itemsize
        return _INTERLEAVED_CHAINS if self._epilogue.has_long_chains else 1

    def store_lines(
        self,
        lines: Sequence[Sequence[Value]],
        pitch: int,
        results_of: Callable[[Sequence[Value]], list[ResultVector]],
        products: int,
    ) -> None:
        """Store a tile whose lines are `pitch` apart. Each result sums `products` products."""

        def store_some(emitter: EpilogueEmitter, some: Sequence[Sequence[Value]]) -> None:
            if not is_static(pitch):  # Offsets must be constant for adjacent stores to merge.
                for index, line in enumerate(some):
                    emitter.moved(index * pitch).store_all(results_of(line))
                return
            emitter.store_all(
                result._replace(offset=(result.offset[0] + index * pitch, *result.offset[1:]))
                for index, line in enumerate(some)
                for result in results_of(line)
            )

        f, vector, count = lines[0][0].function, lines[0][0].type, len(lines[0])
        group_lines = max(self._group_size // count, 1)
        limit = _UNROLLED_STEPS if products > _SHORT_SUM else _UNROLLED_STEPS_OF_SHORT_SUMS
        if len(lines) * count * self._epilogue.steps_per_vector <= limit:
            group_lines = len(lines)
        if group_lines >= len(lines):
            store_some(self, lines)
            return
        spilled, size = f.stack_slot(vector, len(lines) * count), vector.lanes * vector.bits // 8
        for index, values in enumerate(values for line in lines for values in line):
            (spilled + index * size).store(values)
        self.compute_shared(results_of(lines[0]))
        with f.tiles(len(lines), group_lines) as first:
            read = spilled + first * (count * size)
            loaded = [(read + index * size).load(vector) for index in range(group_lines * count)]
            some = [loaded[start : start + count] for start in range(0, len(loaded), count)]
            store_some(self.moved(first * pitch), some)

    def moved(self, distance: Index) -> "EpilogueEmitter":
        """An emitter further along the grid's first axis. It reuses the shared steps."""
        other, pairs = copy(self), zip(self._pointers, self._epilogue.strides, strict=True)
        other._pointers = [x + distance * strides[0] if strides[0] else x for x, strides in pairs]
        return other

    def storing_at(self, address: Value) -> "EpilogueEmitter":
        """An emitter that reads the same operands, and has its target somewhere else."""
        other = copy(self)
        other._pointers = [address, *self._pointers[1:]]
        return other

    def prefetch(self, *offset: int) -> None:
        """Prefetch a part of the target that will soon be written."""
        (self._pointers[0] + self._byte_offset(0, offset)).prefetch()

    def compute_shared(self, results: Iterable[ResultVector]) -> None:
        """Hoist the steps that all results in these columns share out of a loop or a branch."""
        self._compute(list(results), only_shared=True)

    def _saturated(self, parts: Sequence[Value], saturation: Saturation) -> Value:
        dtype, low, high, lookup = saturation
        values, sign = vectors.saturated(self._target, parts, dtype), "us"[dtype != "uint8"]
        values = values.intrinsic(f"{sign}max", low) if low > np.iinfo(dtype).min else values
        values = values.intrinsic(f"{sign}min", high) if high < np.iinfo(dtype).max else values
        return self._look_up(lookup, values) if lookup else values

    def _write(self, values: Value, results: Sequence[ResultVector]) -> None:
        """Store the final values. Results that are adjacent in memory share one store."""
        lanes, width = results[0].values.type.lanes, values.type.bits // 8
        runs: list[list[int]] = []  # Each is [first lane, number of lanes, byte offset].
        for index, result in enumerate(results):
            start, offset = index * lanes, self._byte_offset(0, result.offset)
            first, count, at = runs[-1] if runs else (0, -1, 0)
            if first + count == start and at + count * width == offset:
                runs[-1][1] += result.lanes
            else:
                runs.append([start, result.lanes, offset])
        for first, count, at in runs:
            (self._pointers[0] + at).store(values.part(first, count))

    def _compute(
        self, results: Sequence[ResultVector], only_shared: bool = False
    ) -> list[dict[int, Value]]:
        """For each result, the values of the steps."""
        computed: list[dict[int, Value]] = [{} for _ in results]
        for index, step in enumerate(self._steps):
            if index in self._epilogue.shared_steps:
                pairs = zip(computed, results, strict=True)
                outputs = [self._shared_value(index, *pair) for pair in pairs]
            elif only_shared:
                continue
            elif step.operation in operations.LONG_CHAINS:
                inputs = [values[step.arguments[0]] for values in computed]
                outputs = self._evaluate_joined(step, inputs)
            else:
                outputs = [self._value(step, *x) for x in zip(computed, results, strict=True)]
            for values, output in zip(computed, outputs, strict=True):
                values[index] = output
        return computed

    def _shared_value(self, index: int, values: Mapping[int, Value], result: ResultVector) -> Value:
        key = index, result.offset[-1], result.values.type.lanes
        if key not in self._shared:
            self._shared[key] = self._value(self._steps[index], values, result)
        return self._shared[key]

    def _evaluate_joined(self, step: FormulaOp, arguments: Sequence[Value]) -> list[Value]:
        lanes = arguments[0].type.lanes
        joined = self._evaluate(step, {step.arguments[0]: vectors.concatenated(arguments)})
        return [joined.part(start, lanes) for start in range(0, joined.type.lanes, lanes)]

    def _value(self, step: FormulaOp, values: Mapping[int, Value], result: ResultVector) -> Value:
        lanes = result.values.type.lanes
        wanted = operations.register_type(step.dtype, lanes)
        if step.operation == "result":
            return vectors.convert(result.values, True, wanted)
        if step.operation == "constant":
            is_bits = step.dtype == "float16"
            number = int(np.float16(step.number).view(np.int16)) if is_bits else step.number
            return result.values.function.constant(wanted, number)
        if step.operation == "byte_lookup":
            return self._look_up(step, values[step.arguments[0]])
        if step.operation not in ("read", "lookup"):
            return self._evaluate(step, values)
        pointer = 1 + int(step.number)
        address = self._pointers[pointer] + self._byte_offset(pointer, result.offset)
        load = address.load_constant if self._epilogue.constants[pointer] else address.load
        if step.operation == "lookup":
            loaded = lookups.gather(address, values[step.arguments[0]], memory_type(step.dtype))
        elif self._epilogue.strides[pointer][-1]:
            loaded = load(memory_type(step.dtype, lanes))
        else:
            loaded = load(memory_type(step.dtype)).splat(lanes)
        return loaded.compare("ne", 0) if step.dtype == "bool" else loaded

    def _look_up(self, step: FormulaOp, indices: Value) -> Value:
        return lookups.look_up_bytes(self._target, self._pointers[1 + int(step.number)], indices)

    def _byte_offset(self, pointer: int, offset: Sequence[int]) -> int:
        pairs = zip(offset, self._epilogue.strides[pointer], strict=True)
        return sum(at * stride for at, stride in pairs if at and stride)


def _in_registers(result: ResultVector, lanes: int) -> list[ResultVector]:
    values, count, (*outer, inner) = result
    if values.type.lanes <= lanes:
        return [result]
    return [
        ResultVector(values.part(start, lanes), min(count - start, lanes), (*outer, inner + start))
        for start in range(0, count, lanes)
    ]
