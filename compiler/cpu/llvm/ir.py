"""A small builder of LLVM IR. It is the only module that spells out IR text.

It writes text directly, and not through `llvmlite.ir`, so that values have Python's operators
and types, and so that rendering costs little beside compiling.
"""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from lucilite.compiler.cpu.target import Target

_FLOATS = {"float16": "half", "float32": "float", "float64": "double"}
_BITS = {"half": 16, "float": 32, "double": 64, "ptr": 64, "i8": 8, "i16": 16, "i32": 32, "i64": 64}


# The stack comes first in memory, so all data lies above this address. A pointer that is less than
# this far before its tensor is therefore not negative, and adding that distance cannot wrap.
WASM_STACK_BYTES = 2**18


class Type(NamedTuple):
    element: str
    lanes: int = 0  # 0 for a scalar.

    @staticmethod
    @cache
    def of(dtype: DTypeLike, lanes: int = 0) -> "Type":
        resolved = np.dtype(dtype)
        return Type(_FLOATS.get(resolved.name, f"i{8 * resolved.itemsize}"), lanes)

    def __str__(self) -> str:
        return f"<{self.lanes} x {self.element}>" if self.lanes else self.element

    @property
    def is_float(self) -> bool:
        return self.element in ("half", "float", "double")

    @property
    def bits(self) -> int:
        """The width of one element."""
        return _BITS.get(self.element) or int(self.element[1:])

    @property
    def suffix(self) -> str:
        """How the type appears in the name of an intrinsic."""
        element = f"f{self.bits}" if self.is_float else self.element
        return f"v{self.lanes}{element}" if self.lanes else element

    def holding(self, element: str) -> "Type":
        return Type(element, self.lanes)


VOID, POINTER, INT32, INT64 = Type("void"), Type("ptr"), Type("i32"), Type("i64")


class Value:
    """A typed value. Operators emit instructions; integers are signed, and pointers count bytes."""

    def __init__(self, function: "Function", value_type: Type, name: str) -> None:
        self.function = function
        self.type = value_type
        self.name = name

    def __str__(self) -> str:
        element, lanes = self.type  # This is the builder's hottest method.
        return f"<{lanes} x {element}> {self.name}" if lanes else f"{element} {self.name}"

    def __bool__(self) -> bool:
        """A number counts as true because it may not be 0. A condition has no such safe answer."""
        if self.type.element == "i1":
            raise TypeError("a condition is not known until the generated code runs")
        return True

    def like(self, other: "Value | float") -> "Value":
        return other if isinstance(other, Value) else self.function.constant(self.type, other)

    def binary(self, instruction: str, other: "Value | float") -> "Value":
        name = f"f{instruction}" if self.type.is_float else instruction
        return self.function.emit(self.type, f"{name} {self}, {self.like(other).name}")

    def compare(self, relation: str, other: "Value | float", signed: bool = True) -> "Value":
        """`relation` is one of eq, ne, lt, le, gt, ge. Only ne holds for NaN."""
        if self.type.is_float:
            test = "fcmp une" if relation == "ne" else f"fcmp o{relation}"
        else:
            test = f"icmp {'' if relation in ('eq', 'ne') else 'us'[signed]}{relation}"
        text = f"{test} {self}, {self.like(other).name}"
        return self.function.emit(self.type.holding("i1"), text)

    def cast(self, instruction: str, target: Type) -> "Value":
        if target == self.type:
            return self
        return self.function.emit(target, f"{instruction} {self} to {target}")

    def as_index(self) -> "Value":
        """An integer that is not negative, or a condition, in the type that counts bytes."""
        index = self.function.index_type
        return self.cast("zext" if self.type.bits < index.bits else "trunc", index)

    def viewed_as(self, element: str) -> "Value":
        """Reinterpret a vector's bits as elements of another type."""
        lanes = self.type.lanes * self.type.bits // Type(element).bits
        return self.cast("bitcast", Type(element, lanes))

    def intrinsic(self, name: str, *others: "Value | float") -> "Value":
        """Call an LLVM intrinsic whose arguments and result all have this value's type."""
        callee = f"llvm.{name}.{self.type.suffix}"
        return self.function.call(callee, self.type, self, *map(self.like, others))

    def choose(self, if_true: "Value", if_false: "Value | float") -> "Value":
        text = f"select {self}, {if_true}, {if_true.like(if_false)}"
        return self.function.emit(if_true.type, text)

    def at_most(self, limit: "Value | float") -> "Value":
        """For floats, a NaN in `self` stays, and one in `limit` is ignored."""
        return (self > limit).choose(self.like(limit), self)

    def at_least(self, limit: "Value | float") -> "Value":
        return (self < limit).choose(self.like(limit), self)

    def multiply_add(self, factor: "Value | float", addend: "Value | float") -> "Value":
        """For floats, this is a fused multiply-add if the processor has one."""
        if self.type.is_float:
            return self.intrinsic("fmuladd", factor, addend)
        return self * factor + addend

    def shuffle(self, lanes: Sequence[int | None], other: "Value | None" = None) -> "Value":
        """Pick lanes. Those of `other` are numbered after this value's; None means any value."""
        mask = ", ".join("i32 poison" if lane is None else f"i32 {lane}" for lane in lanes)
        second = other or f"{self.type} poison"
        text = f"shufflevector {self}, {second}, <{len(lanes)} x i32> <{mask}>"
        return self.function.emit(Type(self.type.element, len(lanes)), text)

    def part(self, start: int, count: int) -> "Value":
        return self if count == self.type.lanes else self.shuffle(range(start, start + count))

    def joined(self, other: "Value") -> "Value":
        return self.shuffle(range(2 * self.type.lanes), other)

    def splat(self, lanes: int) -> "Value":
        single = Type(self.type.element, 1)
        vector = self.function.emit(single, f"insertelement {single} poison, {self}, i32 0")
        return vector.shuffle([0] * lanes)

    def lane(self, index: int) -> "Value":
        return self.function.emit(Type(self.type.element), f"extractelement {self}, i32 {index}")

    def with_lane(self, index: int, value: "Value") -> "Value":
        return self.function.emit(self.type, f"insertelement {self}, {value}, i32 {index}")

    def frozen(self) -> "Value":
        """Replace a poison value with an arbitrary but fixed one."""
        return self.function.emit(self.type, f"freeze {self}")

    def opaque(self) -> "Value":
        """Hide a vector's value from the optimizer, so that it cannot rearrange its uses."""
        return self.viewed_as("float").intrinsic("arithmetic.fence").viewed_as(self.type.element)

    def load(self, value_type: Type) -> "Value":
        return self.function.emit(value_type, f"load {value_type}, {self}, align 1")

    def load_constant(self, value_type: Type) -> "Value":
        """Load from memory that never changes, so LLVM may merge or repeat the load."""
        text = f"load {value_type}, {self}, align 1, !invariant.load !{{}}"
        return self.function.emit(value_type, text)

    def prefetch(self) -> None:
        read, keep_close, is_data = (self.function.constant(INT32, x) for x in (0, 3, 1))
        self.function.call("llvm.prefetch.p0", VOID, self, read, keep_close, is_data)

    def store(self, value: "Value") -> None:
        self.function.line(f"store {value}, {self}, align 1")

    def atomic_load(self) -> "Value":
        return self.function.emit(INT64, f"load atomic i64, {self} seq_cst, align 8")

    def atomic(self, operation: str, operand: "Index") -> "Value":
        """Apply xchg, add and so on to the word at this address, and return its old value."""
        word = self.function.index(operand)
        return self.function.emit(INT64, f"atomicrmw {operation} {self}, {word} seq_cst")

    def atomic_replace(self, expected: "Index", wanted: "Index") -> "Value":
        """Compare and swap. The result says whether `expected` was found and replaced."""
        old, new = self.function.index(expected), self.function.index(wanted)
        pair = self.function.emit(
            Type("{i64, i1}"), f"cmpxchg {self}, {old}, {new} seq_cst seq_cst"
        )
        return self.function.emit(Type("i1"), f"extractvalue {pair}, 1")

    def __add__(self, other: "Value | float") -> "Value":
        if not isinstance(other, Value) and other == 0 and not self.type.is_float:
            return self
        if self.type == POINTER:
            return self._moved(other)
        return self.binary("add", other)

    def _moved(self, offset: "Value | float") -> "Value":
        """In WebAssembly, a load or a store can add a constant only if the sum cannot wrap."""
        f, is_constant = self.function, not isinstance(offset, Value)
        operands = f"i8, {self}, i64 {offset}" if is_constant else f"i8, {self}, {offset}"
        if f.target.family != "wasm":
            return f.emit(POINTER, f"getelementptr {operands}")
        if is_constant and 0 < offset < WASM_STACK_BYTES // 2:
            return f.emit(POINTER, f"getelementptr nuw {operands}")
        # This intrinsic does nothing, but it keeps loop strength reduction from dropping `nuw`.
        moved = f.emit(POINTER, f"getelementptr {operands}")
        return f.call("llvm.strip.invariant.group.p0", POINTER, moved)

    def __sub__(self, other: "Value | float") -> "Value":
        return self.binary("sub", other)

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: "Value | float") -> "Value":
        return self.binary("mul", other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self.binary("div", other)

    def __floordiv__(self, other: "Index") -> "Value":
        """This and `%` are unsigned: they are for indices, which are never negative."""
        return self.binary("udiv", other)

    def __mod__(self, other: "Index") -> "Value":
        return self.binary("urem", other)

    def __rfloordiv__(self, other: int) -> "Value":
        return self.like(other) // self

    def __rmod__(self, other: int) -> "Value":
        return self.like(other) % self

    def __neg__(self) -> "Value":
        return self.function.emit(self.type, f"fneg {self}") if self.type.is_float else 0 - self

    def __lshift__(self, other: "Index") -> "Value":
        return self.binary("shl", other)

    def __rshift__(self, other: "Index") -> "Value":
        return self.binary("ashr", other)

    def __and__(self, other: "Index") -> "Value":
        return self.binary("and", other)

    def __or__(self, other: "Index") -> "Value":
        return self.binary("or", other)

    def __xor__(self, other: "Index") -> "Value":
        return self.binary("xor", other)

    def __invert__(self) -> "Value":
        return self ^ -1

    def __lt__(self, other: "Value | float") -> "Value":
        return self.compare("lt", other)

    def __le__(self, other: "Value | float") -> "Value":
        return self.compare("le", other)

    def __gt__(self, other: "Value | float") -> "Value":
        return self.compare("gt", other)

    def __ge__(self, other: "Value | float") -> "Value":
        return self.compare("ge", other)

    __radd__ = __add__
    __rmul__ = __mul__


Index = Value | int


def index_type(target: Target) -> Type:
    return Type(f"i{target.address_bits}")


def is_static(size: Index) -> bool:
    """False for a dynamic size, which takes an integer's place while a routine is emitted."""
    return not isinstance(size, Value)


def larger(size: Any, other: int) -> Any:
    """`max`, for a size that may be dynamic."""
    return max(size, other) if is_static(size) else size.at_least(other)


class Variable:
    """A value that loops and branches may change. LLVM keeps it in a register."""

    def __init__(self, initial: Value) -> None:
        self._type = initial.type
        self._slot = initial.function.stack_slot(initial.type)
        self.set(initial)

    def get(self) -> Value:
        changed = self._slot.function.changed_variables
        return changed[self._slot] if self._slot in changed else self._slot.load(self._type)

    def set(self, value: Value) -> None:
        self._slot.function.changed_variables[self._slot] = value


class Function:
    """A function under construction. `str` gives the text of a module that contains it.

    Compile time grows with the length of the text. So within a basic block, the builder reuses
    identical instructions, and stores each changed variable only once, at the end.
    """

    def __init__(self, name: str, target: Target, *parameter_types: Type) -> None:
        self.name = name
        self.target, self.index_type = target, index_type(target)
        self.parameters = [Value(self, kind, f"%p{i}") for i, kind in enumerate(parameter_types)]
        self.result = Value(self, VOID, "")
        self.changed_variables: dict[Value, Value] = {}  # In this block, by their slots.
        self._computed: dict[str, Value] = {}  # In this block, by their instructions.
        self._size_values: dict[str, Value] = {}  # Computed once on entry, by their instructions.
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._declarations: dict[str, str] = {}
        self._count = 0

    def __str__(self) -> str:
        parameters = ", ".join(map(str, self.parameters))
        head = f"define {self.result.type} @{self.name}({parameters}) nounwind {{"
        sizes = [f"  {value.name} = {text}" for text, value in self._size_values.items()]
        body = [*self._slots, *sizes, *self._lines, f"  ret {self.result}"]
        return "\n".join([head, *body, "}", *self._declarations.values(), ""])

    def line(self, text: str) -> None:
        self._lines.append(f"  {text}")

    def emit(self, result_type: Type, text: str) -> Value:
        if text in self._computed:
            return self._computed[text]
        uses_only_sizes = self._size_values and text.count("%") == text.count("%n") > 0
        if uses_only_sizes:  # This leaves any branch, so a dynamic divisor must never be 0.
            return self._on_entry(result_type, text)
        result = Value(self, result_type, f"%{self._new_name('v')}")
        if not text.startswith(("load", "call", "atomicrmw", "cmpxchg")):
            self._computed[text] = result
        self._lines.append(f"  {result.name} = {text}")
        return result

    def dynamic_size(self, table: Value, offset: int) -> Value:
        """Load a size from a table that is one of the function's parameters."""
        address = self._on_entry(POINTER, f"getelementptr i8, {table}, i64 {offset}")
        return self._on_entry(self.index_type, f"load {self.index_type}, {address}")

    def stack_slot(self, slot_type: Type, count: int = 1) -> Value:
        slot = Value(self, POINTER, f"%{self._new_name('s')}")
        self._slots.append(f"  {slot.name} = alloca {slot_type}, i32 {count}")
        return slot

    def constant(self, value_type: Type, number: float) -> Value:
        literal = _literal(value_type, number)
        text = f"splat ({value_type.element} {literal})" if value_type.lanes else literal
        return Value(self, value_type, text)

    def address_of(self, symbol: str) -> Value:
        """The address of data that another module defines."""
        self._declarations[symbol] = f"@{symbol} = external global i8"
        return Value(self, POINTER, f"@{symbol}")

    def vector(self, element: str, numbers: Sequence[Any]) -> Value:
        items = ", ".join(f"{element} {_literal(Type(element), number)}" for number in numbers)
        return Value(self, Type(element, len(numbers)), f"<{items}>")

    def index(self, value: Index) -> Value:
        return value if isinstance(value, Value) else self.constant(self.index_type, value)

    def call(self, callee: str | Value, result_type: Type, *arguments: Value) -> Value:
        """Call a function or an intrinsic by name, or a function through a pointer."""
        if isinstance(callee, str):
            types = ", ".join(str(argument.type) for argument in arguments)
            self._declarations[callee] = f"declare {result_type} @{callee}({types})"
        name = f"@{callee}" if isinstance(callee, str) else callee.name
        text = f"call {result_type} {name}({', '.join(map(str, arguments))})"
        if result_type != VOID:
            return self.emit(result_type, text)
        self.line(text)
        return Value(self, VOID, "")

    @contextmanager
    def loop(self, start: Index, stop: Index, step: int = 1) -> Iterator[Value]:
        """`for index in range(start, stop, step)`."""
        if isinstance(start, int) and isinstance(stop, int) and 0 < stop - start <= step:
            yield self.index(start)
            return
        counter = Variable(self.index(start))
        with self.when(counter.get() < stop):
            body, done = self._new_name("loop"), self._new_name("done")
            self._enter(body)
            index = counter.get()
            yield index
            counter.set(index + step)
            self._end_block(f"br {counter.get() < stop}, label %{body}, label %{done}", done)

    @contextmanager
    def tiles(self, extent: int, size: int, piece: Index = 0, pieces: int = 1) -> Iterator[Value]:
        """Loop over the starts of the tiles that cover `extent`, or cover one of its `pieces`.

        The last tile is moved back to overlap its neighbour, so no remainder loop is needed.
        """
        bounds: list[Index] = [0, extent]
        if not is_static(pieces) or pieces > 1:
            count = (extent + (size - 1)) // size
            bounds = [(piece + end) * count // pieces * size for end in (0, 1)]
        with self.loop(bounds[0], bounds[1], size) as start:
            yield start.at_most(larger(extent - size, 0)) if extent % size else start

    @contextmanager
    def forever(self) -> Iterator[str]:
        """An endless loop. To break out of it, pass the yielded label to `leave`."""
        body, done = self._new_name("loop"), self._new_name("done")
        self._enter(body)
        yield done
        self._end_block(f"br label %{body}", done)

    def leave(self, label: str, condition: Value) -> None:
        stay = self._new_name("stay")
        self._end_block(f"br {condition}, label %{label}, label %{stay}", stay)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        then, after = self._new_name("then"), self._new_name("after")
        self._end_block(f"br {condition}, label %{then}, label %{after}", then)
        yield
        self._enter(after)

    def switch(self, number: Value, cases: Sequence[int]) -> Iterator[int]:
        """Iterate over the cases. What is emitted for each runs only if `number` equals it."""
        labels, after = [self._new_name("case") for _ in cases], self._new_name("after")
        table = (f"{number.like(x)}, label %{y}" for x, y in zip(cases, labels, strict=True))
        following = [*labels, after]
        self._end_block(f"switch {number}, label %{after} [{' '.join(table)}]", following[0])
        for case, next_label in zip(cases, following[1:], strict=True):
            yield case
            self._end_block(f"br label %{after}", next_label)

    def _on_entry(self, result_type: Type, text: str) -> Value:
        if text not in self._size_values:
            self._size_values[text] = Value(self, result_type, f"%{self._new_name('n')}")
        return self._size_values[text]

    def _enter(self, label: str) -> None:
        self._end_block(f"br label %{label}", label)

    def _end_block(self, branch: str, next_label: str) -> None:
        for slot, value in self.changed_variables.items():
            slot.store(value)
        self.changed_variables, self._computed = {}, {}
        self._lines += [f"  {branch}", f"{next_label}:"]

    def _new_name(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"


def reserved_block(symbol: str, first: bytes, size: int, alignment: int) -> str:
    """A module that reserves read-only bytes, and marks their start. LLVM assumes no values."""
    head, tail = f"[{len(first)} x i8]", f"[{size - len(first)} x i8]"
    escaped = "".join(f"\\{byte:02x}" for byte in first)
    content = f'{{{head}, {tail}}} {{{head} c"{escaped}", {tail} zeroinitializer}}'
    return f"@{symbol} = externally_initialized constant {content}, align {alignment}"


def zeroed_block(symbol: str, size: int, alignment: int) -> str:
    """A module that defines writable bytes, which take no room in the file."""
    return f"@{symbol} = global [{size} x i8] zeroinitializer, align {alignment}"


def _literal(value_type: Type, number: float) -> str:
    if value_type.element == "i1":
        return "true" if number else "false"
    if not value_type.is_float:
        half = 1 << value_type.bits - 1
        return str((int(number) + half) % (2 * half) - half)
    exact = float(np.float32(number)) if value_type.element == "float" else float(number)
    return f"0x{struct.pack('>d', exact).hex()}"
