"""Look each lane of a vector up in a table."""

import numpy as np

from lucilite.compiler.cpu.llvm.ir import Type, Value
from lucilite.compiler.cpu.llvm.vectors import concatenated
from lucilite.compiler.cpu.target import Target
from lucilite.models.element_type import Array

_SHUFFLES = {16: "ssse3.pshuf.b.128", 32: "avx2.pshuf.b", 64: "avx512.pshuf.b.512"}


def gather(table: Value, indices: Value, element: Type) -> Value:
    """table[indices], with scalar loads, because most processors' gathers are no faster."""
    result = table.function.constant(indices.type.holding(element.element), 0)
    for lane in range(indices.type.lanes):
        offset = indices.lane(lane).as_index() * (element.bits // 8)
        result = result.with_lane(lane, (table + offset).load(element))
    return result


def steps_worth_a_table(target: Target) -> int:
    """How many arithmetic steps of a formula take as long as `look_up_bytes`."""
    return 4 if "avx512vbmi" in target.features or target.family == "arm" else 10


def with_differences(table: Array) -> Array:
    """The 256 entries, and then each row of 16 XORed with the row before it in its half."""
    rows = table.reshape(2, 8, 16)
    differences = np.concatenate([rows[:, :1], rows[:, 1:] ^ rows[:, :-1]], 1)
    return np.concatenate([table, differences.reshape(-1)])


def look_up_bytes(target: Target, table: Value, indices: Value) -> Value:
    """Look up a table from `with_differences`, in registers if the processor can."""
    lanes = indices.type.lanes
    if "avx512vbmi" in target.features:
        width, method = 64, _by_permutes
    elif "avx2" in target.features and lanes > 8:
        width, method = min(1 << (lanes - 1).bit_length(), target.vector_bytes), _by_shuffles
    elif target.family == "arm":
        width, method = 16, _by_table_instructions
    else:
        return gather(table, indices, Type("i8"))
    parts = [
        method(table, indices.shuffle([min(start + lane, lanes - 1) for lane in range(width)]))
        for start in range(0, lanes, width)
    ]
    return concatenated(parts).part(0, lanes)


def _by_permutes(table: Value, indices: Value) -> Value:
    a, b, c, d = ((table + start).load_constant(indices.type) for start in range(0, 256, 64))
    low, high = (
        table.function.call("llvm.x86.avx512.vpermi2var.qi.512", indices.type, x, indices, y)
        for x, y in ((a, b), (c, d))
    )
    return (indices < 0).choose(high, low)


def _by_shuffles(table: Value, indices: Value) -> Value:
    """pshufb reads a row of 16 entries, or gives 0 for a negative index.

    So an index meets its own row and all the rows before it. Their differences add up to its entry.
    """
    f, lanes = table.function, indices.type.lanes
    halves = [indices.like(0), indices.like(0)]
    for start in range(0, 128, 16):
        from_row = (indices & 127) - start
        for half in 0, 1:
            row = (table + (256 + 128 * half + start)).load_constant(Type("i8", 16))
            entries = row.shuffle([*range(16)] * (lanes // 16))
            halves[half] ^= f.call(f"llvm.x86.{_SHUFFLES[lanes]}", indices.type, entries, from_row)
    return (indices < 0).choose(halves[1], halves[0])


def _by_table_instructions(table: Value, indices: Value) -> Value:
    """Each tbx4 covers 64 entries, and keeps the lanes whose index is outside them."""
    f, found = table.function, indices.like(0)
    for start in range(0, 256, 64):
        entries = [(table + start + at).load_constant(indices.type) for at in range(0, 64, 16)]
        found = f.call("llvm.aarch64.neon.tbx4.v16i8", found.type, found, *entries, indices - start)
    return found
