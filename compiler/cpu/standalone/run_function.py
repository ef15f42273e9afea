"""Generate `NAME_run`, which walks a program's instructions and calls their routines.

An object file cannot know the arena's address. So each argument is stored as a region and an
offset, and becomes an address just before its call. No table needs relocating or is written to.
"""

import enum

import numpy as np

from lucilite.compiler.cache.program_image import JUMP, ProgramImage, RecordField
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
from lucilite.compiler.cpu.standalone.constant_block import CONSTANTS, ConstantBlock
from lucilite.compiler.cpu.standalone.program import StandaloneProgram
from lucilite.models.element_type import Array

_CHECK = -2  # Like `JUMP`, it takes the place of a routine's number.
_SLOT_BYTES = 8  # Routines read their arguments at this spacing, on 32-bit targets too.


class _Region(enum.IntEnum):
    ARENA = 0
    CONSTANTS = 1
    NULL = 2  # An offset from here is a size.


class _Word(enum.IntEnum):
    """The words of an instruction. Its arguments last until the next instruction's start."""

    CODE = 0  # A routine's number, `JUMP` or `_CHECK`.
    START = 1  # The position of its first argument.
    SIZES = 2  # How many of its arguments are sizes. They come before the pointers.
    ITEMS = DESTINATION = STATUS = 3  # Of a call, of a jump, and of a check that fails.


def routine_symbol(program: StandaloneProgram, number: int) -> str:
    return f"{program.assembly.routines[number].kind}_{number}"


def run_function(program: StandaloneProgram, name: str, block: ConstantBlock) -> Function:
    """It returns 0, or else the number of the check that failed, counted from 1."""
    f = Function(f"{name}_run", program.target, POINTER)
    (arena,), constants, word = f.parameters, f.address_of(CONSTANTS), f.index_type
    word_bytes, records = word.bits // 8, _records(program.assembly.image)
    first_record, arguments = (
        constants + block.add(table.astype(f"<i{word_bytes}"))
        for table in (records, _arguments(program, block))
    )
    bases = f.stack_slot(INT64, len(_Region))
    (bases + _Region.ARENA * _SLOT_BYTES).store(arena.cast("ptrtoint", word))
    (bases + _Region.CONSTANTS * _SLOT_BYTES).store(constants.cast("ptrtoint", word))
    (bases + _Region.NULL * _SLOT_BYTES).store(f.index(0))
    slots = f.stack_slot(INT64, int(np.diff(records[:, _Word.START]).max(initial=1)))

    position, status = Variable(f.index(0)), Variable(f.constant(INT32, 0))
    with f.forever() as done:
        f.leave(done, position.get() >= len(records) - 1)
        record = first_record + position.get() * (len(_Word) * word_bytes)
        code, start, sizes, operand = _words(record, len(_Word))
        stop = (record + (len(_Word) + _Word.START) * word_bytes).load(word)
        position.set(position.get() + 1)
        with f.loop(start, stop) as at:
            region, offset = _words(arguments + at * (2 * word_bytes), 2)
            address = (bases + region * _SLOT_BYTES).load(word) + offset
            (slots + (at - start) * _SLOT_BYTES).store(address)
        for case in f.switch(code, sorted({*records[:-1, _Word.CODE].tolist()})):
            if case >= 0:
                table, scratch = slots + sizes * _SLOT_BYTES, arena + program.scratch_offset
                f.call(routine_symbol(program, case), VOID, table, scratch, f.index(0), operand)
                continue
            with f.when(slots.load(POINTER).load(Type("i8")).compare("eq", 0)):
                position.set(operand if case == JUMP else f.index(len(records)))
                if case == _CHECK:
                    status.set(operand.cast("trunc", INT32))
    f.result = status.get()
    return f


def _words(address: Value, count: int) -> list[Value]:
    word = address.function.index_type
    return [(address + at * word.bits // 8).load(word) for at in range(count)]


def _records(image: ProgramImage) -> Array:
    """A row of `_Word`s for each instruction, and one more that marks the arguments' end."""
    null, records = len(image.tensors) + len(image.constants), []
    statuses = {at: number for number, (at, *_) in enumerate(image.guards, 1)}
    for at, instruction in enumerate(image.instructions.tolist()):
        first = start = instruction[RecordField.ARGUMENTS]
        while start and image.references[start - 1] == null:
            start -= 1
        code = _CHECK if at in statuses else instruction[RecordField.CODE]
        records.append(
            (code, start, first - start, statuses.get(at, instruction[RecordField.ITEMS]))
        )
    return np.array([*records, (0, len(image.references), 0, 0)])


def _arguments(program: StandaloneProgram, block: ConstantBlock) -> Array:
    """A region and an offset for each argument. This adds the image's constants to the block."""
    image, offsets = program.assembly.image, program.offsets()
    places = [
        *((_Region.ARENA, offsets[each]) for each in image.tensors),
        *((_Region.CONSTANTS, block.add_shared(each)) for each in image.constants),
        (_Region.NULL, 0),
    ]
    arguments: Array = np.array(places)[image.references]
    arguments[:, 1] += image.offsets
    return arguments
