"""Cases for CAST and BITCAST."""

import numpy as np

from lucilite.models.element_type import ElementType
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, falls_back, refusals
from lucilite.tools.conformance.generation.common import FLOAT8, HALVES, PACKED
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.elementwise import round_trip
from lucilite.tools.conformance.generation.judges import Definition
from lucilite.tools.conformance.generation.operands import Constant, Input, OutputSpec
from lucilite.tools.conformance.generation.values import SPECIAL_FLOATS
from lucilite.tools.conformance.support import Conditions, on_litert, on_micro

_INTEGERS = "int8 uint8 int16 uint16 int32 uint32 int64"
_CAST = f"{_INTEGERS} bool {HALVES} float32 float64 complex64"
_EDGES = 127.9, -128.9, 255.5, 65535.5, 2**31, -(2**31), 2**32, 2**63, -1e30, 1.7
_UNDEFINED = "a float beyond the integer type, if one arrives, gives an undefined result"
_BUGS: Conditions = {
    _UNDEFINED: lambda op: op.type(0).startswith("float") and "int" in op.output_type
}

on_litert(
    "BITCAST",
    misreads={
        "it takes an element of 4 or 2 bits for a whole byte": lambda op: any(
            x in PACKED.split() for x in (op.type(0), op.output_type)
        )
    },
)
on_micro("CAST", "float32 int8 int16 int32 bool", bugs=_BUGS)


def _cast(x: Input, target: str) -> Case:
    if target in PACKED.split():
        return round_trip(x, "CAST", "CAST", OutputSpec(target))
    return one_operator("CAST", x, outputs=OutputSpec(target))


@cases("CAST", _CAST, count=len(_CAST.split()), empty=1)
def pairs_of_types(draw: Draw, name: str, dtype: str) -> Case:
    """CAST ignores quantization."""
    x = draw.tensor(draw.emptied(draw.size(37)), dtype)
    x.values[:1] = 0
    return _cast(x, draw.pick(*_CAST.split()))


@cases("CAST", "float32", count=12, micro_bug=_UNDEFINED)
def floats_beyond_the_type(draw: Draw, name: str, dtype: str) -> Case:
    x = Input(draw.part(np.array([*SPECIAL_FLOATS, *_EDGES], dtype)))
    return _cast(x, draw.pick(*f"{_INTEGERS} {PACKED} bool bfloat16".split()))


@cases("CAST", PACKED, exact=True)
def packed_constants(draw: Draw, name: str, dtype: str) -> Case:
    return _cast(draw.tensor(draw.shape(2, largest=7), dtype, kind=Constant), "float32")


@cases("CAST", f"uint64 complex128 {FLOAT8}", exact=True)
def nearest_floats(draw: Draw, name: str, dtype: str) -> Case:
    case = one_operator(name, draw.tensor(draw.shape(1, 3), dtype), outputs=OutputSpec("float32"))
    return case.judged_by(Definition(lambda x: x.real.astype(np.float32)))


@cases("BITCAST", f"{_CAST} uint64 complex128", exact=True)
def same_bytes(draw: Draw, name: str, dtype: str) -> Case:
    target = np.dtype(draw.pick("uint8", "int16", "int32", "uint32", "int64", "float32"))
    pieces = target.itemsize // ElementType.of(dtype).dtype.itemsize
    shape = (*draw.shape(0, 2), *[pieces] * (pieces > 1))
    x = Input(draw.values(shape, dtype), dtype=dtype)
    return one_operator(name, x, outputs=OutputSpec(target))


@cases("BITCAST", FLOAT8)
def bits_of_float8(draw: Draw, name: str, dtype: str) -> Case:
    case = one_operator(name, draw.tensor(draw.shape(1, 2), dtype), outputs=OutputSpec("uint8"))
    return case.judged_by(Definition(lambda x: x.view(np.uint8)))


@refusals("BITCAST", "must have size 4", "int8")
def wrong_number_of_pieces(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, draw.tensor([draw.pick(3, 5)], dtype), outputs=OutputSpec("int32"))


falls_back("needs values that are known only at run time", sometimes="CAST")
falls_back("cannot change the width", sometimes="BITCAST")
