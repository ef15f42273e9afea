"""Apply a formula to vectors of results, and store them: the last part of most routines."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lucilite.kernels.cpu import lookups, operations, vectors
from lucilite.kernels.cpu.ir import Type, Value
from lucilite.kernels.cpu.routine import UnsupportedError
from lucilite.kernels.cpu.target import Target
from lucilite.kernels.formula import Formula, Step
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import dense_strides
from lucilite.models.graph import Shape

# A tile whose epilogue would have more steps than this in all is finished in a loop, which compiles
# faster. That costs two cycles a vector, so sums of few products are allowed more.
_UNROLLED_STEPS, _UNROLLED_STEPS_OF_BRIEF_SUMS, _BRIEF_SUM = 112, 280, 12
_CHAIN_STEPS = 16  # What a function such as exp costs.


class Result(NamedTuple):
    values: Value
    lanes: int  # How many of the values are to be stored.
    offset: tuple[int, ...]  # From the site, along each axis of the grid.


class Saturation(NamedTuple):
    """A last clamp and cast of int32 values. Several vectors share the instructions for those."""

    dtype: str
    low: int
    high: int
    lookup: Step | None  # A table that the bytes then go through.


@dataclass(frozen=True)
class Epilogue:
    """Sees the target as a grid whose last axis runs along the vector.

    Its pointers are the target's, then those of the formula's operands.
    """

    steps: tuple[Step, ...]
    strides: tuple[tuple[int, ...], ...]  # For each pointer, in bytes along each axis of the grid.
    constants: tuple[bool, ...]  # For each pointer, whether its memory never changes.

    @classmethod
    def of(cls, formula: Formula, target: Operand, splits: Sequence[int]) -> Self:
        """`splits` are the axes of the target at which a new axis of the grid begins."""
        if not operations.supports(formula.steps):
            raise UnsupportedError
        bounds = list(zip([0, *splits], [*splits, target.rank], strict=True))
        operands, by_position = [target, *formula.operands], [target, *formula.broadcast_operands()]
        strides = tuple(
            _grid_strides(x, target.shape, bounds) if x in by_position else (0,) * len(bounds)
            for x in operands
        )
        return cls(formula.steps, strides, tuple(x.value is not None for x in operands))

    @property
    def pointer_count(self) -> int:
        return len(self.strides)

    @property
    def cycles(self) -> float:
        """A rough cost of one vector."""
        chains = sum(step.operation in operations.LONG_CHAINS for step in self.steps)
        return (self.own_steps + _CHAIN_STEPS * chains) * 0.8

    @property
    def own_steps(self) -> int:
        return len(self.steps) - len(self.shared_steps)

    @cached_property
    def shared_steps(self) -> set[int]:
        """Those whose values are the same all along every axis of the grid but the last."""
        shared: set[int] = set()
        for index, step in enumerate(self.steps):
            moves = step.operation == "read" and any(self.strides[1 + int(step.number)][:-1])
            if not moves and step.operation != "result" and shared.issuperset(step.arguments):
                shared.add(index)
        return shared

    def without_saturation(self) -> tuple[Sequence[Step], Saturation | None]:
        """The steps to compute vector by vector, and what is left to do after those."""
        lookup = self.steps[-1] if self.steps[-1].operation == "byte_lookup" else None
        *earlier, last = self.steps[: lookup.arguments[0] + 1] if lookup else self.steps
        if last.operation == "cast" and last.dtype in ("int8", "uint8", "int16"):
            limits, (position,) = {}, last.arguments
            for operation in ("minimum", "maximum"):
                step = earlier[position]
                if step.operation == operation and step.dtype == "int32":
                    limits[operation], position = earlier[step.arguments[1]], step.arguments[0]
            if [limit.operation for limit in limits.values()] == ["constant"] * 2:
                high, low = (int(limit.number) for limit in limits.values())
                if np.iinfo(last.dtype).min <= low <= high <= np.iinfo(last.dtype).max:
                    return earlier[: position + 1], Saturation(last.dtype, low, high, lookup)
        return self.steps, None

    def at(self, target: Target, pointers: Sequence[Value], *position: Value) -> "Site":
        moved = []
        for pointer, strides in zip(pointers, self.strides, strict=True):
            terms = zip(position, strides, strict=True)
            moved.append(pointer + sum(index * stride for index, stride in terms if stride))
        return Site(self, target, moved)


class Site:
    """An epilogue at one position, from which nearby vectors are at fixed offsets."""

    def __init__(self, epilogue: Epilogue, target: Target, pointers: Sequence[Value]) -> None:
        self._epilogue = epilogue
        self._target = target
        self._pointers = pointers
        self._evaluate = operations.Evaluator(target, epilogue.steps)
        self._shared: dict[tuple[int, int, int], Value] = {}  # By step, column and lanes.
        self._steps, self._saturation = epilogue.without_saturation()

    def store(self, result: Value, count: int, *offset: int) -> None:
        """Finish a vector of results, and store its first `count` lanes."""
        self.store_all([Result(result, count, offset)])

    def store_all(self, results: Iterable[Result]) -> None:
        """The vectors must be of one type."""
        dtype, parts = self._epilogue.steps[-1].dtype, list(results)
        if self._saturation:
            parts = [part for result in parts for part in _in_registers(result, self._target.lanes)]
        for start in range(0, len(parts), self._together):
            group = parts[start : start + self._together]
            finished = [values[len(self._steps) - 1] for values in self._compute(group)]
            if self._saturation:
                self._write(self._saturated(finished, self._saturation), group)
                continue
            for values, result in zip(finished, group, strict=True):
                self._write(values.cast("zext", Type.of(dtype, values.type.lanes)), [result])

    @property
    def _together(self) -> int:
        """How many vectors are best finished side by side."""
        if self._saturation:
            return 4 // np.dtype(self._saturation.dtype).itemsize
        has_chains = any(step.operation in operations.LONG_CHAINS for step in self._steps)
        return self._target.registers // 8 if has_chains else 1

    def store_lines(
        self,
        lines: Sequence[Sequence[Value]],
        pitch: int,
        results_of: Callable[[Sequence[Value]], list[Result]],
        products: int,
    ) -> None:
        """Finish a tile, whose lines are `pitch` apart along the first axis of the grid."""

        def store_some(site: Site, some: Sequence[Sequence[Value]]) -> None:
            site.store_all(
                result._replace(offset=(result.offset[0] + index * pitch, *result.offset[1:]))
                for index, line in enumerate(some)
                for result in results_of(line)
            )

        f, vector, count = lines[0][0].function, lines[0][0].type, len(lines[0])
        together = max(self._together // count, 1)
        most = _UNROLLED_STEPS if products > _BRIEF_SUM else _UNROLLED_STEPS_OF_BRIEF_SUMS
        if len(lines) * count * self._epilogue.cycles <= most * 0.8:
            together = len(lines)
        if together >= len(lines):
            store_some(self, lines)
            return
        parked, size = f.stack_slot(vector, len(lines) * count), vector.lanes * vector.bits // 8
        for index, values in enumerate(values for line in lines for values in line):
            (parked + index * size).store(values)
        self.compute_shared(results_of(lines[0]))
        with f.tiles(len(lines), together) as first:
            read = parked + first * (count * size)
            loaded = [(read + index * size).load(vector) for index in range(together * count)]
            strides = (each[0] * pitch for each in self._epilogue.strides)
            moved = [x + first * stride for x, stride in zip(self._pointers, strides, strict=True)]
            some = [loaded[start : start + count] for start in range(0, len(loaded), count)]
            line = copy(self)
            line._pointers = moved
            store_some(line, some)

    def prefetch(self, *offset: int) -> None:
        """Start to fetch a part of the target that will soon be stored."""
        (self._pointers[0] + self._byte_offset(0, offset)).prefetch()

    def compute_shared(self, results: Iterable[Result]) -> None:
        """Ahead of a loop or a branch, whatever all results in these columns have in common."""
        self._compute(list(results), only_shared=True)

    def _saturated(self, parts: Sequence[Value], saturation: Saturation) -> Value:
        dtype, low, high, lookup = saturation
        values, sign = vectors.saturated(self._target, parts, dtype), "us"[dtype != "uint8"]
        values = values.intrinsic(f"{sign}max", low) if low > np.iinfo(dtype).min else values
        values = values.intrinsic(f"{sign}min", high) if high < np.iinfo(dtype).max else values
        return self._look_up(lookup, values) if lookup else values

    def _write(self, values: Value, results: Sequence[Result]) -> None:
        """Store the values of these results, those that are neighbours in memory as one."""
        lanes, width = results[0].values.type.lanes, values.type.bits // 8
        runs: list[list[int]] = []  # Each a first lane, a count of them, and a byte offset.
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
        self, results: Sequence[Result], only_shared: bool = False
    ) -> list[dict[int, Value]]:
        """For each result, the values of the steps."""
        computed: list[dict[int, Value]] = [{} for _ in results]
        for index, step in enumerate(self._steps):
            if index in self._epilogue.shared_steps:
                news = [self._shared_value(index, *x) for x in zip(computed, results, strict=True)]
            elif only_shared:
                continue
            elif step.operation in operations.LONG_CHAINS:
                news = self._side_by_side(step, [values[step.arguments[0]] for values in computed])
            else:
                news = [self._value(step, *x) for x in zip(computed, results, strict=True)]
            for values, new in zip(computed, news, strict=True):
                values[index] = new
        return computed

    def _shared_value(self, index: int, values: Mapping[int, Value], result: Result) -> Value:
        key = index, result.offset[-1], result.values.type.lanes
        if key not in self._shared:
            self._shared[key] = self._value(self._steps[index], values, result)
        return self._shared[key]

    def _side_by_side(self, step: Step, arguments: Sequence[Value]) -> list[Value]:
        lanes = arguments[0].type.lanes
        joined = self._evaluate(step, {step.arguments[0]: vectors.concatenated(arguments)})
        return [joined.part(start, lanes) for start in range(0, joined.type.lanes, lanes)]

    def _value(self, step: Step, values: Mapping[int, Value], result: Result) -> Value:
        lanes = result.values.type.lanes
        wanted = operations.register_type(step.dtype, lanes)
        if step.operation == "result":
            return vectors.convert(result.values, True, wanted)
        if step.operation == "constant":
            return result.values.function.constant(wanted, step.number)
        if step.operation == "byte_lookup":
            return self._look_up(step, values[step.arguments[0]])
        if step.operation not in ("read", "lookup"):
            return self._evaluate(step, values)
        pointer = 1 + int(step.number)
        address = self._pointers[pointer] + self._byte_offset(pointer, result.offset)
        load = address.load_constant if self._epilogue.constants[pointer] else address.load
        if step.operation == "lookup":
            loaded = lookups.gather(address, values[step.arguments[0]], Type.of(step.dtype))
        elif self._epilogue.strides[pointer][-1]:
            loaded = load(Type.of(step.dtype, lanes))
        else:
            loaded = load(Type.of(step.dtype)).splat(lanes)
        return loaded.compare("ne", 0) if step.dtype == "bool" else loaded

    def _look_up(self, step: Step, indices: Value) -> Value:
        return lookups.look_up_bytes(self._target, self._pointers[1 + int(step.number)], indices)

    def _byte_offset(self, pointer: int, offset: Sequence[int]) -> int:
        return sum(map(math.prod, zip(offset, self._epilogue.strides[pointer], strict=True)))


def _in_registers(result: Result, lanes: int) -> list[Result]:
    values, count, (*outer, inner) = result
    if values.type.lanes <= lanes:
        return [result]
    return [
        Result(values.part(start, lanes), min(count - start, lanes), (*outer, inner + start))
        for start in range(0, count, lanes)
    ]


def extended(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def _grid_strides(
    operand: Operand, shape: Shape, bounds: Sequence[tuple[int, int]]
) -> tuple[int, ...]:
    """Along each axis of the grid, an operand must either keep in step or stay where it is."""
    own = extended(operand.shape, len(shape))
    sizes = tuple(math.prod(own[start:stop]) for start, stop in bounds)
    if any(size > 1 and own[a:b] != shape[a:b] for size, (a, b) in zip(sizes, bounds, strict=True)):
        raise UnsupportedError
    width = operand.type.dtype.itemsize
    pairs = zip(sizes, dense_strides(sizes), strict=True)
    return tuple(stride * width if size > 1 else 0 for size, stride in pairs)
