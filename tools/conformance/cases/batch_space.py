"""Cases for SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND."""

from lucilite.models.element_type import Array
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import copy_cases, falls_back, refusals
from lucilite.tools.conformance.generation.common import UP_TO_64_BITS
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.support import Conditions, misread_as_integers, on_litert, on_micro

BATCH = "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND"
_UNSET_PADDING = "it pads int8 with memory that it never set, not the zero point"
_BUGS: Conditions = {_UNSET_PADDING: lambda op: op.type(0) == "int8" and op.may_be_nonzero(2)}

on_litert("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", misreads=misread_as_integers(1, "the block shape"))
on_micro("SPACE_TO_BATCH_ND", "float32 int8", bugs=_BUGS)
on_micro("BATCH_TO_SPACE_ND", "float32 int8")


def _batch_geometry(draw: Draw) -> tuple[Array, Array, Array]:
    """The block sizes, the number of blocks on each axis, and paddings or crops that fit."""
    sizes = draw.ints(1, 3, draw.integer(1, 2))
    return (sizes, draw.ints(3, 5, len(sizes)), draw.ints(0, sizes[:, None], (len(sizes), 2)))


@copy_cases("SPACE_TO_BATCH_ND", UP_TO_64_BITS, count=2, micro_bug={"int8": _UNSET_PADDING})
@copy_cases("BATCH_TO_SPACE_ND", UP_TO_64_BITS, count=2)
def batches(draw: Draw, name: str, dtype: str) -> Case:
    sizes, counts, margins = _batch_geometry(draw)
    batch, channels = draw.integer(1, 2), draw.integer(1, 8)
    if name == "SPACE_TO_BATCH_ND":
        shape = batch, *(sizes * counts - margins.sum(1)), channels
    else:
        shape = batch * sizes.prod(), *counts, channels
    return one_operator(name, draw.tensor(shape, dtype), draw.kind()(sizes), margins)


@refusals(BATCH, "does not (fill|divide into) blocks")
def partial_blocks(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor((3, 3, draw.integer(1, 4)), dtype)
    return one_operator(name, x, [2], [[0, 0]])


falls_back("depend on data", sometimes="BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND")
