"""The array that stores a list: its shape is [length, *item shape], and unset items are zeros.

A list may be made before its items' shape is fully known, as when the batch is dynamic. Such a list
is "open" until it gets its first item. Its array is empty, and only the shape says what is known:
[length, *item shape, 0, 0], with 0 for each unknown size, and no item shape if the rank is unknown.
"""

import numpy as np

from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Assign, Copy, CopyAxis, Primitive
from lucilite.kernels.type_groups import INDICES, MOVABLE
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

PartialShape = Shape | None  # -1 is an unknown size, and None an unknown rank.

ITEM_TYPES = tuple(each for each in MOVABLE if not each.packed_bits)

_OPEN = (0, 0)


def read_partial_shape(element_shape: Operand) -> PartialShape:
    element_shape.require_type(INDICES, "element_shape")
    element_shape.require_rank(0, 1, role="element_shape")
    sizes = element_shape.require_value().tolist()
    if sizes == -1:
        return None
    if not element_shape.rank or min(sizes, default=0) < -1:
        raise KernelError(f"element_shape is {sizes}; it must be -1, or a vector of sizes and -1s")
    return tuple(sizes)


def merged(first: PartialShape, second: PartialShape) -> PartialShape:
    """All that the two say about the shape of a list's items."""
    if first is None or second is None:
        return second if first is None else first
    pairs = list(zip(first, second, strict=False))
    if len(first) != len(second) or any(a != b and -1 not in (a, b) for a, b in pairs):
        raise KernelError(f"the list's items have shape {list(first)}, not {list(second)}")
    return tuple(map(max, pairs))


def list_shape(length: int, item: PartialShape) -> Shape:
    if item is None or -1 in item:
        return length, *(max(size, 0) for size in item or ()), *_OPEN
    return length, *item


def is_open(items: Operand) -> bool:
    return items.is_list and items.shape[1:][-2:] == _OPEN


def item_shape(items: Operand) -> PartialShape:
    if is_open(items):
        return tuple(size or -1 for size in items.shape[1:-2]) or None
    return items.shape[1:]


def unset_items(shape: Shape, dtype: np.dtype[np.generic]) -> Array:
    """A read-only view that takes no memory."""
    return np.broadcast_to(np.full((), b"" if dtype.hasobject else 0, dtype), shape)


def at_shape(items: Array, shape: Shape) -> Array:
    """The array itself or, for an open list whose items' shape is now known, those items."""
    return items if items.shape == shape else unset_items(shape, items.dtype)


def assignment(source: Operand, target: Operand) -> Primitive:
    """An `Assign`, except that a new list is filled, and not copied from a constant of its size."""
    value = unset_items((1,), target.type.dtype) if is_open(source) else source.value
    if not source.is_list or value is None or any(value.strides):
        return Assign(source, target)
    return Copy(Operand.constant(value.flat[:1]), target, (CopyAxis(target.size, 0, 1),))
