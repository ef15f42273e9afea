"""Floats of 8 and 16 bits, which are computed in float32 and rounded once."""

from typing import Any

import numpy as np

from lucilite.kernels.errors import KernelError
from lucilite.kernels.type_groups import BFLOAT16, FLOAT8_E4M3FN, FLOAT8_E5M2, FLOAT16, Types
from lucilite.models.element_type import ElementType

HALVES: Types = (FLOAT16, BFLOAT16)
NARROW_FLOATS: Types = (*HALVES, FLOAT8_E4M3FN, FLOAT8_E5M2)

LAST_BIT_DIFFERENCE = "About 1 in 10,000 results in 16-bit floats differs in its last bit."


def widen(x: Any, element_type: ElementType) -> Any:
    """Convert 8-bit and 16-bit floats to float32. Other types are returned unchanged."""
    if element_type not in NARROW_FLOATS:
        return x
    if element_type is BFLOAT16:  # The upper half of a float32.
        return (np.asarray(x).view(np.uint16).astype(np.uint32) << np.uint32(16)).view(np.float32)
    _require_numpy_support(element_type)
    return x.astype(np.float32)


def narrow(x: Any, element_type: ElementType) -> Any:
    """Convert values to a type. 8-bit and 16-bit floats round from float32, with ties to even."""
    if element_type not in NARROW_FLOATS:
        return x.astype(element_type.dtype, copy=False)
    real = x.astype(np.float32, copy=False)
    if element_type is BFLOAT16:
        bits = np.asarray(real).view(np.uint32)
        # Adding 0x7FFF plus the lowest kept bit carries into that bit exactly when rounding up.
        upper = np.where(np.isnan(real), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
        return upper.astype(np.uint16).view(element_type.dtype)
    _require_numpy_support(element_type)
    return real.astype(element_type.dtype)


def _require_numpy_support(element_type: ElementType) -> None:
    if element_type.dtype.kind == "u":
        raise KernelError(f"converting {element_type} needs the package ml_dtypes; install it")
