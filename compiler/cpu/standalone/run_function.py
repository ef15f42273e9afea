"""Generate `NAME_run`, which walks a program's instructions and calls their routines.

An object file cannot know the arena's address. So each argument is stored as a region and an
offset, and each run starts by writing their addresses to the arena. No table needs relocating.
"""

import enum

import numpy as np

from lucilite.compiler.cache.program_image import JUMP, ProgramImage, RecordField
from lucilite.compiler.cpu.llvm.ir import (
    INT32,
    POINTER,
    VOID,
    Function,
    Type,
    Value,
    Variable,
)
from lucilite.compiler.cpu.routine import ARGUMENT_BYTES
from lucilite.compiler.cpu.standalone.constant_block import CONSTANTS, ConstantBlock
from lucilite.compiler.cpu.standalone.program import StandaloneProgram
from lucilite.models.element_type import Array

_GUARD = -2  # Like `JUMP`, it takes the place of a routine's number.


class _Region(enum.IntEnum):
    ARENA = 0
    CONSTANTS = 1
    NUMBER = 2  # The offset is the value itself: a dynamic size.


def routine_symbol(program: StandaloneProgram, number: int) -> str:
    return f"{program.assembly.routines[number].kind}_{number}"


def run_function(program: StandaloneProgram, name: str, block: ConstantBlock) -> Function:
    """It returns 0, or else the number of the guard that failed, counted from 1."""
    f = Function(f"{name}_run", program.target, POINTER)
    (arena,), constants, word = f.parameters, f.address_of(CONSTANTS), f.index_type
    word_bytes, records = word.bits // 8, _records(program.assembly.image)
    first_record, arguments = (
        constants + block.add(table.astype(f"<i{word_bytes}"))
        for table in (records, _arguments(program, block))
    )
    addresses, scratch = arena + program.arguments_offset, arena + program.scratch_offset
    with f.loop(0, len(program.assembly.image.references)) as at:
        region, offset = _words(arguments + at * (2 * word_bytes), 2)
        base = region.compare("eq", _Region.ARENA).choose(arena, constants).cast("ptrtoint", word)
        address = region.compare("eq", _Region.NUMBER).choose(offset, base + offset)
        (addresses + at * ARGUMENT_BYTES).store(address)

    position, status = Variable(f.index(0)), Variable(f.constant(INT32, 0))
    with f.forever() as done:
        f.leave(done, position.get() >= len(records))
        code, first, last_word = _words(first_record + position.get() * (3 * word_bytes), 3)
        items = destination = guard_number = last_word
        table = addresses + first * ARGUMENT_BYTES
        position.set(position.get() + 1)
        for case in f.switch(code, sorted({*records[:, RecordField.CODE].tolist()})):
            if case >= 0:
                f.call(routine_symbol(program, case), VOID, table, scratch, f.index(0), items)
                continue
            with f.when(table.load(POINTER).load(Type("i8")).compare("eq", 0)):
                position.set(destination if case == JUMP else f.index(len(records)))
                if case == _GUARD:
                    status.set(guard_number.cast("trunc", INT32))
    f.result = status.get()
    return f


def _words(address: Value, count: int) -> list[Value]:
    word = address.function.index_type
    return [(address + at * word.bits // 8).load(word) for at in range(count)]


def _records(image: ProgramImage) -> Array:
    """The first three words of each instruction. A guard's destination becomes its number."""
    records = image.instructions[:, :3].copy()
    for number, (at, *_) in enumerate(image.guards, 1):
        records[at, [RecordField.CODE, RecordField.DESTINATION]] = _GUARD, number
    return records


def _arguments(program: StandaloneProgram, block: ConstantBlock) -> Array:
    """A region and an offset for each argument. This adds the image's constants to the block."""
    image, offsets = program.assembly.image, program.offsets
    places = [
        *((_Region.ARENA, offsets[each]) for each in image.tensors),
        *((_Region.CONSTANTS, block.add_shared(each)) for each in image.constants),
        (_Region.NUMBER, 0),
    ]
    arguments: Array = np.array(places)[image.references]
    arguments[:, 1] += image.offsets
    return arguments
