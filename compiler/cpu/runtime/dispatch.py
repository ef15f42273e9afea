"""Generate the native dispatcher: the loop over a program's calls, and the workers' loop.

The work items of a call are divided into chunks, which the caller and the workers claim
atomically. The caller waits only for claimed chunks, never for a thread to show up, so it can
always finish alone. The enums give the layouts, in 64-bit words, of the shared tables.
"""

import enum

from lucilite.compiler.cache.program_image import HeaderField, RecordField
from lucilite.compiler.cpu.llvm.ir import (
    INT32,
    INT64,
    POINTER,
    VOID,
    Function,
    Type,
    Value,
    Variable,
)
from lucilite.compiler.cpu.routine import ENTRY, Routine
from lucilite.kernels.record import record

# Loops return to Python after about this many cycles, so that it can handle Ctrl-C and timeouts.
CYCLE_BUDGET = 2**24

_SPINS_PER_YIELD = 64
_SPINS_BEFORE_SLEEP = 8192  # A few hundred microseconds: longer than the gap between layers.


class PoolField(enum.IntEnum):
    """The state of a thread pool. Fields that change often have cache lines of their own."""

    WORKERS = 0
    ACQUIRE_LOCK = 1
    RELEASE_LOCK = 2
    YIELD = 3
    STOP = 4
    BUSY = 8
    UNCLAIMED = 16  # The range of unclaimed chunks: its start in the low half, its end in the high.
    PROGRAM = 17
    RECORD = 18
    FINISHED = 24
    WORKER_SLOTS = 32  # Two words per worker: whether it is asleep, and the lock that it sleeps on.


def _word(base: Value, index: int) -> Value:
    return base + 8 * index


def _worker_slot(pool: Value, worker: Value) -> Value:
    return _word(pool, PoolField.WORKER_SLOTS) + worker * 16


def _run_items(
    program: Value, record: Value, thread: Value | int, first: Value, last: Value
) -> None:
    stride = _word(program, HeaderField.SCRATCH_STRIDE).load(INT64)
    scratch = _word(program, HeaderField.SCRATCH).load(POINTER) + stride * thread
    code, pointers = (
        _word(record, field).load(POINTER) for field in (RecordField.CODE, RecordField.ARGUMENTS)
    )
    program.function.call(code, VOID, pointers, scratch, first, last)


def _is_jump_taken(jump: Value) -> Value:
    return _word(jump, RecordField.UNLESS).load(POINTER).load(Type("i8")).compare("eq", 0)


def _has_unclaimed(state: Value) -> Value:
    return (state & 0xFFFFFFFF) < (state >> 32)


def _take_chunks(pool: Value, thread: Value | int, from_front: bool) -> None:
    """The caller and the workers start from opposite ends, so each keeps its rows in its cache."""
    f, unclaimed = pool.function, _word(pool, PoolField.UNCLAIMED)
    with f.forever() as done:
        state = unclaimed.atomic_load()
        f.leave(done, ~_has_unclaimed(state))
        with f.when(unclaimed.atomic_replace(state, state + (1 if from_front else -(1 << 32)))):
            # These fields cannot change now, because the call cannot end before this chunk does.
            program, record = (
                _word(pool, x).load(POINTER) for x in (PoolField.PROGRAM, PoolField.RECORD)
            )
            items, chunks = (
                _word(record, x).load(INT64) for x in (RecordField.ITEMS, RecordField.CHUNKS)
            )
            chunk = state & 0xFFFFFFFF if from_front else (state >> 32) - 1
            _run_items(
                program, record, thread, chunk * items // chunks, (chunk + 1) * items // chunks
            )
            _word(pool, PoolField.FINISHED).atomic("add", 1)


def _wake_workers(pool: Value) -> None:
    """Only the thread that clears a worker's flag releases its lock, so it is released once."""
    f = pool.function
    with f.loop(0, _word(pool, PoolField.WORKERS).load(INT64)) as worker:
        slot = _worker_slot(pool, worker)
        with f.when(slot.atomic_load() > 0), f.when(slot.atomic("xchg", 0) > 0):
            release = _word(pool, PoolField.RELEASE_LOCK).load(POINTER)
            f.call(release, VOID, (slot + 8).load(POINTER))


@record
class _SpinningRoutine(Routine):
    def _spin(self, pool: Value, spins: Variable) -> None:
        f = pool.function
        spins.set(spins.get() + 1)
        if self.target.family == "x86":
            f.call("llvm.x86.sse2.pause", VOID)
        with f.when((spins.get() % _SPINS_PER_YIELD).compare("eq", 0)):
            f.call(_word(pool, PoolField.YIELD).load(POINTER), INT32)


@record
class RunProgram(_SpinningRoutine):
    """Takes a program's table and the record to start at. It runs alone if the pool is busy.

    It returns 0 when the program ends. If a jump uses up the cycle budget first, it returns that
    jump's index plus one, and Python resumes the program from there.
    """

    def render(self) -> str:
        f = Function(ENTRY, self.target, POINTER, INT64)
        program, first = f.parameters
        pool = _word(program, HeaderField.POOL).load(POINTER)
        has_pool = Variable(_word(program, HeaderField.POOL).load(INT64).compare("ne", 0))
        with f.when(has_pool.get()):
            has_pool.set(_word(pool, PoolField.BUSY).atomic_replace(0, 1))
        position, budget = Variable(first), Variable(f.index(CYCLE_BUDGET))
        paused = Variable(f.index(0))
        with f.forever() as done:
            f.leave(done, position.get() >= _word(program, HeaderField.RECORDS).load(INT64))
            record = _word(program, len(HeaderField)) + position.get() * (8 * len(RecordField))
            position.set(position.get() + 1)
            is_call = _word(record, RecordField.CODE).load(INT64).compare("ne", 0)
            with f.when(is_call):
                self._run(pool, has_pool.get(), program, record)
            with f.when(~is_call), f.when(_is_jump_taken(record)):
                budget.set(budget.get() - _word(record, RecordField.CYCLES).load(INT64))
                paused.set((budget.get() > 0).choose(f.index(0), position.get()))
                f.leave(done, paused.get() > 0)
                position.set(_word(record, RecordField.DESTINATION).load(INT64))
        with f.when(has_pool.get()):
            _word(pool, PoolField.BUSY).atomic("xchg", 0)
        f.result = paused.get()
        return str(f)

    def _run(self, pool: Value, has_pool: Value, program: Value, record: Value) -> None:
        f = pool.function
        is_shared = has_pool & (_word(record, RecordField.CHUNKS).load(INT64) > 1)
        with f.when(is_shared):
            self._share(pool, program, record)
        with f.when(~is_shared):
            _run_items(program, record, 0, f.index(0), _word(record, RecordField.ITEMS).load(INT64))

    def _share(self, pool: Value, program: Value, record: Value) -> None:
        f, chunks = pool.function, _word(record, RecordField.CHUNKS).load(INT64)
        _word(pool, PoolField.PROGRAM).store(program)
        _word(pool, PoolField.RECORD).store(record)
        _word(pool, PoolField.FINISHED).store(f.index(0))
        _word(pool, PoolField.UNCLAIMED).atomic("xchg", chunks << 32)
        _wake_workers(pool)
        _take_chunks(pool, 0, from_front=True)
        spins = Variable(f.index(0))
        with f.forever() as done:
            f.leave(done, _word(pool, PoolField.FINISHED).atomic_load() >= chunks)
            self._spin(pool, spins)


@record
class WorkerLoop(_SpinningRoutine):
    """The main loop of a worker thread. Takes the pool and the worker's number."""

    def render(self) -> str:
        f = Function(ENTRY, self.target, POINTER, INT64)
        pool, worker = f.parameters
        spins = Variable(f.index(0))
        with f.forever() as stopped:
            f.leave(stopped, _word(pool, PoolField.STOP).atomic_load() > 0)
            with f.when(_has_unclaimed(_word(pool, PoolField.UNCLAIMED).atomic_load())):
                _take_chunks(pool, worker + 1, from_front=False)
                spins.set(f.index(0))
            self._spin(pool, spins)
            with f.when(spins.get() >= _SPINS_BEFORE_SLEEP):
                self._sleep(pool, _worker_slot(pool, worker))
                spins.set(f.index(0))
        return str(f)

    def _sleep(self, pool: Value, slot: Value) -> None:
        f = pool.function
        slot.atomic("xchg", 1)
        # Check again, because a caller that came just before the flag was set did not see it.
        is_wanted = _has_unclaimed(_word(pool, PoolField.UNCLAIMED).atomic_load())
        must_wait = Variable(~(is_wanted | (_word(pool, PoolField.STOP).atomic_load() > 0)))
        with f.when(~must_wait.get()):
            must_wait.set(slot.atomic("xchg", 0) < 1)  # If already clear, consume the release.
        with f.when(must_wait.get()):
            acquire = _word(pool, PoolField.ACQUIRE_LOCK).load(POINTER)
            f.call(acquire, INT32, (slot + 8).load(POINTER), f.constant(INT32, 1))


@record
class StopWorkers(Routine):
    """Takes the pool, and makes its workers return."""

    def render(self) -> str:
        f = Function(ENTRY, self.target, POINTER)
        _word(f.parameters[0], PoolField.STOP).atomic("xchg", 1)
        _wake_workers(f.parameters[0])
        return str(f)
