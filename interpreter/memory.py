"""Place a plan's tensors in one arena, reusing the bytes of those that are no longer needed."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lucilite.interpreter.errors import StateError
from lucilite.kernels.backend import READ_SLACK
from lucilite.kernels.operand import Operand
from lucilite.models.element_type import Array

ALIGNMENT = 64


@dataclass(frozen=True)
class Layout:
    offsets: Mapping[Operand, int]
    size: int


def plan_memory(
    timeline: Sequence[Collection[Operand]], aliases: Mapping[Operand, Operand]
) -> Layout:
    """Offsets for the operands that each moment touches. An alias shares its original's bytes."""
    lifetimes: dict[Operand, range] = {}
    for moment, touched in enumerate(timeline):
        for operand in filter(lives_in_arena, touched):
            owner = aliases.get(operand, operand)
            first = lifetimes[owner].start if owner in lifetimes else moment
            lifetimes[owner] = range(first, moment + 1)

    # Largest first, each at the lowest offset that is free for its whole life.
    offsets: dict[Operand, int] = {}
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for operand in sorted(lifetimes, key=lambda each: -each.nbytes):
        size, life = aligned(operand.nbytes), lifetimes[operand]
        offsets[operand] = start = _first_gap({span for at in life for span in taken[at]}, size)
        for moment in life:
            taken[moment].append((start, start + size))
    total = max((start + aligned(operand.nbytes) for operand, start in offsets.items()), default=0)
    shared = {alias: offsets[owner] for alias, owner in aliases.items() if owner in offsets}
    return Layout(offsets | shared, total)


def lives_in_arena(operand: Operand) -> bool:
    return operand.value is None and not operand.is_variable and operand.type.is_fixed_width


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def allocate_arena(size: int) -> Array:
    """Zeroed, aligned bytes, followed by the slack that vector code may read."""
    try:
        block = np.zeros(size + ALIGNMENT + READ_SLACK, np.uint8)
    except (MemoryError, ValueError):
        raise StateError(f"there is not enough memory for an arena of {size:,} bytes") from None
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size]


def _first_gap(spans: Collection[tuple[int, int]], size: int) -> int:
    candidate = 0
    for start, end in sorted(spans):
        if candidate + size <= start:
            break
        candidate = max(candidate, end)
    return candidate
