"""Read and write flatbuffer tables by field name. Reading checks every offset and length."""

import struct
from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np

from lucilite.models.element_type import Array
from lucilite.models.errors import ModelError
from lucilite.models.schema import enum_codes, enum_names, fields_of

_STRUCT_CODES = {"int64": "q", "uint64": "Q", "int32": "i", "uint32": "I"}
_DATA_ALIGNMENT = 16


class Table:
    """One table inside a file's bytes."""

    def __init__(self, content: bytes, kind: str, position: int) -> None:
        self.kind = kind
        self._content = content
        self._fields = fields_of(kind)
        self._position = position
        vtable = position - self._read("i", position, "table")
        slots = max(self._read("H", vtable, "field list") - 4, 0) // 2
        self._check(vtable + 4, 2 * slots, "field list")
        self._offsets = struct.unpack_from(f"<{min(slots, 64)}H", content, vtable + 4)

    @classmethod
    def root(cls, content: bytes, kind: str) -> "Table":
        return cls(content, kind, int.from_bytes(content[:4], "little"))

    def scalar(self, name: str) -> Any:
        field, position = self._fields[name], self._locate(name)
        if position is None or field.dtype is None:
            return field.default
        return self._read(_STRUCT_CODES.get(str(field.dtype), field.dtype.char), position, name)

    def vector(self, name: str) -> Array | None:
        """A read-only view of a vector of scalars."""
        dtype = self._fields[name].dtype or np.dtype(np.uint8)
        span = self._span(name, dtype.itemsize)
        return None if span is None else np.frombuffer(self._content, dtype, span[1], span[0])

    def numbers(self, name: str) -> tuple[Any, ...]:
        vector = self.vector(name)
        return () if vector is None else tuple(vector.tolist())

    def text(self, name: str) -> str:
        start, length = self._span(name, 1) or (0, 0)
        return self._content[start : start + length].decode(errors="replace")

    def table(self, name: str, kind: str) -> "Table | None":
        position = self._locate(name)
        return None if position is None else self._table_at(position, name, kind)

    def tables(self, name: str, kind: str) -> list["Table"]:
        start, count = self._span(name, 4) or (0, 0)
        return [self._table_at(start + 4 * index, name, kind) for index in range(count)]

    def union(self, name: str, union: str) -> "Table | None":
        code = self.scalar(f"{name}_type")
        if code == 0:
            return None
        if code not in enum_names(union):
            raise ModelError(f"{self.kind}.{name} is of kind {code}, which lucilite does not know")
        return self.table(name, enum_names(union)[code])

    def _table_at(self, reference: int, name: str, kind: str) -> "Table":
        return Table(self._content, kind, reference + self._read("I", reference, name))

    def _locate(self, name: str) -> int | None:
        slot = self._fields[name].slot
        present = slot < len(self._offsets) and self._offsets[slot]
        return self._position + self._offsets[slot] if present else None

    def _span(self, name: str, width: int) -> tuple[int, int] | None:
        """Where a vector's elements start, and how many there are."""
        reference = self._locate(name)
        if reference is None:
            return None
        header = reference + self._read("I", reference, name)
        count = self._read("I", header, name)
        self._check(header + 4, count * width, name)
        return header + 4, count

    def _read(self, code: str, position: int, what: str) -> Any:
        self._check(position, struct.calcsize(code), what)
        return struct.unpack_from(f"<{code}", self._content, position)[0]

    def _check(self, start: int, length: int, what: str) -> None:
        if start < 0 or start + length > len(self._content):
            raise ModelError(
                f"the model is cut off or damaged: {self.kind} has its {what} at bytes "
                f"{start} to {start + length}, in a file of {len(self._content)}"
            )


class TableWriter:
    """Builds a flatbuffer from the leaves up. Tables are referred to by the numbers it returns."""

    def __init__(self) -> None:
        self._builder = flatbuffers.Builder(1024)

    def table(self, kind: str, /, **values: Any) -> int:
        """Write a table. A reference field takes text, a table or a list of tables; None omits."""
        fields = fields_of(kind)
        present = {name: value for name, value in values.items() if value is not None}
        references = {
            name: self._reference(value, fields[name].dtype)
            for name, value in present.items()
            if not fields[name].is_scalar
        }
        self._builder.StartObject(max((field.slot + 1 for field in fields.values()), default=0))
        for name, value in present.items():
            field = fields[name]
            if name in references:
                self._builder.PrependUOffsetTRelativeSlot(field.slot, references[name], 0)
            else:
                prepend = getattr(self._builder, f"Prepend{str(field.dtype).capitalize()}Slot")
                prepend(field.slot, value, field.default)
        return int(self._builder.EndObject())

    def union(self, name: str, union: str, kind: str, /, **values: Any) -> dict[str, int]:
        """Write a member of a union, and give the two fields that its owner holds it by."""
        return {f"{name}_type": enum_codes(union)[kind], name: self.table(kind, **values)}

    def finish(self, root: int, identifier: bytes) -> bytes:
        self._builder.Finish(root, identifier)
        return bytes(self._builder.Output())

    def _reference(self, value: Any, dtype: np.dtype[Any] | None) -> int:
        if isinstance(value, bytes):
            self._builder.Prep(_DATA_ALIGNMENT, len(value))
            return int(self._builder.CreateByteVector(value))
        if dtype is not None:
            return int(self._builder.CreateNumpyVector(np.asarray(value, dtype)))
        if isinstance(value, str):
            return int(self._builder.CreateString(value))
        return value if isinstance(value, int) else self._table_list(value)

    def _table_list(self, tables: Sequence[int]) -> int:
        self._builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            self._builder.PrependUOffsetTRelative(table)
        return int(self._builder.EndVector())
