"""TensorFlow's tensor-list operators, which the converter leaves in a model as Flex operators."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.bases.indices import guard_range, read_integer, require_single
from lucilite.kernels.bases.tracing import Trace
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.lists.storage import (
    ITEM_TYPES,
    assignment,
    at_shape,
    is_open,
    item_shape,
    list_shape,
    merged,
    read_partial_shape,
    unset_items,
)
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Blocks, Copy, Gather, Primitive, Scatter
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import INDICES, INT32, VARIANT, Types
from lucilite.models.element_type import Array, ElementType
from lucilite.models.format.custom_options import read_custom_options
from lucilite.models.graph import Operator, Shape


@dataclass(frozen=True)
class ListOptions:
    element_dtype: str
    num_elements: int = -1  # For TensorListStack: the length that the list must have, if not -1.
    resize_if_index_out_of_bounds: bool = False  # For TensorListSetItem.


class ListKernel(Kernel):
    types: ClassVar[Types] = (VARIANT,)
    takes_lists = True
    never_rounds = True
    gives_list: ClassVar[bool] = False
    options: ListOptions

    @classmethod
    def require_known(cls, operator: Operator) -> None:
        super().require_known(operator)
        if read_custom_options(operator.custom_options) is None:
            raise KernelError("its custom options do not hold a valid TensorFlow NodeDef")

    def check_types(self) -> None:
        if self.options.element_dtype not in map(str, ITEM_TYPES):
            raise KernelError(f"a list cannot hold items of type {self.options.element_dtype!r}")
        if len(self.outputs) != 1:
            raise KernelError(f"it has {len(self.outputs)} outputs; it gives 1")
        if typed := self.inputs[self.typed_input]:
            typed.require_type(self.types)
        self.output.require_type((VARIANT,) if self.gives_list else ITEM_TYPES, "output")
        lists = [x for x in self.inputs if x and x.file_type is VARIANT]
        for operand in (*lists, self.output):
            self.require_item_type(operand)

    def require_item_type(self, operand: Operand) -> None:
        if str(operand.type) != (wanted := self.options.element_dtype):
            raise KernelError(f"its element_dtype is {wanted}, which does not fit {operand}")


@register("FlexTensorListReserve")
class ListReserve(ListKernel):
    types = INDICES
    gives_list = True

    def configure(self, element_shape: Operand, length: Operand) -> Shape:
        if (count := read_integer(length, "length")) < 0:
            raise KernelError(f"the length is {count}; it must not be negative")
        return list_shape(count, read_partial_shape(element_shape))

    def execute(self, element_shape: Array, length: Array) -> Array:
        return unset_items(self.output.shape, self.output.type.dtype)


@register("FlexTensorListFromTensor")
class ListFromTensor(ListKernel):
    types = ITEM_TYPES
    gives_list = True

    def configure(self, x: Operand, element_shape: Operand) -> Shape:
        self.require_item_type(x)
        if not x.rank:
            raise KernelError(f"{x} is a scalar, so it has no items")
        merged(x.shape[1:], read_partial_shape(element_shape))
        return x.shape

    def execute(self, x: Array, element_shape: Array) -> Array:
        return x

    def lower(self, x: Operand, element_shape: Operand) -> list[Primitive]:
        return [Copy.whole(x, self.output)]


@register("FlexTensorListSetItem")
class ListSetItem(ListKernel):
    gives_list = True
    updates_in_place = True
    input_roles = (None, "index")
    differences = ("All the items of a list must have one shape.",)

    def configure(self, items: Operand, index: Operand, item: Operand) -> Shape | None:
        _require_index(index)
        item.require_type(ITEM_TYPES, "item")
        self.require_item_type(item)
        self.length = _length(items)
        merged(item_shape(items), item.shape)
        if self.options.resize_if_index_out_of_bounds:
            self.length = max(self.length, read_integer(index, "index") + 1)
        # With an empty output, `execute` would not be called, and so could not refuse the index.
        return (self.length, *item.shape) if self.length else None

    def execute(self, items: Array, index: Array, item: Array) -> Array:
        _require_in_list(index, self.length)
        if self.output is not self.inputs[0]:
            old, items = items, unset_items(self.output.shape, item.dtype).copy()
            if old.size:
                items[: len(old)] = old
        items[index.item(), ...] = item
        return items

    def lower(self, items: Operand, index: Operand, item: Operand) -> list[Primitive]:
        if items.shape[0] != self.length:
            raise NotLowerableError("it makes the list longer")
        trace, blocks = _guarded_item(self.output, index)
        start = [] if self.output is items else [assignment(items, self.output)]
        return [*trace.primitives, *start, Scatter(item, self.output, blocks)]


@register("FlexTensorListGetItem")
class ListGetItem(ListKernel):
    input_roles = (None, "index")

    def configure(self, items: Operand, index: Operand, element_shape: Operand) -> Shape:
        _require_index(index)
        self.stacked = _stacked_shape(items, element_shape)
        return self.stacked[1:]

    def execute(self, items: Array, index: Array, element_shape: Array) -> Array:
        _require_in_list(index, len(items))
        return at_shape(items, self.stacked)[index.item(), ...]

    def lower(self, items: Operand, index: Operand, element_shape: Operand) -> list[Primitive]:
        trace, blocks = _guarded_item(items, index)
        return [*trace.primitives, Gather(items, self.output, blocks)]


@register("FlexTensorListStack")
class ListStack(ListKernel):
    def configure(self, items: Operand, element_shape: Operand) -> Shape:
        if (wanted := self.options.num_elements) not in (-1, _length(items)):
            raise KernelError(f"its num_elements is {wanted}, but the list has {_length(items)}")
        return _stacked_shape(items, element_shape)

    def execute(self, items: Array, element_shape: Array) -> Array:
        return at_shape(items, self.output.shape)

    def lower(self, items: Operand, element_shape: Operand) -> list[Primitive]:
        return [
            assignment(items, self.output) if is_open(items) else Copy.whole(items, self.output)
        ]


@register("FlexTensorListLength")
class ListLength(Kernel):
    types = (VARIANT,)
    takes_lists = True
    reads_only_shapes = True
    never_rounds = True

    def output_types(self) -> list[ElementType]:
        return [INT32]

    def configure(self, items: Operand) -> Shape:
        _length(items)
        return ()

    def execute(self, items: Array) -> Array:
        return np.array(len(items), np.int32)


def _length(items: Operand) -> int:
    if not (items.is_list and items.rank):
        raise KernelError(f"{items.name!r} is not a list that one of the model's operators made")
    return items.shape[0]


def _stacked_shape(items: Operand, element_shape: Operand) -> Shape:
    length, item = _length(items), merged(item_shape(items), read_partial_shape(element_shape))
    if item is None or -1 in item:
        known = "unknown" if item is None else f"only known to be {list(item)}"
        raise KernelError(f"no item of the list has been set, so their shape is {known}")
    return length, *item


def _require_index(index: Operand) -> None:
    index.require_type(INDICES, "index")
    require_single(index, "index")


def _require_in_list(index: Array, length: int) -> None:
    if not 0 <= index.item() < length:
        raise KernelError(f"index {index.item()} is out of range for a list of length {length}")


def _guarded_item(items: Operand, index: Operand) -> tuple[Trace, Blocks]:
    """A run-time check of the index, and the place of its item."""
    trace, length = Trace(), items.shape[0]
    guard_range(trace, index, length, partial(_require_in_list, length=length))
    return trace, Blocks(items.shape, (1, *items.shape[1:]), index, axis=0, depth=1)
