"""Cases for LSH_PROJECTION."""

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, falls_back, refusals
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.operands import Constant, Input, OutputSpec
from lucilite.tools.conformance.support import misread, on_litert

# The hash function has a branch for each range of lengths. These lie on both sides of each limit.
_ROW_BYTES = 1, 3, 4, 12, 13, 28, 29, 60, 61, 124, 125, 300

on_litert(
    "LSH_PROJECTION",
    misreads=misread(0, "seeds", "float32")
    | {"it writes int32, whatever the output's type": lambda op: op.output_type != "int32"},
)


def _projection(draw: Draw, name: str, rows: Input, kind: str, bits: int) -> Case:
    seeds = draw.values((draw.size(4), bits), "float32")
    weights = [draw.values(len(rows.values), "float32")] * draw.flag()
    return one_operator(name, seeds, rows, *weights, outputs=OutputSpec("int32"), type=kind)


@cases("LSH_PROJECTION", "uint8", count=len(_ROW_BYTES))
def lengths_of_rows(draw: Draw, name: str, dtype: str) -> Case:
    rows = draw.tensor((draw.size(5), draw.pick(*_ROW_BYTES)), dtype)
    return _projection(draw, name, rows, "DENSE", 16)


@cases("LSH_PROJECTION")
def projections(draw: Draw, name: str, dtype: str) -> Case:
    rows = draw.tensor((draw.size(6), 4), dtype, kind=Constant)
    return _projection(draw, name, rows, draw.pick("SPARSE", "DENSE"), draw.pick(3, 31, 32))


@refusals("LSH_PROJECTION", "more than 32 bits", "int32")
def too_many_bits(draw: Draw, name: str, dtype: str) -> Case:
    return _projection(draw, name, draw.tensor((2, 2), dtype), "SPARSE", draw.integer(33, 40))


falls_back("hashes bytes", "LSH_PROJECTION")
