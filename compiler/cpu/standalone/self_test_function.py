"""Generate `NAME_self_test`, which runs a stored input and compares the outputs."""

from collections.abc import Sequence
from typing import NamedTuple

from lucilite.compiler.cpu.llvm import float16, vectors
from lucilite.compiler.cpu.llvm.ir import INT32, POINTER, VOID, Function, Type, Value, Variable
from lucilite.compiler.cpu.standalone.arena_functions import write_values
from lucilite.compiler.cpu.standalone.constant_block import CONSTANTS, ConstantBlock
from lucilite.compiler.cpu.standalone.program import StandaloneProgram
from lucilite.models.element_type import Array

_DOUBLE = Type("double")


class ExpectedOutput(NamedTuple):
    values: Array
    tolerance: float  # Each element may be off by this much.
    total_excess: float  # The errors beyond that may add up to this.


class SelfTest(NamedTuple):
    inputs: Sequence[Array]
    calls: int  # How many times in a row they are run, starting from the initial state.
    outputs: Sequence[ExpectedOutput]  # Of the last call.


def self_test_function(
    program: StandaloneProgram, name: str, block: ConstantBlock, test: SelfTest
) -> Function:
    """It returns 0, the status of a run that fails, or -1 - i for the first wrong output i."""
    f, offsets = Function(f"{name}_self_test", program.target, POINTER), program.offsets
    (arena,), status = f.parameters, Variable(f.constant(INT32, 0))
    f.call(f"{name}_reset", VOID, arena)
    with f.loop(0, test.calls), f.when(status.get().compare("eq", 0)):
        for operand, values in zip(program.inputs, test.inputs, strict=True):
            write_values(arena + offsets[operand], values, block)
        status.set(f.call(f"{name}_run", INT32, arena))
    for index, (operand, expected) in enumerate(zip(program.outputs, test.outputs, strict=True)):
        stored = f.address_of(CONSTANTS) + block.add(expected.values)
        is_right = (
            _total_excess(arena + offsets[operand], stored, expected) <= expected.total_excess
        )
        status.set((is_right | status.get().compare("ne", 0)).choose(status.get(), -1 - index))
    f.call(f"{name}_reset", VOID, arena)
    f.result = status.get()
    return f


def _total_excess(actual: Value, stored: Value, expected: ExpectedOutput) -> Value:
    """It is NaN if only one side of some pair is."""
    f, values = actual.function, expected.values
    total = Variable(f.constant(_DOUBLE, 0))
    with f.loop(0, values.size) as at:
        a, b = (_load(each + at * values.itemsize, values) for each in (actual, stored))
        is_same = a.compare("eq", b) | (a.compare("ne", a) & b.compare("ne", b))
        wide_a, wide_b = (vectors.convert(x, values.dtype.kind == "i", _DOUBLE) for x in (a, b))
        error = (wide_a - wide_b).intrinsic("fabs")
        if not a.type.is_float:  # Large integers that differ can become the same double.
            error = error.at_least(1)
        excess = (error - expected.tolerance).at_least(0)
        total.set(is_same.choose(total.get(), total.get() + excess))
    return total.get()


def _load(address: Value, like: Array) -> Value:
    if like.dtype.name == "float16":
        return float16.widened(address.function.target, address.load(Type("i16", 1))).lane(0)
    return address.load(Type.of(like.dtype))
