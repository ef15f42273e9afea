"""Read the integer inputs that hold sizes, axes and positions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lucilite.kernels.bases.tracing import Trace
from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand
from lucilite.kernels.type_groups import INDICES, INTEGERS, Types
from lucilite.models.element_type import Array


def require_single(operand: Operand, role: str) -> None:
    if operand.size != 1:
        raise KernelError(f"{role} {operand} must have exactly one element")


def require_vector(
    operand: Operand, role: str, length: int | None = None, types: Types = INDICES
) -> None:
    """Check that the operand is a vector of integers. Its value may still be unknown."""
    operand.require_type(types, role)
    operand.require_rank(1, role=role)
    if length is not None:
        operand.require_shape((length,), role)


def read_integer(operand: Operand, role: str) -> int:
    operand.require_type(INTEGERS, role)
    require_single(operand, role)
    return int(operand.require_value().item())


def read_integers(operand: Operand, role: str, length: int | None = None) -> tuple[int, ...]:
    require_vector(operand, role, length, INTEGERS)
    return tuple(operand.require_value().tolist())


def read_sizes(operand: Operand, role: str, length: int | None = None) -> tuple[int, ...]:
    sizes = read_integers(operand, role, length)
    if min(sizes, default=0) < 0:
        raise KernelError(f"{role} {list(sizes)} must not be negative")
    return sizes


def require_in_range(indices: Array, size: int) -> None:
    if indices.size and (indices.min() < 0 or indices.max() >= size):
        invalid = indices[(indices < 0) | (indices >= size)][0]
        raise KernelError(f"index {invalid} is out of range for an axis of size {size}")


def guard_range(
    trace: Trace, indices: Operand, sizes: Array | int, refuse: Callable[[Array], object]
) -> Any:
    """Trace the indices, with a run-time check that calls `refuse` unless 0 <= index < size."""
    values = trace.array(indices)
    trace.require((values >= 0) & (values < np.asarray(sizes).astype(np.int32)), refuse, indices)
    return values


def flat_positions(coordinates: Array, shape: Sequence[int]) -> Array:
    """Row-major positions in `shape`, for coordinates that lie along the last axis."""
    positions = np.zeros(coordinates.shape[:-1], np.intp)
    for axis, size in enumerate(shape):
        require_in_range(coordinates[..., axis], size)
        positions *= size
        positions += coordinates[..., axis]
    return positions
