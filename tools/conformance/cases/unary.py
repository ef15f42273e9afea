"""Cases for the elementwise mathematical functions with one input."""

import numpy as np

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, refusals
from lucilite.tools.conformance.generation.common import HALVES
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.elementwise import unquantized_input, whole_range
from lucilite.tools.conformance.generation.judges import in_float32
from lucilite.tools.conformance.generation.operands import Input, OutputSpec
from lucilite.tools.conformance.generation.values import SPECIAL_FLOATS, every_value
from lucilite.tools.conformance.support import on_micro

OF_FLOATS = "ABS NEG SIGN SQUARE SQRT RSQRT EXP LOG SIN COS FLOOR CEIL ROUND"
_TIES = -0.0, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.49999997

on_micro("CEIL COS EXP FLOOR LOG NEG ROUND SIN SQRT SQUARE", "float32")
on_micro("ABS", "float32 int8 int16")
on_micro("RSQRT", "float32 int8 int16", own_arithmetic=True)
on_micro("LOGICAL_NOT", "bool")


@cases("ABS SQRT RSQRT EXP LOG", "float16", judge=in_float32)
@cases(OF_FLOATS, "float32", empty=1)
@cases("NEG SIN COS FLOOR ROUND", "float16")
@cases("NEG FLOOR ROUND", "bfloat16")
@cases("CEIL SQUARE", HALVES, judge=in_float32)
@cases("SIN COS", "bfloat16", judge=in_float32)
@cases("ABS", "int16 int32")
@cases("NEG", "int8 int16 int32 int64")
@cases("SIGN", "float64 int32")
@cases("LOGICAL_NOT")
def plain_numbers(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, unquantized_input(draw, dtype))


@cases("ABS SQRT RSQRT EXP LOG", "float16", judge=in_float32)
@cases(OF_FLOATS, "float32")
def ties_infinities_and_nan(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, Input(draw.part(np.array([*SPECIAL_FLOATS, *_TIES], dtype))))


@cases("REAL IMAG COMPLEX_ABS")
def complex_numbers(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor(draw.shape(1, 3), dtype)
    return one_operator(name, x, outputs=OutputSpec(x.values.real.dtype))


@cases("ABS", "int8 int16", count=2)
@cases("EXP NEG", "int8 int16", count=2)
@cases("LOG", "int8 int16", count=4)
def every_quantized_value(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, whole_range(draw, dtype), outputs=draw.output(dtype))


@cases("SQRT", "int8 int16", count=2)
@cases("RSQRT", "int8 int16", count=2)
def roots(draw: Draw, name: str, dtype: str) -> Case:
    """Every value that is not negative."""
    scale, zero_point = (1e-3, 0) if dtype == "int16" else (0.05, draw.pick(-128, -9))
    values = draw.part(every_value(dtype)[every_value(dtype) >= zero_point])
    x = Input(values, (scale * draw.uniform(0.5, 2), zero_point))
    output_zero_point = 0 if dtype == "int16" else int(draw.integers(-128, -50))
    output = OutputSpec(dtype, (scale * draw.uniform(0.15, 0.5), output_zero_point))
    return one_operator(name, x, outputs=output)


@refusals("SQRT RSQRT", "holds a negative value", "int8")
def root_of_a_negative(draw: Draw, name: str, dtype: str) -> Case:
    x = Input(np.array([5, 3 - draw.integer(1, 9)], dtype), (0.5, 3))
    return one_operator(name, x, outputs=OutputSpec(dtype, (0.1, 0)))
