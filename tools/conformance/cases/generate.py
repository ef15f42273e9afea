"""Cases for RANGE and ONE_HOT."""

import numpy as np

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import (
    cases,
    copy_cases,
    falls_back,
    no_special_values,
    refusals,
)
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.operands import Input, OutputSpec
from lucilite.tools.conformance.support import misread_as_integers, on_litert

on_litert("ONE_HOT", misreads=misread_as_integers(1, "the depth"))


@copy_cases("ONE_HOT", "float32 int8 uint8 int32 int64 bool", count=3)
def classes(draw: Draw, name: str, dtype: str) -> Case:
    shape, depth = draw.shape(0, 3), draw.integer(1, 6)
    indices = Input(np.asarray(draw.integers(-1, depth + 1, shape), draw.index_type()))
    on, off = (Input(draw.values((), dtype), dtype=dtype) for _ in range(2))
    axis = draw.integer(-1, len(shape))
    return one_operator(name, indices, depth, on, off, outputs=OutputSpec(dtype), axis=axis)


@cases("RANGE", count=4, exact=True)
def ranges(draw: Draw, name: str, dtype: str) -> Case:
    start, delta = draw.uniform(-50, 50), draw.uniform(1, 7) * draw.pick(1, -1)
    numbers = start, start + delta * (draw.integer(1, 300) + draw.random()), delta
    return one_operator(name, *(Input(np.array(number).astype(dtype)) for number in numbers))


@refusals("RANGE", "do not lead from", "float32 int32")
def range_that_never_arrives(draw: Draw, name: str, dtype: str) -> Case:
    numbers = 0, draw.integer(1, 9), draw.pick(0, -1)
    return one_operator(name, *(Input(np.array(number, dtype)) for number in numbers))


@refusals("ONE_HOT", "must not be negative")
def negative_depth(draw: Draw, name: str, dtype: str) -> Case:
    on, off = draw.tensor((), dtype), draw.tensor((), dtype)
    return one_operator(name, [0], -draw.integer(1, 3), on, off, outputs=OutputSpec(dtype))


falls_back("depend on data", "RANGE")
no_special_values("RANGE/*")  # Its inputs are bounds, which must be finite.
