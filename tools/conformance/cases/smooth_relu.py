"""Cases for ELU, GELU and HARD_SWISH."""

from typing import Any

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases
from lucilite.tools.conformance.generation.common import BYTES, QUANTIZED
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.elementwise import small_or_large_floats, whole_range
from lucilite.tools.conformance.generation.judges import in_float32
from lucilite.tools.conformance.generation.operands import Input
from lucilite.tools.conformance.support import on_micro

on_micro("ELU", "float32 int8")
on_micro("HARD_SWISH", "float32 int8", own_arithmetic=True)


def _options(draw: Draw, name: str) -> dict[str, Any]:
    return {"approximate": draw.flag()} if name == "GELU" else {}


@cases("ELU HARD_SWISH", "float32", count=3, empty=1)
@cases("GELU", "float32", count=6, empty=1)
def small_and_large(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, small_or_large_floats(draw), **_options(draw, name))


@cases("ELU GELU HARD_SWISH", "float16", count=2, judge=in_float32)
def halves(draw: Draw, name: str, dtype: str) -> Case:
    x = Input(draw.quarters(draw.size(67), dtype), dtype=dtype)
    return one_operator(name, x, **_options(draw, name))


@cases("GELU", "float32")
def far_tail(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, Input(draw.uniform(-6, -5, draw.size(50)).astype(dtype)))


@cases("GELU", QUANTIZED, count=4)
@cases("ELU", "int8", count=3)
def every_quantized_value(draw: Draw, name: str, dtype: str) -> Case:
    x = whole_range(draw, dtype)
    return one_operator(name, x, outputs=draw.output(dtype), **_options(draw, name))


@cases("HARD_SWISH", BYTES, count=4)
def quantized_swish(draw: Draw, name: str, dtype: str) -> Case:
    scale = draw.pick(0.001, 0.01, 0.05, 0.7)
    x = whole_range(draw, dtype, scale)
    return one_operator(name, x, outputs=draw.output(dtype, scale / 2))
