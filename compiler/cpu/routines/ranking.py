"""Top-k: find the positions of the k largest values in each row. A work item is a row.

Values become int32 keys that sort in the same order. Bisection finds the k-th largest key. The rank
of each chosen key is then the number of keys that beat it. Unlike a sort, this vectorizes and has
no branch that is hard to predict.
"""

from lucilite.compiler.cpu.epilogues.operations import is_signed
from lucilite.compiler.cpu.llvm import vectors
from lucilite.compiler.cpu.llvm.ir import INT32, Type, Value, Variable
from lucilite.compiler.cpu.routine import Routine, RoutineArguments, RoutineCall, round_up
from lucilite.compiler.cpu.routines.reduction import across_lanes
from lucilite.compiler.cpu.target import Target
from lucilite.compiler.dynamic_sizes import follows_shape
from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.primitives import Ranking
from lucilite.kernels.record import record

_SOURCE_TYPES = ("float32", "int32", "int16", "int8", "uint8")
_MAX_K = 1024  # Counting takes quadratic time, so a sort is faster beyond this.
_MIN_KEY = -(2**31)
_CHAINS = 4


@record
class RankingRoutine(Routine):
    """Scratch holds the row's keys, then the chosen ones, then their positions."""

    source_type: str
    length: int
    k: int

    @property
    def span(self) -> int:
        """How many keys are counted at a time."""
        return _CHAINS * self.target.lanes

    @property
    def part_bytes(self) -> int:
        return 4 * round_up(self.length + 1, self.span)

    def emit(self, arguments: RoutineArguments) -> None:
        f, (source, target) = arguments.function, arguments.pointers(2)
        keys, chosen, positions = (arguments.scratch + i * self.part_bytes for i in range(3))
        with f.loop(arguments.first, arguments.last) as row:
            self._make_keys(source, row * self.length, keys)
            self._choose(keys, chosen, positions)
            with f.loop(0, self.k) as place:
                rank = self._rank(
                    chosen, place.cast("trunc", INT32), (chosen + place * 4).load(INT32)
                )
                write = target + (row * self.k + rank.as_index()) * 4
                write.store((positions + place * 4).load(INT32))

    def _make_keys(self, source: Value, start: Value, keys: Value) -> None:
        stored = Type.of(self.source_type, self.target.lanes)
        with source.function.loop(0, self.length, stored.lanes) as at:
            x = (source + (start + at) * (stored.bits // 8)).load(stored)
            if stored.is_float:
                size = x.viewed_as("i32") & (2**31 - 1)
                key = x.compare("eq", x).choose((x < 0).choose(-size, size), _MIN_KEY)
            else:
                key = vectors.convert(x, is_signed(self.source_type), stored.holding("i32"))
            (keys + at * 4).store(key)
        self._pad(keys, self.length)

    def _pad(self, keys: Value, length: int) -> None:
        with keys.function.loop(length, round_up(length, self.span)) as at:
            (keys + at * 4).store(keys.function.constant(INT32, _MIN_KEY))

    def _count_above(self, keys: Value, bound: Value) -> Value:
        f, vector = keys.function, Type("i32", self.span)
        counts = Variable(f.constant(vector, 0))
        with f.loop(0, self.length, self.span) as at:
            is_above = (keys + at * 4).load(vector) > bound.splat(self.span)
            counts.set(counts.get() - is_above.cast("sext", vector))
        return across_lanes(Value.__add__, counts.get())

    def _threshold(self, keys: Value) -> Value:
        """Find the k-th largest key, one bit at a time."""
        f = keys.function
        threshold, bit = Variable(f.constant(INT32, _MIN_KEY)), Variable(f.constant(INT32, 2**31))
        with f.forever() as done:
            raised = threshold.get() ^ bit.get()
            count = self._count_above(keys, raised - 1)
            threshold.set((count >= self.k).choose(raised, threshold.get()))
            bit.set(bit.get().binary("lshr", 1))
            f.leave(done, count.compare("eq", self.k) | bit.get().compare("eq", 0))
        return threshold.get()

    def _choose(self, keys: Value, chosen: Value, positions: Value) -> None:
        """Collect, in row order, all keys above the threshold and the earliest that equal it."""
        f, threshold = keys.function, self._threshold(keys)
        ties = Variable(self.k - self._count_above(keys, threshold))
        count = Variable(f.index(0))
        lanes = self.target.lanes
        with f.loop(0, self.length, lanes) as start:
            is_candidate = (keys + start * 4).load(Type("i32", lanes)) >= threshold.splat(lanes)
            candidates = Variable(is_candidate.cast("bitcast", Type(f"i{lanes}")).as_index())
            with f.forever() as done:
                f.leave(done, candidates.get().compare("eq", 0) | (count.get() >= self.k))
                # Find the lowest set bit, and then clear it.
                at = start + (candidates.get() - 1 & ~candidates.get()).intrinsic("ctpop")
                candidates.set(candidates.get() & candidates.get() - 1)
                key = (keys + at * 4).load(INT32)
                (chosen + count.get() * 4).store(key)
                (positions + count.get() * 4).store(at.cast("trunc", INT32))
                is_tie = key.compare("eq", threshold)
                count.set(count.get() + (~is_tie | (ties.get() > 0)).as_index())
                ties.set(ties.get() - is_tie.cast("zext", INT32))
        self._pad(chosen, self.k)

    def _rank(self, chosen: Value, place: Value, key: Value) -> Value:
        f, lanes = chosen.function, self.target.lanes
        vector, own = Type("i32", lanes), key.splat(lanes)
        counts = Variable(f.constant(vector, 0))
        with f.loop(0, self.k, lanes) as at:
            others = (chosen + at * 4).load(vector)
            own_lane = (place - at.cast("trunc", INT32)).splat(lanes)
            is_earlier = f.vector("i32", range(lanes)) < own_lane
            goes_first = (others > own) | (others.compare("eq", own) & is_earlier)
            counts.set(counts.get() - goes_first.cast("sext", vector))
        return across_lanes(Value.__add__, counts.get())


def ranking_call(primitive: Ranking, target: Target) -> RoutineCall:
    source, k = primitive.source, primitive.target.shape[-1]
    if str(source.type) not in _SOURCE_TYPES:
        raise NotLowerableError(f"the cpu backend cannot rank {source.type}")
    if k > _MAX_K:
        raise NotLowerableError(f"k exceeds {_MAX_K}, where sorting is faster")
    routine = RankingRoutine(target, str(source.type), follows_shape(source.shape[-1]), k)
    rows = source.size // routine.length
    cycles = rows * (32 * routine.length + k**2) / target.lanes
    return RoutineCall(routine, [source, primitive.target], rows, cycles, 3 * routine.part_bytes)
