"""A custom operator's options: bytes that are, by convention, a FlexBuffer map.

A Flex operator's are a FlexBuffer vector of two strings: the name of a TensorFlow operator, and its
NodeDef, a protocol buffer. Its options are the NodeDef's attributes.
"""

from collections.abc import Container, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from lucilite.models.element_type import ElementType
from lucilite.models.errors import ModelError

# References can share bytes, so a short buffer can describe an enormous tree. This bounds the work.
_MAX_READS_PER_BYTE = 16

# Field numbers: of a NodeDef, of an entry in its map of attributes, and of an attribute's value.
_OPERATOR, _ATTRIBUTE = 2, 5
_KEY, _VALUE = 1, 2
_INTEGER, _FLOAT, _FLAG, _TYPE = 3, 4, 5, 6
_VARINT, _BYTES, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}  # The wire types.
_TENSORFLOW_TYPES = """
    invalid float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32
    bfloat16 qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64 float8_e5m2
    float8_e4m3fn
""".split()  # noqa: SIM905


def read_custom_options(
    content: bytes, names: Container[str] | None = None
) -> dict[str, Any] | None:
    """Decode the options, or return None if the bytes are in neither form.

    Long vectors are slow to decode, so `names` can limit it to the options that are needed.
    """
    from flatbuffers import flexbuffers

    read_budget = _MAX_READS_PER_BYTE * len(content)

    def counted(value: Any) -> Any:
        nonlocal read_budget
        read_budget -= 1 + (len(value) if isinstance(value, str | bytes | bytearray) else 0)
        if read_budget < 0:
            raise ValueError("the same bytes over and over")
        return value

    def read(item: Any, wanted: Container[str] | None = None) -> Any:
        counted(item)
        if item.IsMap:
            pairs = zip(item.AsMap.Keys, item.AsMap.Values, strict=False)
            named = ((read(key), value) for key, value in pairs)
            return {key: read(value) for key, value in named if wanted is None or key in wanted}
        if item.IsVector or item.IsTypedVector:
            return [read(each) for each in (item.AsVector if item.IsVector else item.AsTypedVector)]
        return counted(item.Value)

    try:
        root = flexbuffers.GetRoot(content)
        if root.IsMap:
            return dict(read(root, names))
        name, node_def = (bytes(each.AsStringBytes) for each in islice(root.AsVector, 3))
        return _read_node_def(name, node_def)
    except Exception:  # The parser checks nothing, so bad bytes can raise anything.
        return None


def write_custom_options(operator: str, options: Mapping[str, Any]) -> bytes:
    from flatbuffers import flexbuffers

    is_flex = operator.startswith("Flex")
    if is_flex and all(isinstance(x, int | ElementType) for x in options.values()):
        name = operator.removeprefix("Flex")
        return bytes(flexbuffers.Dumps([name, _RawString(_node_def(name, options))]))
    numpy_types = np.ndarray, np.generic
    plain = {key: x.tolist() if isinstance(x, numpy_types) else x for key, x in options.items()}
    try:
        return bytes(flexbuffers.Dumps(plain)) if plain else b""
    except (RuntimeError, TypeError, ValueError):
        raise ModelError(f"{operator}: its options must be numbers, text, lists or maps") from None


def _read_node_def(name: bytes, node_def: bytes) -> dict[str, Any] | None:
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
        size, at = (
            _read_varint(message, at) if wire_type == _BYTES else (_FIXED_SIZES[wire_type], at)
        )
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


def _node_def(name: str, attributes: Mapping[str, int | ElementType]) -> bytes:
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
        return _varint(8 * number + _VARINT) + _varint(value)
    return _varint(8 * number + _BYTES) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


class _RawString(str):
    """Makes `flexbuffers` write bytes as a string, though they are not UTF-8."""

    def __new__(cls, content: bytes) -> "_RawString":
        return super().__new__(cls, content.decode("latin-1"))

    def encode(self, *_: Any, **__: Any) -> bytes:
        return super().encode("latin-1")
