"""Cases for TRANSPOSE."""

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, copy_cases, falls_back, refusals
from lucilite.tools.conformance.generation.common import UP_TO_64_BITS
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.support import misread_as_integers, on_litert, on_micro

on_litert("TRANSPOSE", misreads=misread_as_integers(1, "the permutation"))
on_micro("TRANSPOSE", "float32 int8 int16")


@copy_cases("TRANSPOSE", UP_TO_64_BITS, count=3, empty=2)
def permutations(draw: Draw, name: str, dtype: str) -> Case:
    rank, largest = draw.pick((1, 9), (2, 150), (3, 40), (4, 12), (6, 4), (2, 40), (3, 9))
    order = draw.order(rank) - rank * draw.ints(0, int(draw.flag()), rank)
    x = draw.tensor(draw.shape(rank, largest=largest), dtype)
    return one_operator(name, x, draw.kind()(order))


@cases("TRANSPOSE", "float32", exact=True)
def unsigned_permutation(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, draw.tensor(draw.shape(3), dtype), draw.order(3).astype("uint32"))


@refusals("TRANSPOSE", "is out of range for rank")
def axis_out_of_range(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, draw.tensor(draw.shape(1), dtype), [draw.integer(2, 5)])


falls_back("depend on data", sometimes="TRANSPOSE")
