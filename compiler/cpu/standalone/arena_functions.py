"""Generate the functions that work on an arena: `reset`, `input`, `output` and `self_test`."""

from collections.abc import Sequence
from typing import NamedTuple

from lucilite.compiler.cpu.llvm import float16, vectors
from lucilite.compiler.cpu.llvm.ir import INT32, POINTER, VOID, Function, Type, Value, Variable
from lucilite.compiler.cpu.standalone.constant_block import CONSTANTS, ConstantBlock
from lucilite.compiler.cpu.standalone.program import StandaloneProgram
from lucilite.kernels.operand import Operand
from lucilite.models.element_type import Array


class SelfTest(NamedTuple):
    inputs: Sequence[Array]
    outputs: Sequence[Array]  # What one call must give, starting from the initial state.
    tolerances: Sequence[float]  # For each output, the absolute error that is allowed.


def reset_function(program: StandaloneProgram, name: str, block: ConstantBlock) -> Function:
    f, offsets = Function(f"{name}_reset", program.target, POINTER), program.offsets()
    for operand, values in program.initial.items():
        _write(f.parameters[0] + offsets[operand], values, block)
    return f


def address_function(
    program: StandaloneProgram, symbol: str, operands: Sequence[Operand]
) -> Function:
    """It gives the address of one of these operands, or null if the index is out of range."""
    f, offsets = Function(symbol, program.target, POINTER, INT32), program.offsets()
    arena, index = f.parameters
    address = Variable(f.index(0).cast("inttoptr", POINTER))
    for case in f.switch(index, range(len(operands))):
        address.set(arena + offsets[operands[case]])
    f.result = address.get()
    return f


def self_test_function(
    program: StandaloneProgram, name: str, block: ConstantBlock, test: SelfTest
) -> Function:
    """It returns 0, the status of a run that fails, or -1 - i for the first wrong output i."""
    f, offsets = Function(f"{name}_self_test", program.target, POINTER), program.offsets()
    (arena,) = f.parameters
    f.call(f"{name}_reset", VOID, arena)
    for operand, values in zip(program.inputs, test.inputs, strict=True):
        _write(arena + offsets[operand], values, block)
    status = Variable(f.call(f"{name}_run", INT32, arena))
    outputs = zip(program.outputs, test.outputs, test.tolerances, strict=True)
    for index, (operand, values, tolerance) in enumerate(outputs):
        addresses = arena + offsets[operand], f.address_of(CONSTANTS) + block.add(values)
        with f.loop(0, values.size) as at:
            actual, expected = (_load(x + at * values.itemsize, values) for x in addresses)
            is_close = _is_close(actual, expected, values.dtype.kind == "i", tolerance)
            status.set((is_close | status.get().compare("ne", 0)).choose(status.get(), -1 - index))
    f.call(f"{name}_reset", VOID, arena)
    f.result = status.get()
    return f


def _load(address: Value, like: Array) -> Value:
    if like.dtype.name == "float16":
        return float16.widened(address.function.target, address.load(Type("i16", 1))).lane(0)
    return address.load(Type.of(like.dtype))


def _is_close(actual: Value, expected: Value, is_signed: bool, tolerance: float) -> Value:
    if not (tolerance or actual.type.is_float):
        return actual.compare("eq", expected)
    a, b = (vectors.convert(x, is_signed, Type("double")) for x in (actual, expected))
    both_nan = a.compare("ne", a) & b.compare("ne", b)
    return a.compare("eq", b) | both_nan | ((a - b).intrinsic("fabs") <= tolerance)


def _write(address: Value, values: Array, block: ConstantBlock) -> None:
    f, content = address.function, values.tobytes()
    size, is_volatile = f.index(len(content)), f.constant(Type("i1"), False)
    if content.strip(content[:1]):
        source = f.address_of(CONSTANTS) + block.add(values)
        f.call(f"llvm.memcpy.p0.p0.{size.type}", VOID, address, source, size, is_volatile)
    elif content:  # All its bytes are equal, as most state's are at first.
        byte = f.constant(Type("i8"), content[0])
        f.call(f"llvm.memset.p0.{size.type}", VOID, address, byte, size, is_volatile)
