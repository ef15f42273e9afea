"""Generate the functions that work on an arena: `reset`, `input` and `output`."""

from collections.abc import Sequence

from lucilite.compiler.cpu.llvm.ir import INT32, POINTER, VOID, Function, Type, Value, Variable
from lucilite.compiler.cpu.standalone.constant_block import CONSTANTS, ConstantBlock
from lucilite.compiler.cpu.standalone.program import StandaloneProgram
from lucilite.kernels.operand import Operand
from lucilite.models.element_type import Array


def reset_function(program: StandaloneProgram, name: str, block: ConstantBlock) -> Function:
    f, offsets = Function(f"{name}_reset", program.target, POINTER), program.offsets
    for operand, values in program.initial.items():
        write_values(f.parameters[0] + offsets[operand], values, block)
    return f


def address_function(
    program: StandaloneProgram, symbol: str, operands: Sequence[Operand]
) -> Function:
    """It gives the address of one of these operands, or null if the index is out of range."""
    f, offsets = Function(symbol, program.target, POINTER, INT32), program.offsets
    arena, index = f.parameters
    address = Variable(f.index(0).cast("inttoptr", POINTER))
    for case in f.switch(index, range(len(operands))):
        address.set(arena + offsets[operands[case]])
    f.result = address.get()
    return f


def write_values(address: Value, values: Array, block: ConstantBlock) -> None:
    f, content = address.function, values.tobytes()
    size, is_volatile = f.index(len(content)), f.constant(Type("i1"), False)
    if content.strip(content[:1]):
        source = f.address_of(CONSTANTS) + block.add(values)
        f.call(f"llvm.memcpy.p0.p0.{size.type}", VOID, address, source, size, is_volatile)
    elif content:  # All its bytes are equal, as most state's are at first.
        byte = f.constant(Type("i8"), content[0])
        f.call(f"llvm.memset.p0.{size.type}", VOID, address, byte, size, is_volatile)
