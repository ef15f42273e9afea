"""Non-maximum suppression. A work item is a row of scores.

The candidates go into a binary heap, so only those that are examined are ever put in order. Each is
compared with the boxes that were chosen before it, a vector of them at a time.
"""

from collections.abc import Sequence

from lucilite.compiler.cpu.llvm import vectors
from lucilite.compiler.cpu.llvm.ir import INT32, INT64, Index, Type, Value, Variable
from lucilite.compiler.cpu.routine import Routine, RoutineArguments, RoutineCall
from lucilite.compiler.cpu.target import Target
from lucilite.compiler.dynamic_sizes import follows_batch, follows_shape
from lucilite.kernels.bases.float64_math import exp_of_nonnegative
from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.primitives import Suppression
from lucilite.kernels.record import record

_FLOAT = Type("float")
_CYCLES_PER_BOX = 10
_MAX_PAIRS = 2**30  # More may take seconds, and a native call cannot be interrupted.


def _entry(score: Value, index: Value) -> Value:
    """A candidate as one word."""
    return score.cast("bitcast", INT32).cast("zext", INT64) << 32 | index.cast("zext", INT64)


def _score_of(entry: Value) -> Value:
    return (entry >> 32).cast("trunc", INT32).cast("bitcast", _FLOAT)


def _index_of(entry: Value) -> Value:
    return (entry & 2**32 - 1).as_index()


class _CandidateHeap:
    """It moves entries exactly as `heapq` does, because that decides the order of ties."""

    def __init__(self, memory: Value, detection_rules: bool) -> None:
        self._memory, self._detection_rules = memory, detection_rules
        self.size = Variable(memory.function.index(0))

    def push(self, entry: Value) -> None:
        hole = self.size.get()
        self.size.set(hole + 1)
        self._sift_up(entry, hole)

    def pop(self) -> Value:
        """Move the hole at the root down to a leaf, and insert the last entry from there."""
        f, size = self._memory.function, self.size.get() - 1
        self.size.set(size)
        best, last, hole = self._load(0), self._load(size), Variable(f.index(0))
        with f.forever() as done:
            left = hole.get() * 2 + 1
            f.leave(done, left >= size)
            is_right = (left + 1 < size) & ~self._precedes(self._load(left), self._load(left + 1))
            child = left + is_right.as_index()
            self._store(hole.get(), self._load(child))
            hole.set(child)
        self._sift_up(last, hole.get())
        return best

    def _sift_up(self, entry: Value, start: Value) -> None:
        f, hole = entry.function, Variable(start)
        with f.forever() as done:
            f.leave(done, hole.get().compare("eq", 0))
            parent = (hole.get() - 1) >> 1
            above = self._load(parent)
            f.leave(done, ~self._precedes(entry, above))
            self._store(hole.get(), above)
            hole.set(parent)
        self._store(hole.get(), entry)

    def _precedes(self, a: Value, b: Value) -> Value:
        is_better = _score_of(a) > _score_of(b)
        if not self._detection_rules:
            return is_better
        return is_better | (
            _score_of(a).compare("eq", _score_of(b)) & (_index_of(a) < _index_of(b))
        )

    def _load(self, place: Index) -> Value:
        return (self._memory + place * 8).load(INT64)

    def _store(self, place: Index, entry: Value) -> None:
        (self._memory + place * 8).store(entry)


@record
class _SuppressionScratch:
    heap: Value
    compared: Value  # For each box, with how many of the chosen ones it has been compared.
    corners: Sequence[Value]  # Of the chosen boxes: an array for each of the four coordinates.
    decays: Value  # The factor that each chosen box applies to the current candidate's score.


@record
class SuppressionRoutine(Routine):
    rows: int
    count: int
    limit: int
    detection_rules: bool
    has_sigma: bool

    @property
    def scratch_offsets(self) -> list[int]:
        """The bounds of the arrays. There is room for a vector to start at any chosen box."""
        chosen_bytes = 4 * (self.limit + self.target.lanes)
        return [0, 8 * self.count, *(12 * self.count + i * chosen_bytes for i in range(6))]

    def emit(self, arguments: RoutineArguments) -> None:
        f = arguments.function
        target, boxes, scores, *settings = arguments.pointers(5 + self.has_sigma)
        iou_threshold, score_threshold, *sigma = (each.load(_FLOAT) for each in settings)
        starts = [arguments.scratch + offset for offset in self.scratch_offsets]
        scratch = _SuppressionScratch(starts[0], starts[1], starts[2:6], starts[6])

        with f.loop(arguments.first, arguments.last) as row:
            indices, final_scores = (target + x * self.limit * 4 for x in (row, row + self.rows))
            heap = self._candidates(scores + row * self.count * 4, score_threshold, scratch)
            most, chosen = heap.size.get().at_most(self.limit), Variable(f.index(0))
            with f.forever() as done:
                stop = chosen.get()
                f.leave(done, heap.size.get().compare("eq", 0) | (stop >= most))
                entry = heap.pop()
                index, compared = _index_of(entry), scratch.compared + _index_of(entry) * 4
                box, start = _load_box(boxes + index * 16), compared.load(INT32).as_index()
                with f.when(self._survives(box, scratch, start, stop, iou_threshold, *sigma)):
                    score = _decayed(_score_of(entry), scratch, start, stop, *sigma)
                    if not self.detection_rules:
                        with f.when(score > score_threshold):
                            compared.store(stop.cast("trunc", INT32))
                            heap.push(_entry(score, index))
                    with f.when(score.compare("eq", _score_of(entry))):
                        values = *box, index.cast("trunc", INT32), score
                        arrays = *scratch.corners, indices, final_scores
                        for array, value in zip(arrays, values, strict=True):
                            (array + stop * 4).store(value)
                        chosen.set(stop + 1)
            with f.loop(chosen.get(), self.limit) as unused:
                (indices + unused * 4).store(f.constant(INT32, -1))
                (final_scores + unused * 4).store(f.constant(_FLOAT, 0))

    def _candidates(
        self, scores: Value, threshold: Value, scratch: _SuppressionScratch
    ) -> _CandidateHeap:
        f, lanes = scores.function, self.target.lanes
        heap = _CandidateHeap(scratch.heap, self.detection_rules)
        with f.loop(0, self.count, lanes) as start:
            some = (scores + start * 4).load(Type("float", lanes))
            passes = some.compare("ge" if self.detection_rules else "gt", threshold.splat(lanes))
            passes &= self._lanes_below(self.count - start)
            remaining = Variable(passes.cast("bitcast", Type(f"i{lanes}")).as_index())
            with f.forever() as done:
                bits = remaining.get()
                f.leave(done, bits.compare("eq", 0))
                index = start + ((bits - 1) & ~bits).intrinsic("ctpop")  # Of the lowest set bit.
                remaining.set(bits & (bits - 1))
                (scratch.compared + index * 4).store(f.constant(INT32, 0))
                heap.push(_entry((scores + index * 4).load(_FLOAT), index))
        return heap

    def _survives(
        self,
        box: Sequence[Value],
        scratch: _SuppressionScratch,
        start: Value,
        stop: Value,
        threshold: Value,
        sigma: Value | None = None,
    ) -> Value:
        """Whether none of these chosen boxes suppresses the box. It also stores their decays."""
        f, lanes, position = start.function, self.target.lanes, Variable(start)
        with f.forever() as done:
            at = position.get()
            f.leave(done, at >= stop)
            others = [(array + at * 4).load(Type("float", lanes)) for array in scratch.corners]
            overlap = _intersection_over_union([x.splat(lanes) for x in box], others)
            suppresses = overlap.compare(
                "gt" if self.detection_rules else "ge", threshold.splat(lanes)
            )
            f.leave(done, ~vectors.all_lanes(~(suppresses & self._lanes_below(stop - at))))
            if sigma is not None:
                with f.when(sigma.compare("ne", 0)):
                    (scratch.decays + at * 4).store(_decay(overlap, sigma))
            position.set(at + lanes)
        return position.get() >= stop

    def _lanes_below(self, count: Value) -> Value:
        lanes = self.target.lanes
        return count.function.vector("i32", range(lanes)) < count.cast("trunc", INT32).splat(lanes)


def _load_box(address: Value) -> list[Value]:
    """Top, left, bottom and right, whichever corner comes first. A NaN is never lost."""
    box = [(address + 4 * i).load(_FLOAT) for i in range(4)]
    for axis in (0, 1):
        a, b = box[axis::2]
        box[axis::2] = (a > b).choose(b, a), (a > b).choose(a, b)
    return box


def _intersection_over_union(a: Sequence[Value], b: Sequence[Value]) -> Value:
    """As in `kernels/numerics/boxes.py`. A NaN reaches the result through its box's area."""
    height, width = ((a[i + 2].at_most(b[i + 2]) - a[i].at_least(b[i])).at_least(0) for i in (0, 1))
    area_a, area_b = ((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    shared = height * width
    return (~((area_a <= 0) | (area_b <= 0))).choose(shared / (area_a + area_b - shared), 0)


def _decay(overlap: Value, sigma: Value) -> Value:
    exponent = (sigma.like(0.5) / sigma).splat(overlap.type.lanes) * overlap * overlap
    power: Value = exp_of_nonnegative(exponent.cast("fpext", exponent.type.holding("double")))
    return (power.like(1) / power).cast("fptrunc", overlap.type)


def _decayed(
    score: Value,
    scratch: _SuppressionScratch,
    start: Value,
    stop: Value,
    sigma: Value | None = None,
) -> Value:
    """Apply the newest decay first, as the order decides how the product is rounded."""
    if sigma is None:
        return score
    f, product = score.function, Variable(score)
    with f.when(sigma.compare("ne", 0)), f.loop(0, stop - start) as age:
        product.set(product.get() * (scratch.decays + (stop - 1 - age) * 4).load(_FLOAT))
    return product.get()


def suppression_call(primitive: Suppression, target: Target) -> RoutineCall:
    rows, count = primitive.scores.shape
    limit = primitive.target.shape[-1]
    if rows * count * limit > _MAX_PAIRS:
        raise NotLowerableError("it may compare too many pairs of boxes for one native call")
    sizes = follows_shape(rows), follows_batch(count), follows_batch(limit)
    routine = SuppressionRoutine(
        target, *sizes, primitive.detection_rules, primitive.sigma is not None
    )
    pointers, cycles = [primitive.target, *primitive.reads], rows * count * _CYCLES_PER_BOX
    return RoutineCall(routine, pointers, rows, cycles, routine.scratch_offsets[-1])
