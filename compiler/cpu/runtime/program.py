"""A program image with its machine code loaded, ready to be bound to memory.

Running it takes a single call into native code, unless a guard fails or a loop runs for long.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lucilite.compiler.backend import CompilerError, Source
from lucilite.compiler.cache.program_image import JUMP, HeaderField, ProgramImage, RecordField
from lucilite.compiler.cpu.runtime import jit
from lucilite.compiler.cpu.target import Target
from lucilite.kernels.deadline import check_time
from lucilite.kernels.memory import Allocations
from lucilite.kernels.operand import Operand
from lucilite.models.element_type import Array

if TYPE_CHECKING:
    from lucilite.compiler.cpu.routine import Routine
    from lucilite.compiler.cpu.runtime.thread_pool import ThreadPool
    from lucilite.kernels.primitives import Guard

_Runner = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)


class _TableAddress(ctypes.c_void_p):
    """The address of a program's table. It keeps alive all the memory that the table refers to."""

    referents: object


class CpuProgram:
    """An image from the cache has no `routines`, and makes its `guards` only if one fails."""

    def __init__(
        self,
        image: ProgramImage,
        routines: Sequence[Routine],
        guards: Callable[[], Sequence[Guard]],
        target: Target,
        cache_folder: Path | None,
    ) -> None:
        self.image = image
        self.routines = routines
        self._guards = guards
        self._code = jit.load(image.routines, routines, cache_folder)
        self._pool: ThreadPool | None = None
        if image.threads > 1:
            from lucilite.compiler.cpu.runtime.thread_pool import shared_pool

            self._pool = shared_pool(image.threads - 1, target, cache_folder)
        self.scratch_bytes = image.scratch_stride * image.threads
        self.copies: Allocations = {each.digest: each.memory.size for each in image.constants}

    def sources(self) -> list[Source]:
        numbers = self.image.instructions[:, RecordField.CODE].tolist()
        routines = [self.routines[number] for number in numbers if number != JUMP]
        return [Source(f"{each.kind}.ll", each.render()) for each in routines]

    def bind(self, arrays: Mapping[Operand, Array], scratch: Array) -> Callable[[], object]:
        return self._bind(arrays, scratch)[0]

    def bind_movable(
        self, arrays: Mapping[Operand, Array], scratch: Array, regions: Sequence[Array]
    ) -> Callable[[Sequence[int]], object]:
        """Like `bind`, but each call takes a new address for each of these regions of the arena.

        The tensors within a region move with it. No jump or guard may read one of them.
        """
        run, arguments = self._bind(arrays, scratch)
        starts, sizes = np.array([(each.ctypes.data, each.nbytes) for each in regions]).T
        tensors = arguments - self.image.offsets  # Their addresses, or 0 for a size.
        order = np.argsort(starts)
        nearest = order[np.searchsorted(starts[order], tensors, "right") - 1]
        moved = np.flatnonzero((tensors >= starts[nearest]) & (tensors < (starts + sizes)[nearest]))
        owners, offsets = nearest[moved], (arguments - starts[nearest])[moved]

        def run_at(addresses: Sequence[int]) -> None:
            arguments[moved] = np.array(addresses)[owners] + offsets
            run()

        return run_at

    def _bind(
        self, arrays: Mapping[Operand, Array], scratch: Array
    ) -> tuple[Callable[[], object], Array]:
        """The call, and the table from which its routines read their arguments."""
        image = self.image
        memory = [*(arrays[x] for x in image.tensors), *(each.memory for each in image.constants)]
        addresses = [array.ctypes.data for array in memory]
        arguments = np.array([*addresses, 0], np.int64)[image.references] + image.offsets
        words = self._table_words(arguments, scratch)
        table = _TableAddress(words.ctypes.data)
        table.referents = self, words, arguments, memory, scratch

        runner = _Runner(self._code[0].address)
        run: Callable[[], int] = partial(runner, table, ctypes.c_int64(0))
        if self._pool:
            run = partial(_run_with_pool, self._pool, run)
        if JUMP not in image.instructions[:, RecordField.CODE]:
            return run, arguments
        destinations = image.instructions[:, RecordField.DESTINATION].tolist()
        handlers = {
            at: partial(self._handle_guard, number, [memory[each] for each in tensors])
            for number, (at, *tensors) in enumerate(image.guards)
        }

        def run_and_resume() -> None:
            paused = run()
            while paused:
                check_time()
                if (at := paused - 1) in handlers:
                    handlers[at]()
                paused = runner(table, destinations[at])

        return run_and_resume, arguments

    def _handle_guard(self, number: int, tensors: Sequence[Array]) -> None:
        guards = self._guards()
        if len(guards) != len(self.image.guards):  # No pass may add, drop or reorder guards.
            raise CompilerError("a stored program's checks do not match its model's")
        guard, arrays = guards[number], iter(tensors)
        values = (x.value for x in guard.check_operands)
        guard.otherwise(*[next(arrays) if value is None else value for value in values])

    def _table_words(self, arguments: Array, scratch: Array) -> Array:
        image = self.image
        words = np.empty(len(HeaderField) + image.instructions.size, np.int64)
        words[HeaderField.RECORDS] = len(image.instructions)
        words[HeaderField.POOL] = self._pool.address if self._pool else 0
        words[HeaderField.SCRATCH] = scratch.ctypes.data
        words[HeaderField.SCRATCH_STRIDE] = image.scratch_stride
        records = words[len(HeaderField) :].reshape(image.instructions.shape)
        records[...] = image.instructions
        numbers, first, *_ = image.instructions.T
        code = np.array([*(each.address for each in self._code), 0])  # JUMP picks the last.
        records[:, RecordField.CODE] = code[numbers]
        tables = arguments.ctypes.data + 8 * first
        records[:, RecordField.ARGUMENTS] = np.where(numbers == JUMP, arguments[first], tables)
        return words


def _run_with_pool(pool: ThreadPool, run: Callable[[], int]) -> int:
    if not pool.is_running:
        pool.start()
    return run()
