"""Read flatbuffer tables by field name, checking every offset and length."""

import struct
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from lucilite.models.element_type import Array
from lucilite.models.errors import ModelError, newer_than_known
from lucilite.models.format.schema import enum_names, fields_of, may_have_newer_fields

Unpack = Callable[[bytes | memoryview, int], tuple[Any, ...]]
# A decoded vtable: for each field that is present, its offset in the table and how to read it.
Vtable = dict[str, tuple[int, Unpack]]

_STRUCT_CODES = {"i8": "q", "u8": "Q", "i4": "i", "u4": "I"}
_UINT16, _INT32, _UINT32 = (struct.Struct(f"<{code}").unpack_from for code in "HiI")

# References can share bytes, so a small file can describe an enormous tree. A budget of bytes
# read, proportional to the file's size, bounds the work.
_MAX_READS_PER_BYTE = 16
_MIN_READ_BUDGET = 2**20
_TABLE_BYTES = 16
_OUT_OF_BOUNDS = struct.error, OverflowError  # A 32-bit Python has no offsets from 2**31 up.


class _FlatbufferFile:
    """What the tables of one file share: its bytes, its decoded vtables, and the read budget."""

    def __init__(self, content: bytes | memoryview) -> None:
        self.content = content
        self.layouts: dict[tuple[str, int], tuple[Vtable, str]] = {}
        self._read_budget = _MIN_READ_BUDGET + _MAX_READS_PER_BYTE * len(content)

    def count_read(self, length: int) -> None:
        self._read_budget -= length
        if self._read_budget < 0:
            raise ModelError("the model is damaged: it refers to the same bytes over and over")


class FlatbufferTable:
    """One table inside a file's bytes. `unknown_field` names a field that the schema lacks."""

    __slots__ = ("_content", "_fields", "_file", "_layout", "_position", "kind", "unknown_field")

    def __init__(self, file: _FlatbufferFile, kind: str, position: int) -> None:
        self.kind = kind
        self._file = file
        self._content = file.content
        self._fields = fields_of(kind)
        self._position = position
        try:
            key = kind, position - _INT32(file.content, position)[0]
        except _OUT_OF_BOUNDS:
            raise self._outside(f"table at byte {position}") from None
        if key not in file.layouts:
            file.layouts[key] = self._read_layout(key[1])
        self._layout, self.unknown_field = file.layouts[key]
        if self.unknown_field and not may_have_newer_fields(kind):
            raise newer_than_known(self.unknown_field)

    @classmethod
    def root(cls, content: bytes | memoryview, kind: str) -> "FlatbufferTable":
        return cls(_FlatbufferFile(content), kind, int.from_bytes(content[:4], "little"))

    def scalar(self, name: str) -> Any:
        if name not in self._layout:
            return self._fields[name].default
        offset, unpack = self._layout[name]
        try:
            return unpack(self._content, self._position + offset)[0]
        except _OUT_OF_BOUNDS:
            raise self._outside(f"{name} at byte {self._position + offset}") from None

    def vector(self, name: str) -> Array | None:
        """A read-only view of a vector of scalars."""
        if name not in self._layout:
            return None
        dtype = self._fields[name].dtype or np.dtype(np.uint8)
        start, count = self._span(name, dtype.itemsize)
        return np.frombuffer(self._content, dtype, count, start)

    def numbers(self, name: str) -> tuple[Any, ...]:
        if name not in self._layout:
            return ()
        code, width = _struct_code(self._fields[name].dtype)
        start, count = self._span(name, width)
        return struct.unpack_from(f"<{count}{code}", self._content, start)

    def text(self, name: str) -> str:
        if name not in self._layout:
            return ""
        start, length = self._span(name, 1)
        return str(self._content[start : start + length], errors="replace")

    def texts(self, name: str) -> tuple[str, ...]:
        start, count = self._span(name, 4) if name in self._layout else (0, 0)
        texts = []
        for position in range(start, start + 4 * count, 4):
            first = position + _UINT32(self._content, position)[0] + 4
            length = int.from_bytes(self._content[first - 4 : first], "little")
            self._check(first, length, name)
            self._file.count_read(length)
            texts.append(str(self._content[first : first + length], errors="replace"))
        return tuple(texts)

    def payload(self, inline: str, offset: str, size: str) -> Array | None:
        """Bytes that are stored inline or, in very large files, after the flatbuffer."""
        if inline in self._layout:
            start, length = self._span(inline, 1, is_read=False)
        elif (start := self.scalar(offset)) > 1:  # As in LiteRT, 0 and 1 mean no data.
            length = self.scalar(size)
            self._check(start, length, inline)
        else:
            return None
        return np.frombuffer(self._content, np.uint8, length, start)

    def table(self, name: str, kind: str) -> "FlatbufferTable | None":
        return (
            FlatbufferTable(self._file, kind, self._follow(name)) if name in self._layout else None
        )

    def count(self, name: str) -> int:
        """The length of a list of tables, without reading them."""
        return self._span(name, 4, is_read=False)[1] if name in self._layout else 0

    def tables(self, name: str, kind: str) -> list["FlatbufferTable"]:
        if name not in self._layout:
            return []
        start, count = self._span(name, 4)
        self._file.count_read(count * _TABLE_BYTES)
        jumps = struct.unpack_from(f"<{count}I", self._content, start)
        return [
            FlatbufferTable(self._file, kind, start + 4 * i + jump) for i, jump in enumerate(jumps)
        ]

    def union(self, name: str, union: str) -> "FlatbufferTable | None":
        code = self.scalar(f"{name}_type")
        if code == 0:
            return None
        if code not in enum_names(union):
            raise newer_than_known(f"{self.kind}.{name} of kind {code}")
        return self.table(name, enum_names(union)[code])

    def _read_layout(self, vtable: int) -> tuple[Vtable, str]:
        """Decode a vtable. Also describe its first field that is newer than our schema, if any."""
        self._check(vtable, 4, "field list")
        slots = max(_UINT16(self._content, vtable)[0] - 4, 0) // 2
        self._check(vtable + 4, 2 * slots, "field list")
        self._file.count_read(2 * slots)
        offsets = struct.unpack_from(f"<{slots}H", self._content, vtable + 4)
        layout = {
            name: (offsets[field.slot], _unpacker(field.dtype) if field.is_scalar else _UINT32)
            for name, field in self._fields.items()
            if field.slot < slots and offsets[field.slot]
        }
        # Only slots after the last known one are newer. A gap before that is a deprecated field.
        known = max((field.slot + 1 for field in self._fields.values()), default=0)
        newer = next((slot for slot in range(known, slots) if offsets[slot]), None)
        return layout, "" if newer is None else f"the field in slot {newer} of {self.kind}"

    def _follow(self, name: str) -> int:
        jump: int = self.scalar(name)
        return self._position + self._layout[name][0] + jump

    def _span(self, name: str, width: int, is_read: bool = True) -> tuple[int, int]:
        """Where a vector's elements start, and how many there are."""
        position, content = self._position + self._layout[name][0], self._content
        try:  # This runs for each vector of the file, so it avoids calls.
            position += _UINT32(content, position)[0]
            (count,) = _UINT32(content, position)
        except _OUT_OF_BOUNDS:
            raise self._outside(f"{name} at byte {position}") from None
        if position + 4 + count * width > len(content):
            self._check(position + 4, count * width, name)
        if is_read:
            self._file.count_read(count * width)
        return position + 4, count

    def _check(self, start: int, length: int, what: str) -> None:
        if start < 0 or start + length > len(self._content):
            raise self._outside(f"{what} at bytes {start} to {start + length}")

    def _outside(self, part: str) -> ModelError:
        return ModelError(
            f"the model is cut off or damaged: {self.kind} has its {part}, "
            f"in a file of {len(self._content)} bytes"
        )


@cache
def _struct_code(dtype: np.dtype[Any] | None) -> tuple[str, int]:
    """How `struct` spells a type, and its width."""
    dtype = dtype or np.dtype(np.uint8)
    return _STRUCT_CODES.get(dtype.str[1:], dtype.char), dtype.itemsize


@cache
def _unpacker(dtype: np.dtype[Any]) -> Unpack:
    return struct.Struct(f"<{_struct_code(dtype)[0]}").unpack_from
