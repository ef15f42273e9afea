"""A custom operator's options: bytes that are, by convention, a FlexBuffer map.

A Flex operator's are a FlexBuffer vector of two strings: the name of a TensorFlow operator, and its
NodeDef, a protocol buffer. Its options are the NodeDef's attributes.
"""

from collections.abc import Container, Mapping
from itertools import islice
from typing import Any

import numpy as np

from lucilite.models.element_type import ElementType
from lucilite.models.errors import ModelError
from lucilite.models.format.custom_options.node_def import read_node_def, write_node_def

# References can share bytes, so a short buffer can describe an enormous tree. This bounds the work.
_MAX_READS_PER_BYTE = 16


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
        return read_node_def(name, node_def)
    except Exception:  # The parser checks nothing, so bad bytes can raise anything.
        return None


def write_custom_options(operator: str, options: Mapping[str, Any]) -> bytes:
    from flatbuffers import flexbuffers

    is_flex = operator.startswith("Flex")
    if is_flex and all(isinstance(x, int | ElementType) for x in options.values()):
        name = operator.removeprefix("Flex")
        return bytes(flexbuffers.Dumps([name, _RawString(write_node_def(name, options))]))
    numpy_types = np.ndarray, np.generic
    plain = {key: x.tolist() if isinstance(x, numpy_types) else x for key, x in options.items()}
    try:
        return bytes(flexbuffers.Dumps(plain)) if plain else b""
    except (RuntimeError, TypeError, ValueError):
        raise ModelError(f"{operator}: its options must be numbers, text, lists or maps") from None


class _RawString(str):
    """Makes `flexbuffers` write bytes as a string, though they are not UTF-8."""

    def __new__(cls, content: bytes) -> "_RawString":
        return super().__new__(cls, content.decode("latin-1"))

    def encode(self, *_: Any, **__: Any) -> bytes:
        return super().encode("latin-1")
