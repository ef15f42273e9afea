"""The options of MediaPipe's window operators, which are C structs instead of FlexBuffer maps."""

import struct

from lucilite.kernels.errors import KernelError
from lucilite.kernels.primitives.window import Padding
from lucilite.models.graph import Operator

_PADDINGS: dict[int, Padding] = {1: "SAME", 2: "VALID"}


def padding_and_integers(operator: Operator, count: int) -> tuple[Padding, list[int]]:
    """The first int32, and the `count` that follow it. Files differ in what comes after those."""
    layout, raw = struct.Struct(f"<{1 + count}i"), operator.custom_options
    if len(raw) < layout.size:
        raise KernelError(f"its options have {len(raw)} bytes; they need {layout.size}")
    padding, *integers = layout.unpack_from(raw)
    if padding not in _PADDINGS:
        raise KernelError(f"its padding is {padding}; accepted: 1 (SAME), 2 (VALID)")
    return _PADDINGS[padding], integers
