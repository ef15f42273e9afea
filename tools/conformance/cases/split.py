"""Cases for SPLIT, SPLIT_V and UNPACK."""

import numpy as np

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import copy_cases, falls_back, refusals
from lucilite.tools.conformance.generation.common import HALVES, USUAL, with_length
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.operands import Input, OutputSpec
from lucilite.tools.conformance.support import misread_as_integers, on_litert, on_micro

on_litert("SPLIT", misreads=misread_as_integers(0, "the axis"))
on_litert("SPLIT_V", misreads=misread_as_integers(2, "the axis"))
on_micro("SPLIT SPLIT_V UNPACK", "float32 int8 int16 int32")


def _input_and_axis(draw: Draw, dtype: str, length: int) -> tuple[Input, np.int32]:
    shape = draw.shape(1, 4)
    axis = draw.axis(len(shape))
    return draw.tensor(with_length(shape, axis, length), dtype), np.int32(axis)


@copy_cases("SPLIT", USUAL, count=2)
def equal_parts(draw: Draw, name: str, dtype: str) -> Case:
    count = draw.integer(1, 3)
    x, axis = _input_and_axis(draw, dtype, count * draw.integer(1, 8))
    outputs = [OutputSpec(dtype, x.quantization)] * count
    return one_operator(name, axis, x, outputs=outputs, num_splits=count)


@copy_cases("SPLIT_V", USUAL, count=2, empty=2)
def unequal_parts(draw: Draw, name: str, dtype: str) -> Case:
    sizes = np.array(draw.shape(3, largest=5), draw.index_type())
    x, axis = _input_and_axis(draw, dtype, sizes.sum())
    sizes[np.arange(3) == 4 - draw.integer(0, 4)] = -1
    return one_operator(name, x, draw.kind()(sizes), axis, outputs=[OutputSpec()] * 3, num_splits=3)


@copy_cases("UNPACK", f"float32 int8 uint8 int16 int32 bool {HALVES}", count=2)
def layers(draw: Draw, name: str, dtype: str) -> Case:
    count = draw.integer(1, 3)
    x, axis = _input_and_axis(draw, dtype, count)
    return one_operator(name, x, outputs=[OutputSpec()] * count, num=count, axis=axis)


@refusals("SPLIT", "does not divide into")
def uneven_split(draw: Draw, name: str, dtype: str) -> Case:
    x, axis = _input_and_axis(draw, dtype, 2 * draw.integer(1, 4) + 1)
    return one_operator(name, axis, x, outputs=[OutputSpec(dtype)] * 2, num_splits=2)


falls_back("depend on data", sometimes="SPLIT_V")
