"""Compress a WebAssembly module's constants into a section that its JavaScript unpacks."""

import zlib
from collections.abc import Sequence

import numpy as np

from lucilite.compiler.cpu.standalone.constant_block import ConstantBlock
from lucilite.models.element_type import Array
from lucilite.models.format.leb128 import leb128

_CUSTOM_SECTION = 0
_TABLE_BYTES = 2 * 2**16  # An int16 for each int16.


def constants_section(
    name: str, constants: ConstantBlock, tables: Sequence[tuple[int, int]]
) -> bytes:
    payload = leb128(len(name)) + name.encode() + _compressed(constants.content(), tables)
    return bytes([_CUSTOM_SECTION]) + leb128(len(payload)) + payload


def smooth_tables(constants: ConstantBlock) -> list[tuple[int, int]]:
    """Ranges of half words that change slowly, as the table of a 16-bit function does."""
    return [
        (offset // 2, (offset + part.size) // 2)
        for offset, part in constants.parts.items()
        if part.size == _TABLE_BYTES and _is_smooth(part.view("<i2"))
    ]


def _is_smooth(halves: Array) -> bool:
    """Widened int8 weights have small steps too, but those are no smaller than the values."""
    steps, sizes = (np.abs(x.astype(np.int32)).mean() for x in (np.diff(halves), halves))
    return bool(steps < sizes / 100)


def _compressed(constants: bytearray, tables: Sequence[tuple[int, int]]) -> bytes:
    """Weights are often wider here than in the model, so that they multiply faster.

    Sorting the bytes by their place in a word puts the added ones together, where they compress to
    nearly nothing. Adding 128 first makes the high byte of a widened int8 zero. Smooth tables are
    stored as their differences.
    """
    halves = np.frombuffer(constants, "<u2")
    for start, stop in tables:
        halves[start + 1 : stop] = np.diff(halves[start:stop])
    halves += 128
    planes = halves.view(np.uint8).reshape(-1, 4).T.tobytes()
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return compressor.compress(planes) + compressor.flush()
