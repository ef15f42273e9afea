"""Choose a routine for each primitive."""

from collections.abc import Callable, Sequence
from typing import Any

from lucilite.kernels.cpu.block_product import block_product_task
from lucilite.kernels.cpu.contraction import contraction_task
from lucilite.kernels.cpu.copy import copy_task
from lucilite.kernels.cpu.elementwise import elementwise_task
from lucilite.kernels.cpu.indexed import blocks_task
from lucilite.kernels.cpu.interpolation import interpolation_task
from lucilite.kernels.cpu.jumps import Jump, guarded, looped
from lucilite.kernels.cpu.matrix_product import matrix_product_task
from lucilite.kernels.cpu.operations import supports
from lucilite.kernels.cpu.program import CpuProgram
from lucilite.kernels.cpu.ranking import ranking_task
from lucilite.kernels.cpu.reduction import reduction_task
from lucilite.kernels.cpu.routine import MAX_SCRATCH_BYTES, Task, UnsupportedError
from lucilite.kernels.cpu.sliding import sliding_task
from lucilite.kernels.cpu.target import Target, choose_target
from lucilite.kernels.cpu.transposition import transposition_task
from lucilite.kernels.cpu.winograd import winograd_task
from lucilite.kernels.primitives import (
    Assign,
    BlockProduct,
    Contraction,
    Copy,
    Depthwise,
    Elementwise,
    Gather,
    Guard,
    Interpolation,
    Loop,
    MatrixProduct,
    Pool,
    Primitive,
    Ranking,
    Reduction,
    Scatter,
    flattened,
)

_MOST_THREADS = 256

# The ways to run each primitive. Of those that serve a case, the one with the fewest cycles wins.
_WAYS: dict[type, Sequence[Callable[[Any, Target], Task]]] = {
    Copy: [copy_task, transposition_task],
    Elementwise: [elementwise_task],
    Reduction: [reduction_task],
    Assign: [lambda assign, target: copy_task(assign.copy, target)],
    Gather: [blocks_task],
    Scatter: [blocks_task],
    Ranking: [ranking_task],
    MatrixProduct: [matrix_product_task],
    BlockProduct: [block_product_task],
    Contraction: [contraction_task, winograd_task],
    Depthwise: [sliding_task],
    Pool: [sliding_task],
    Interpolation: [interpolation_task],
}


class CpuBackend:
    name = "cpu"
    device = "CPU"
    fallback = None
    works_in_arena = True

    def __init__(self, threads: int) -> None:
        self._threads = min(threads, _MOST_THREADS)
        self._target = choose_target()
        self._weighed: dict[Primitive, list[Task]] = {}  # By `accepts`, for the next `compile`.

    def accepts(self, primitive: Primitive) -> bool:
        if isinstance(primitive, Elementwise):  # Fusion asks often, and a task takes long to make.
            return supports(primitive.formula.steps)
        work = (x for x in flattened([primitive]) if not isinstance(x, Guard | Loop))
        return all(map(self._candidates, work))

    def compile(self, primitives: Sequence[Primitive], *_: object) -> CpuProgram:
        instructions = self._instructions(primitives)
        self._weighed.clear()
        return CpuProgram(instructions, self._target, self._threads)

    def _instructions(self, primitives: Sequence[Primitive]) -> list[Task | Jump]:
        listed: list[Task | Jump] = []
        for each in primitives:
            if isinstance(each, Loop):
                test, body = self._instructions(each.test), self._instructions(each.body)
                listed += looped(test, each.condition, body)
            elif isinstance(each, Guard):
                listed.append(guarded(each))
            else:
                listed.append(min(self._candidates(each), key=lambda task: task.cycles))
        return listed

    def _candidates(self, primitive: Primitive) -> list[Task]:
        if primitive not in self._weighed:
            self._weighed[primitive] = self._tasks_for(primitive)
        return self._weighed[primitive]

    def _tasks_for(self, primitive: Primitive) -> list[Task]:
        tasks = []
        for way in _WAYS.get(type(primitive), ()):
            try:
                tasks.append(way(primitive, self._target))
            except UnsupportedError:
                continue
        return [task for task in tasks if task.scratch_bytes <= MAX_SCRATCH_BYTES]
