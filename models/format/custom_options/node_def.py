"""Read and write the attributes in a TensorFlow NodeDef, without the protobuf library."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from lucilite.models.element_type import ElementType
from lucilite.models.errors import ModelError
from lucilite.models.format.leb128 import leb128

# Field numbers: of a NodeDef, of an entry in its map of attributes, and of an attribute's value.
_OPERATOR, _ATTRIBUTE = 2, 5
_KEY, _VALUE = 1, 2
_INTEGER, _FLOAT, _FLAG, _TYPE = 3, 4, 5, 6
_VARINT, _BYTES, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}  # The wire types.
# In the order of TensorFlow's DataType enum.
_TENSORFLOW_TYPES = """
    invalid float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32
    bfloat16 qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64 float8_e5m2
    float8_e4m3fn
""".split()  # noqa: SIM905


def read_node_def(name: bytes, node_def: bytes) -> dict[str, Any] | None:
    """None if it describes another operator. Damaged bytes raise an exception."""
    fields, attributes = list(_fields(node_def)), dict[str, Any]()
    for entry in (dict(_fields(content)) for number, content in fields if number == _ATTRIBUTE):
        for kind, value in _fields(entry.get(_VALUE, b"")):
            attributes[entry[_KEY].decode()] = _attribute(kind, value)
    return attributes if (_OPERATOR, name) in fields else None


def _attribute(kind: int, value: Any) -> Any:
    """Strings, lists, shapes and the like stay bytes."""
    if kind == _INTEGER:
        return (value + 2**63) % 2**64 - 2**63
    if kind == _FLOAT:
        return np.frombuffer(value, "<f4").item()
    if kind == _FLAG:
        return value > 0
    if kind == _TYPE:
        return _TENSORFLOW_TYPES[value] if value < len(_TENSORFLOW_TYPES) else f"type {value}"
    return value


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """The number of each field of a protocol buffer, and its integer or its bytes."""
    at = 0
    while at < len(message):
        tag, at = _read_varint(message, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            value, at = _read_varint(message, at)
            yield number, value
            continue
        if wire_type == _BYTES:
            size, at = _read_varint(message, at)
        else:
            size = _FIXED_SIZES[wire_type]
        if at + size > len(message):
            raise ValueError("a field is cut off")
        yield number, message[at : at + size]
        at += size


def _read_varint(message: bytes, start: int) -> tuple[int, int]:
    """The number, and the position after it."""
    value = 0
    for count, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError("a number does not end")


def write_node_def(name: str, attributes: Mapping[str, int | ElementType]) -> bytes:
    fields = [_field(_OPERATOR, name.encode())]
    for key, x in attributes.items():
        if isinstance(x, int):
            value = _field(_FLAG if isinstance(x, bool) else _INTEGER, x % 2**64)
        elif str(x) in _TENSORFLOW_TYPES:
            value = _field(_TYPE, _TENSORFLOW_TYPES.index(str(x)))
        else:
            raise ModelError(f"Flex{name}: its option {key} cannot be {x}")
        fields.append(_field(_ATTRIBUTE, _field(_KEY, key.encode()) + _field(_VALUE, value)))
    return b"".join(fields)


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return leb128(8 * number + _VARINT) + leb128(value)
    return leb128(8 * number + _BYTES) + leb128(len(value)) + value
