"""Cases for RELU and its piecewise linear variants."""

from typing import Any

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, refusals
from lucilite.tools.conformance.generation.common import BYTES, QUANTIZED
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.elementwise import (
    mismatched_shapes,
    unquantized_input,
    whole_range,
)
from lucilite.tools.conformance.generation.judges import Definition, in_float32
from lucilite.tools.conformance.generation.operands import Constant, Input, OutputSpec
from lucilite.tools.conformance.generation.values import every_value
from lucilite.tools.conformance.support import on_litert, on_micro

CLAMPS = "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1"

on_litert(
    "PRELU",
    misreads={
        "it reads alpha as the input's type, or as int8 beside int16": lambda op: (
            op.type(1) != ("int8" if op.type(0) == "int16" else op.type(0))
        )
    },
)
on_micro("RELU LEAKY_RELU PRELU", "float32 int8 int16")
on_micro("RELU6", "float32 int8 int16", own_arithmetic=True)


@refusals("PRELU", "do not broadcast")
def shapes_that_do_not_broadcast(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, *mismatched_shapes(draw, dtype))


def _options(draw: Draw, name: str) -> dict[str, Any]:
    return {"alpha": draw.pick(0.2, 0.0, -0.5, 1.5)} if name == "LEAKY_RELU" else {}


@cases(f"{CLAMPS} LEAKY_RELU", "float16", judge=in_float32)
@cases(CLAMPS, "float32", empty=1)
@cases("LEAKY_RELU", "float32", count=4)
def plain_numbers(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, unquantized_input(draw, dtype), **_options(draw, name))


@cases(CLAMPS, BYTES, count=2)
@cases("RELU RELU6", "int16", count=2)
@cases("LEAKY_RELU", QUANTIZED, count=4)
def every_quantized_value(draw: Draw, name: str, dtype: str) -> Case:
    x = whole_range(draw, dtype)
    return one_operator(name, x, outputs=draw.output(dtype), **_options(draw, name))


@cases("RELU_N1_TO_1 RELU_0_TO_1", "int16")
def bounds_of_int16(draw: Draw, name: str, dtype: str) -> Case:
    """The input and the output have the same scale, so the operator only clamps."""
    bits = draw.integer(4, 14)
    low = -(2**bits) if name == "RELU_N1_TO_1" else 0
    case = one_operator(name, Input(draw.part(every_value(dtype)), (2.0**-bits, 0)))
    return case.judged_by(Definition(lambda x: x.clip(low, 2**bits)))


@cases(CLAMPS, "int8")
def ties(draw: Draw, name: str, dtype: str) -> Case:
    x = Input(draw.part(every_value(dtype)), (2**-6, 0))
    return one_operator(name, x, outputs=OutputSpec(dtype, (2**-4, 3)))


@cases("PRELU", "float16", count=2, judge=in_float32)
@cases("PRELU", f"float32 {QUANTIZED}", count=4)
def slopes(draw: Draw, name: str, dtype: str) -> Case:
    shape = tuple(map(draw.size, (8, 25, 17, 13)))
    alpha_shape = draw.pick((1,), shape[3:], (1, 1, shape[3]), shape[1:])
    alpha = draw.tensor(alpha_shape, "int8" if dtype == "int16" else dtype, 0.005, Constant)
    return one_operator(name, draw.tensor(shape, dtype), alpha, outputs=draw.output(dtype))
