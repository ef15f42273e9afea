"""Choose a routine for each primitive."""

from collections.abc import Callable, Sequence
from typing import Any

from lucilite.kernels.cpu.contraction import contraction_task
from lucilite.kernels.cpu.copy import copy_task
from lucilite.kernels.cpu.elementwise import elementwise_task
from lucilite.kernels.cpu.interpolation import interpolation_task
from lucilite.kernels.cpu.program import CpuProgram
from lucilite.kernels.cpu.reduction import reduction_task
from lucilite.kernels.cpu.routine import MAX_SCRATCH_BYTES, Task, UnsupportedError
from lucilite.kernels.cpu.sliding import sliding_task
from lucilite.kernels.cpu.target import Target, choose_target
from lucilite.kernels.cpu.winograd import winograd_task
from lucilite.kernels.primitives import (
    Contraction,
    Copy,
    Depthwise,
    Elementwise,
    Interpolation,
    Pool,
    Primitive,
    Reduction,
)

_MOST_THREADS = 256

# The ways to run each primitive. Of those that serve a case, the one with the fewest cycles wins.
_WAYS: dict[type, Sequence[Callable[[Any, Target], Task]]] = {
    Copy: [copy_task],
    Elementwise: [elementwise_task],
    Reduction: [reduction_task],
    Contraction: [contraction_task, winograd_task],
    Depthwise: [sliding_task],
    Pool: [sliding_task],
    Interpolation: [interpolation_task],
}


class CpuBackend:
    name = "cpu"
    device = "CPU"
    fallback = None

    def __init__(self, threads: int) -> None:
        self._threads = min(threads, _MOST_THREADS)
        self._target = choose_target()

    def accepts(self, primitive: Primitive) -> bool:
        return bool(self._candidates(primitive))

    def compile(self, primitives: Sequence[Primitive], *_: object) -> CpuProgram:
        tasks = [min(self._candidates(each), key=lambda task: task.cycles) for each in primitives]
        return CpuProgram(tasks, self._target, self._threads)

    def _candidates(self, primitive: Primitive) -> list[Task]:
        tasks = []
        for way in _WAYS.get(type(primitive), ()):
            try:
                tasks.append(way(primitive, self._target))
            except UnsupportedError:
                continue
        return [task for task in tasks if task.scratch_bytes <= MAX_SCRATCH_BYTES]
