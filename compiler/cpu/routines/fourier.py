"""The Fourier transform of real rows. A work item is a few rows, one in each lane.

A row of n reals is read as n / 2 complex numbers. Those are put in bit-reversed order, and are
transformed in place by the Cooley-Tukey algorithm. A last step separates the spectra of the even
and the odd samples, and combines them. Lanes never interact, so only loads and stores shuffle.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lucilite.compiler.cpu.llvm import vectors
from lucilite.compiler.cpu.llvm.ir import Index, Type, Value
from lucilite.compiler.cpu.routine import Routine, RoutineArguments, RoutineCall, ceil_div
from lucilite.compiler.cpu.target import Target
from lucilite.compiler.dynamic_sizes import follows_batch
from lucilite.kernels.primitives import Fourier
from lucilite.kernels.record import record

_DOUBLE = Type("double")


class _Complex(NamedTuple):
    real: Value
    imaginary: Value

    def plus_product(self, a: "_Complex", b: "_Complex") -> "_Complex":
        return _Complex(
            a.real.multiply_add(b.real, (-a.imaginary).multiply_add(b.imaginary, self.real)),
            a.real.multiply_add(b.imaginary, a.imaginary.multiply_add(b.real, self.imaginary)),
        )

    def negated(self) -> "_Complex":
        return _Complex(-self.real, -self.imaginary)


@record
class FourierRoutine(Routine):
    """Scratch holds the complex numbers: for each, a vector of real and one of imaginary parts."""

    source_type: str
    target_type: str
    rows: int
    length: int
    lanes: int

    @property
    def points(self) -> int:
        """The length of the complex transform."""
        return self.length // 2

    @property
    def levels(self) -> int:
        return self.points.bit_length() - 1

    @property
    def vector(self) -> Type:
        return Type("double", self.lanes)

    def emit(self, arguments: RoutineArguments) -> None:
        f, work = arguments.function, arguments.scratch
        source, target, twiddles = arguments.pointers(3)
        with f.loop(arguments.first, arguments.last) as item:
            row = (item * self.lanes).at_most(self.rows - self.lanes)
            self._read_rows(source, row, work)
            if self.levels % 2:
                self._butterflies(work, twiddles, f.index(0), depth=1)
            with f.loop(self.levels % 2, self.levels, 2) as level:
                self._butterflies(work, twiddles, level, depth=2)
            self._write_spectra(work, twiddles, target, row)

    def _read_rows(self, source: Value, row: Value, work: Value) -> None:
        stored, step = Type.of(self.source_type, self.lanes), max(self.lanes, 2)
        with source.function.loop(0, self.length, step) as start:
            columns = []
            for offset in range(0, step, self.lanes):
                starts = ((row + lane) * self.length + start + offset for lane in range(self.lanes))
                lines = [(source + at * (stored.bits // 8)).load(stored) for at in starts]
                columns += [x.cast("fpext", self.vector) for x in vectors.transposed(lines)]
            first = (
                (start >> 1).intrinsic("bitreverse").binary("lshr", start.type.bits - self.levels)
            )
            for pair in range(step // 2):
                place = first + int(f"{pair:0{self.levels}b}"[::-1], 2)
                self._store(work, place, _Complex(*columns[2 * pair : 2 * pair + 2]))

    def _butterflies(self, work: Value, twiddles: Value, level: Value, depth: int) -> None:
        """Merge transforms of 2**level points, through `depth` levels in one pass over memory."""
        span = level.like(1) << level
        with work.function.loop(0, self.points >> depth) as butterfly:
            within = butterfly & (span - 1)
            first = ((butterfly - within) << depth) + within
            places = [first + span * i for i in range(1 << depth)]
            values = [self._load(work, place) for place in places]
            for step in range(depth):
                bit = 1 << step
                for low in (i for i in range(1 << depth) if not i & bit):
                    angle = (within + span * (low % bit)) << (self.levels - step - level)
                    twiddle = self._twiddle(twiddles, angle)
                    even, odd = values[low], values[low + bit]
                    values[low] = even.plus_product(twiddle, odd)
                    values[low + bit] = even.plus_product(twiddle.negated(), odd)
            for place, value in zip(places, values, strict=True):
                self._store(work, place, value)

    def _write_spectra(self, work: Value, twiddles: Value, target: Value, row: Value) -> None:
        stored = Type.of(self.target_type, self.lanes)

        def address(part: int, lane: int, frequency: Index) -> Value:
            line = row + lane + part * self.rows
            return target + (line * (self.points + 1) + frequency) * (stored.bits // 8)

        with work.function.loop(0, self.points, self.lanes) as start:
            bins = [self._bin(work, twiddles, start + i) for i in range(self.lanes)]
            for part in (0, 1):
                lines = vectors.transposed([each[part].cast("fptrunc", stored) for each in bins])
                for lane, line in enumerate(lines):
                    address(part, lane, start).store(line)
        # The first and the last bin are real, even if the row holds a NaN.
        even_sums, odd_sums = self._load(work, 0)
        last = (even_sums - odd_sums).cast("fptrunc", stored)
        for lane in range(self.lanes):
            address(0, lane, self.points).store(last.lane(lane))
            for frequency in (0, self.points):
                address(1, lane, frequency).store(work.function.constant(Type(stored.element), 0))

    def _bin(self, work: Value, twiddles: Value, frequency: Value) -> _Complex:
        own, mirror = self._load(work, frequency), self._load(work, -frequency & (self.points - 1))
        even = _Complex(own.real + mirror.real, own.imaginary - mirror.imaginary)
        odd = _Complex(own.imaginary + mirror.imaginary, mirror.real - own.real)
        doubled = even.plus_product(self._twiddle(twiddles, frequency), odd)
        return _Complex(*(part * 0.5 for part in doubled))

    def _twiddle(self, twiddles: Value, angle: Value) -> _Complex:
        parts = ((twiddles + angle * 16 + offset).load(_DOUBLE) for offset in (0, 8))
        return _Complex(*(part.splat(self.lanes) for part in parts))

    def _addresses(self, work: Value, place: Index) -> list[Value]:
        return [work + place * 16 * self.lanes + part * 8 * self.lanes for part in (0, 1)]

    def _load(self, work: Value, place: Index) -> _Complex:
        return _Complex(*(address.load(self.vector) for address in self._addresses(work, place)))

    def _store(self, work: Value, place: Index, value: _Complex) -> None:
        for address, part in zip(self._addresses(work, place), value, strict=True):
            address.store(part)


def _twiddle_factors(length: int) -> Any:
    return np.exp(-2j * np.pi / length * np.arange(length // 2)).view(np.float64)


def fourier_call(primitive: Fourier, target: Target) -> RoutineCall:
    source, length = primitive.source, primitive.source.shape[-1]
    rows = source.size // length
    lanes = min(target.vector_bytes // 8, 1 << (rows.bit_length() - 1))
    types = str(source.type), str(primitive.target.type)
    routine = FourierRoutine(target, *types, follows_batch(rows), length, lanes)
    pointers = source, primitive.target, partial(_twiddle_factors, length)
    items = ceil_div(rows, lanes)
    cycles = items * length * (routine.levels + 6)
    return RoutineCall(routine, pointers, items, cycles, 8 * lanes * length)
