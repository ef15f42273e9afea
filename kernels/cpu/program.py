"""A run of tasks, which takes one native call."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from lucilite.kernels.backend import Source
from lucilite.kernels.cpu import jit
from lucilite.kernels.cpu.dispatch import Header, Record, RunProgram
from lucilite.kernels.cpu.routine import Pointer, Task, round_up
from lucilite.kernels.cpu.target import Target
from lucilite.kernels.cpu.workers import Workers, workers
from lucilite.kernels.memory import aligned_copy
from lucilite.kernels.operand import Operand
from lucilite.models.element_type import Array

_SMALLEST_CHUNK_CYCLES = 4000
_CHUNKS_PER_THREAD = 4  # More than one, so that a thread that is held up holds up little.

_Runner = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class _Table(ctypes.c_void_p):
    """The address of a bound program, holding on to all the memory that it refers to."""

    referents: object


class CpuProgram:
    def __init__(self, tasks: Sequence[Task], target: Target, threads: int) -> None:
        self.tasks = tasks
        self._runner, *self._code = jit.load(RunProgram(target), *(task.routine for task in tasks))
        self._pointers = [list(map(_with_constants_packed, task.pointers)) for task in tasks]
        self._chunks = [_chunks(task, threads) for task in tasks]
        is_shared = max(self._chunks, default=1) > 1
        self._workers = workers(threads - 1, target) if is_shared else None
        self._scratch_stride = round_up(max((task.scratch_bytes for task in tasks), default=0), 64)
        self.scratch_bytes = self._scratch_stride * (threads if is_shared else 1)

    def sources(self) -> list[Source]:
        routines = [task.routine for task in self.tasks]
        names = [type(each).__name__.removesuffix("Routine").lower() for each in routines]
        return [Source(f"{name}.ll", x.render()) for name, x in zip(names, routines, strict=True)]

    def bind(self, arrays: Mapping[Operand, Array], scratch: Array) -> Callable[[], object]:
        used = [[arrays[x] if isinstance(x, Operand) else x for x in row] for row in self._pointers]
        addresses = np.array([array.ctypes.data for row in used for array in row], np.uint64)

        words = np.zeros(len(Header) + len(Record) * len(self.tasks), np.uint64)
        words[Header.TASKS] = len(self.tasks)
        words[Header.TEAM] = self._workers.address if self._workers else 0
        words[Header.SCRATCH] = scratch.ctypes.data
        words[Header.SCRATCH_STRIDE] = self._scratch_stride
        records = words[len(Header) :].reshape(-1, len(Record))
        records[:, Record.CODE] = [code.address for code in self._code]
        records[:, Record.POINTERS] = (
            addresses.ctypes.data + 8 * np.cumsum([0, *map(len, used)])[:-1]
        )
        records[:, Record.ITEMS] = [task.items for task in self.tasks]
        records[:, Record.CHUNKS] = self._chunks

        table = _Table(words.ctypes.data)
        table.referents = self, words, addresses, used, scratch
        call = partial(_Runner(self._runner.address), table)
        return partial(_call_with_workers, self._workers, call) if self._workers else call


def _with_constants_packed(pointer: Pointer) -> Operand | Array:
    if isinstance(pointer, Operand):
        return pointer if pointer.value is None else aligned_copy(pointer.value)
    return aligned_copy(pointer())


def _chunks(task: Task, threads: int) -> int:
    worthwhile = int(task.cycles // _SMALLEST_CHUNK_CYCLES)
    count = min(task.items, threads * _CHUNKS_PER_THREAD, worthwhile) if threads > 1 else 1
    return count - count % threads if count > threads else max(count, 1)


def _call_with_workers(team: Workers, call: Callable[[], object]) -> None:
    if not team.are_running:
        team.start()
    call()
