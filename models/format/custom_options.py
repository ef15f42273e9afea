"""A custom operator's options: bytes that are, by convention, a FlexBuffer map."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from lucilite.models.errors import ModelError

# References can share bytes, so a short buffer can describe an enormous tree. This bounds the work.
_MAX_READS_PER_BYTE = 16


def read_custom_options(
    content: bytes, names: Container[str] | None = None
) -> dict[str, Any] | None:
    """Decode the options, or return None if the bytes are not a valid FlexBuffer map.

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
        return dict(read(root, names)) if root.IsMap else None
    except Exception:  # The parser checks nothing, so bad bytes can raise anything.
        return None


def write_custom_options(operator: str, options: Mapping[str, Any]) -> bytes:
    from flatbuffers import flexbuffers

    numpy_types = np.ndarray, np.generic
    plain = {key: x.tolist() if isinstance(x, numpy_types) else x for key, x in options.items()}
    try:
        return bytes(flexbuffers.Dumps(plain)) if plain else b""
    except (RuntimeError, TypeError, ValueError):
        raise ModelError(f"{operator}: its options must be numbers, text, lists or maps") from None
