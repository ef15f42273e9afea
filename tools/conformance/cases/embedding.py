"""Cases for EMBEDDING_LOOKUP and EMBEDDING_LOOKUP_SPARSE."""

import numpy as np

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, copy_cases, falls_back, refusals
from lucilite.tools.conformance.generation.common import RARE, USUAL
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.layers import BLOCKWISE_TYPES, random_blockwise
from lucilite.tools.conformance.generation.operands import (
    BlockwiseConstant,
    Constant,
    Input,
    OutputSpec,
)
from lucilite.tools.conformance.support import BLOCKWISE_BUG, Conditions, on_litert, on_micro

_FIRST_SCALE = "it uses the first scale for every row"
_BUGS: Conditions = {_FIRST_SCALE: lambda op: op.is_per_channel(1) and "float" in op.output_type}

on_litert(
    "EMBEDDING_LOOKUP",
    misreads={
        "it reads the table as integers if the output is of another type": lambda op: (
            op.type(1) != op.output_type and "int" not in op.type(1)
        )
    },
)
on_micro("EMBEDDING_LOOKUP", "float32 int8", infers_shape=True, bugs=_BUGS)


def _ids(draw: Draw, rows: int) -> Input:
    return Input(draw.integers(0, rows, draw.size(9), np.int32))


@copy_cases("EMBEDDING_LOOKUP", f"{USUAL} {RARE} float16 complex128 bool")
def plain_rows(draw: Draw, name: str, dtype: str) -> Case:
    table = draw.tensor(draw.shape(2, 3), dtype, kind=Constant)
    ids = _ids(draw, len(table.values))
    return one_operator(name, ids, table, outputs=OutputSpec(dtype, table.quantization))


@cases("EMBEDDING_LOOKUP", "int8 uint8 int4 int2", count=4, exact=True, micro_bug=_FIRST_SCALE)
def dequantized_rows(draw: Draw, name: str, dtype: str) -> Case:
    rows, output = draw.integer(2, 6), OutputSpec(draw.pick("float32", "float16"))
    scales = draw.uniform(0.01, 2, draw.pick(1, rows))
    table = Constant(draw.values((rows, draw.integer(1, 3), 4), dtype), (scales, 0), dtype)
    return one_operator(name, _ids(draw, rows), table, outputs=output)


@cases("EMBEDDING_LOOKUP", "int4 int2", count=2, exact=True)
def blockwise_rows(draw: Draw, name: str, dtype: str) -> Case:
    rows, blocks = draw.shape(2, largest=5)
    scales = draw.uniform(0.01, 2, (rows, blocks)).astype(np.float16)
    table = BlockwiseConstant(draw.values((rows, 32 * blocks), dtype), dtype=dtype, scales=scales)
    output = OutputSpec(draw.pick("float32", "float16"))
    return one_operator(name, _ids(draw, rows), table, outputs=output)


@cases("EMBEDDING_LOOKUP", BLOCKWISE_TYPES, count=2, exact=True, micro_bug=BLOCKWISE_BUG)
def rows_of_block_shapes(draw: Draw, name: str, dtype: str) -> Case:
    table = random_blockwise(draw, (draw.size(7), *draw.pick((64,), (37,), (3, 10))), dtype)
    output = OutputSpec(draw.pick("float32", "float16"))
    return one_operator(name, _ids(draw, len(table.values)), table, outputs=output)


@cases("EMBEDDING_LOOKUP_SPARSE", count=9, exact=True)
def weighted_rows(draw: Draw, name: str, dtype: str) -> Case:
    dense_shape, ids = draw.shape(1, 3, largest=4), _ids(draw, 5)
    places = draw.integers(0, dense_shape, (ids.values.size, len(dense_shape)))
    indices = Input(np.array(sorted(places.tolist()), np.int32))
    weights = Input(draw.uniform(0.1, 2, ids.values.size).astype(np.float32))
    inputs = ids, indices, list(dense_shape), weights, draw.values((5, *draw.shape(1, 2)), dtype)
    combiner = draw.pick("SUM", "MEAN", "SQRTN")
    return one_operator(name, *inputs, outputs=OutputSpec(dtype), combiner=combiner)


@refusals("EMBEDDING_LOOKUP", "is out of range", count=2)
def id_out_of_range(draw: Draw, name: str, dtype: str) -> Case:
    table = draw.values(draw.shape(2), dtype)
    ids = Input(np.array([draw.pick(len(table), -1)], np.int32))
    return one_operator(name, ids, table, outputs=OutputSpec(dtype))


falls_back("positions that are data", "EMBEDDING_LOOKUP_SPARSE")
