"""Cases for the tensor-list operators. LiteRT has none of them, so NumPy gives the results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lucilite.models.builder import TensorHandle
from lucilite.models.element_type import Array, ElementType
from lucilite.tools.conformance.generation.case import Case
from lucilite.tools.conformance.generation.catalog import cases, falls_back, refusals
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import Definition
from lucilite.tools.conformance.generation.lists import ListBuilder

_ITEMS = "float32 int32 int64 bool string"


def element_shape(draw: Draw, shape: Sequence[int], dtype: str = "int32") -> Array:
    """The shape in full, with an unknown size, or with an unknown rank."""
    return np.array(draw.pick(shape, [-1, *shape[1:]][: len(shape)], -1), dtype)


def list_of_input(draw: Draw, dtype: str) -> tuple[ListBuilder, TensorHandle, Array]:
    builder, x = ListBuilder(dtype), draw.values(draw.shape(1, 4), dtype)
    items = builder.list_op("FromTensor", builder.input_like(x), element_shape(draw, x.shape[1:]))
    return builder, items, x


@cases("FlexTensorListFromTensor", exact=True)
@cases("FlexTensorListStack", _ITEMS, exact=True)
def there_and_back(draw: Draw, name: str, dtype: str) -> Case:
    builder, items, x = list_of_input(draw, dtype)
    shape, length = element_shape(draw, x.shape[1:]), draw.pick(-1, len(x))
    stacked = builder.list_op("Stack", items, shape, num_elements=length)
    return Case(builder.build(stacked), [x], judge=Definition(np.copy))


@cases("FlexTensorListGetItem", _ITEMS, count=2, exact=True)
def one_item(draw: Draw, name: str, dtype: str) -> Case:
    builder, items, x = list_of_input(draw, dtype)
    index, shape = draw.ints(0, len(x) - 1), element_shape(draw, x.shape[1:])
    item = builder.list_op("GetItem", items, builder.input_like(index), shape)
    return Case(builder.build(item), [x, index], judge=Definition(lambda x, at: x[int(at), ...]))


@cases("FlexTensorListLength", "float32", count=2)
def length(draw: Draw, name: str, dtype: str) -> Case:
    builder, items, x = list_of_input(draw, dtype)
    judge = Definition(lambda x: np.int32(len(x)))
    return Case(builder.build(builder.list_op("Length", items)), [x], judge=judge)


def with_one_item(item: Array, shape: Array, count: int, index: Array, **options: Any) -> Case:
    """Reserve a list, set one item, and stack it."""
    builder = ListBuilder(str(ElementType.of(item.dtype)))
    x, at = builder.input_like(item), builder.input_like(index)
    items = builder.list_op("SetItem", builder.list_op("Reserve", shape, count), at, x, **options)

    def stacked(item: Array, index: Array) -> Array:
        unset = b"" if item.dtype.hasobject else 0
        result = np.full((max(count, int(index) + 1), *item.shape), unset, item.dtype)
        result[int(index), ...] = item
        return result

    model = builder.build(builder.list_op("Stack", items, -1))
    return Case(model, [item, index], judge=Definition(stacked))


@cases("FlexTensorListReserve", count=3, exact=True)
def reserved(draw: Draw, name: str, dtype: str) -> Case:
    item, count = draw.values(draw.shape(0, 3), "float32"), draw.integer(1, 6)
    shape = element_shape(draw, item.shape, dtype)
    return with_one_item(item, shape, count, draw.ints(0, count - 1))


@cases("FlexTensorListSetItem", _ITEMS, count=2, exact=True)
def first_item(draw: Draw, name: str, dtype: str) -> Case:
    item, count = draw.values(draw.shape(0, 3), dtype), draw.integer(1, 6)
    return with_one_item(item, element_shape(draw, item.shape), count, draw.ints(0, count - 1))


@cases("FlexTensorListSetItem", "float32", count=3, exact=True)
def growing(draw: Draw, name: str, dtype: str) -> Case:
    item, count = draw.values(draw.shape(0, 3), dtype), draw.integer(0, 3)
    shape, index = element_shape(draw, item.shape), draw.ints(0, 5)
    return with_one_item(item, shape, count, index, resize_if_index_out_of_bounds=True)


@refusals("FlexTensorListSetItem", "out of range for a list of length", count=4)
def index_outside(draw: Draw, name: str, dtype: str) -> Case:
    count, item = draw.pick(3, 0), draw.values([2], dtype)
    return with_one_item(item, np.array([-1], np.int32), count, np.array(draw.pick(count, -1)))


@refusals("FlexTensorListSetItem", "the list's items have shape", count=3)
def other_shape(draw: Draw, name: str, dtype: str) -> Case:
    shape = np.array(draw.pick([2, 4], [-1, 4], [-1]), np.int32)
    return with_one_item(draw.values([2, 3], dtype), shape, 2, np.array(0))


@refusals("FlexTensorListReserve", "must not be negative")
def negative_length(draw: Draw, name: str, dtype: str) -> Case:
    return with_one_item(draw.values([2], dtype), np.array(-1), -1, np.array(0))


@refusals("FlexTensorListReserve", "must be -1, or a vector", count=2)
def invalid_shape(draw: Draw, name: str, dtype: str) -> Case:
    return with_one_item(draw.values([2], dtype), np.array(draw.pick(2, [-2])), 1, np.array(0))


@refusals("FlexTensorListStack", "no item of the list has been set", count=2)
def nothing_set(draw: Draw, name: str, dtype: str) -> Case:
    builder, shape = ListBuilder(dtype), draw.pick([-1, 2], -1)
    stacked = builder.list_op("Stack", builder.list_op("Reserve", shape, 3), shape)
    return Case(builder.build(stacked), [])


@refusals("FlexTensorListStack", "its num_elements is")
def other_length(draw: Draw, name: str, dtype: str) -> Case:
    builder, items, x = list_of_input(draw, dtype)
    return Case(builder.build(builder.list_op("Stack", items, -1, num_elements=len(x) + 1)), [x])


@refusals("FlexTensorListGetItem", "out of range for a list of length", count=2)
def missing_item(draw: Draw, name: str, dtype: str) -> Case:
    builder, items, x = list_of_input(draw, dtype)
    index = np.array(draw.pick(len(x), -1), np.int32)
    item = builder.list_op("GetItem", items, builder.input_like(index), -1)
    return Case(builder.build(item), [x, index])


falls_back("cannot move string", "FlexTensorList[FGS]*/*/string")
falls_back("depend on data", "FlexTensorListSetItem/growing")
