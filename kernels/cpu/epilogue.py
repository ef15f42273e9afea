"""Apply a formula to vectors of results, and store them: the last part of most routines."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lucilite.kernels.cpu import operations, vectors
from lucilite.kernels.cpu.ir import Type, Value
from lucilite.kernels.cpu.routine import UnsupportedError
from lucilite.kernels.cpu.target import Target
from lucilite.kernels.formula import Formula, Step
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import dense_strides
from lucilite.models.graph import Shape


@dataclass(frozen=True)
class Epilogue:
    """Sees the target as a grid whose last axis runs along the vector.

    Its pointers are the target's, then those of the formula's operands.
    """

    steps: tuple[Step, ...]
    strides: tuple[tuple[int, ...], ...]  # For each pointer, in bytes along each axis of the grid.

    @classmethod
    def of(cls, formula: Formula, target: Operand, splits: Sequence[int]) -> Self:
        """`splits` are the axes of the target at which a new axis of the grid begins."""
        if not operations.supports(formula.steps):
            raise UnsupportedError
        bounds = list(zip([0, *splits], [*splits, target.rank], strict=True))
        by_position = [target, *formula.broadcast_operands()]
        strides = tuple(
            _grid_strides(x, target.shape, bounds) if x in by_position else (0,) * len(bounds)
            for x in (target, *formula.operands)
        )
        return cls(formula.steps, strides)

    @property
    def pointer_count(self) -> int:
        return len(self.strides)

    @property
    def cycles(self) -> float:
        """A rough cost of one vector."""
        return len(self.steps) / 2

    def at(self, target: Target, pointers: Sequence[Value], *position: Value) -> "Site":
        moved = []
        for pointer, strides in zip(pointers, self.strides, strict=True):
            terms = zip(position, strides, strict=True)
            moved.append(pointer + sum(index * stride for index, stride in terms if stride))
        return Site(self, operations.Evaluator(target, self.steps), moved)


@dataclass(frozen=True)
class Site:
    """An epilogue at one position, from which nearby vectors are at fixed offsets."""

    epilogue: Epilogue
    evaluate: operations.Evaluator
    pointers: Sequence[Value]

    def store(self, result: Value, count: int, *offset: int) -> None:
        """Finish a vector of results, and store its first `count` lanes."""
        values: list[Value] = []
        for step in self.epilogue.steps:
            values.append(self._value(step, values, result, offset))
        stored = values[-1].cast("zext", Type.of(self.epilogue.steps[-1].dtype, result.type.lanes))
        self._address(0, offset).store(stored.part(0, count))

    def _value(
        self, step: Step, values: Sequence[Value], result: Value, offset: Sequence[int]
    ) -> Value:
        lanes = result.type.lanes
        wanted = operations.register_type(step.dtype, lanes)
        if step.operation == "result":
            return vectors.convert(result, True, wanted)
        if step.operation == "constant":
            return result.function.constant(wanted, step.number)
        if step.operation not in ("read", "lookup"):
            return self.evaluate(step, values)
        pointer = 1 + int(step.number)
        address = self._address(pointer, offset)
        if step.operation == "lookup":
            loaded = vectors.gather(address, values[step.arguments[0]], Type.of(step.dtype))
        elif self.epilogue.strides[pointer][-1]:
            loaded = address.load(Type.of(step.dtype, lanes))
        else:
            loaded = address.load(Type.of(step.dtype)).splat(lanes)
        return loaded.compare("ne", 0) if step.dtype == "bool" else loaded

    def _address(self, pointer: int, offset: Sequence[int]) -> Value:
        return self.pointers[pointer] + int(np.dot(offset, self.epilogue.strides[pointer]))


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
