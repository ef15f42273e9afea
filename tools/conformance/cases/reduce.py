"""Cases for SUM, MEAN and the other reductions."""

from typing import Any

import numpy as np

from lucilite.models.graph import Shape
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, falls_back, refusals
from lucilite.tools.conformance.generation.common import QUANTIZED
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import in_float16
from lucilite.tools.conformance.generation.operands import Constant, Input, OutputSpec
from lucilite.tools.conformance.generation.values import SPECIAL_ROWS
from lucilite.tools.conformance.support import on_micro

EXTREMES = "REDUCE_MAX REDUCE_MIN"
REDUCTIONS = f"{EXTREMES} SUM MEAN REDUCE_PROD"
_EMPTY_AXIS = "it crashes on an empty axis"
_LEADING_NAN = "a NaN, if one arrives first, is passed over"

on_micro("SUM", "float32 int8 int16")
on_micro("MEAN", "float32 int8 int16", bugs={_EMPTY_AXIS: lambda op: 0 in op.shape(0)})
on_micro(EXTREMES, "float32 int8", bugs={_LEADING_NAN: lambda op: "float" in op.type(0)})
on_micro("REDUCE_ALL", "bool")


def _factors(draw: Draw, shape: Shape, dtype: str) -> tuple[Input, OutputSpec]:
    """Factors near 1, which keep a product in range. LiteRT takes uint8 only as plain integers."""
    if dtype not in ("int8", "int16"):
        values = draw.values(shape, dtype)
        return Input(values / 2 if dtype == "float32" else values), OutputSpec()
    steps = 60 if dtype == "int8" else 9000
    values = draw.choice([-steps, steps], shape) * draw.uniform(0.8, 1.2, shape)
    zero_point = 2 if dtype == "int8" else 0
    return Input(values.astype(dtype), (1 / steps, zero_point)), draw.output(dtype, 2 / steps)


def _reduction(
    draw: Draw, name: str, dtype: str, shape: Shape, axes: Any, kind: type[Input] = Constant
) -> Case:
    x, output = draw.tensor(shape, dtype), OutputSpec()
    if name == "REDUCE_PROD":
        x, output = _factors(draw, shape, dtype)
    elif name in ("SUM", "MEAN"):
        terms = np.prod(np.array(shape)[list({axis % len(shape) for axis in axes})])
        growth = max(terms / 2, 1.5) if name == "SUM" else 1.5
        output = draw.output(dtype, x.quantization and x.quantization[0] * growth)
    given = kind(np.array(axes, np.int32))
    return one_operator(name, x, given, outputs=output, keep_dims=draw.flag())


@cases(f"{EXTREMES} SUM REDUCE_PROD REDUCE_ANY REDUCE_ALL", "bool", count=3)
@cases(REDUCTIONS, f"float32 {QUANTIZED} int32 int64", count=3)
def any_axes(draw: Draw, name: str, dtype: str) -> Case:
    """The axes may repeat, and may be a runtime input."""
    shape = draw.shape(1, 5, largest=5)
    axes = [draw.axis(len(shape)) for _ in range(draw.integer(1, 3))]
    return _reduction(draw, name, dtype, shape, axes, draw.kind())


@cases("MEAN", f"float32 {QUANTIZED}", count=3)
@cases("SUM REDUCE_MAX", "float32 int8 int16")
def images(draw: Draw, name: str, dtype: str) -> Case:
    shape = tuple(map(draw.size, (2, 7, 7, 37)))
    return _reduction(draw, name, dtype, shape, draw.pick([1, 2], [3], []))


@cases(REDUCTIONS, "float16", count=2)
def halves(draw: Draw, name: str, dtype: str) -> Case:
    shape = tuple(map(draw.size, (2, 3, 2, 5) if name == "REDUCE_PROD" else (2, 7, 7, 37)))
    return in_float16(_reduction(draw, name, "float32", shape, draw.pick([1, 2], [3])))


@cases(f"{EXTREMES} SUM", "float32 int8 int32")
@cases("MEAN", "float32 int8 int32", micro_bug=_EMPTY_AXIS)
def no_values(draw: Draw, name: str, dtype: str) -> Case:
    return _reduction(draw, name, dtype, (draw.size(2), 0, draw.size(3)), [1])


@cases(EXTREMES, "float32", count=6, micro_bug=_LEADING_NAN)
def infinities_and_nan(draw: Draw, name: str, dtype: str) -> Case:
    rows = SPECIAL_ROWS[draw.pick(0, 2, 4) :, :: draw.pick(1, -1)]
    return one_operator(name, Input(rows.copy()), draw.pick([1], [0, 1]))


@refusals(REDUCTIONS, "is out of range for rank")
@refusals("REDUCE_ANY REDUCE_ALL", "is out of range for rank", "bool")
def axis_out_of_range(draw: Draw, name: str, dtype: str) -> Case:
    shape = draw.shape(1, 3)
    return one_operator(name, draw.tensor(shape, dtype), [len(shape)])


@refusals(EXTREMES, "they must be equal", "int8")
def output_of_other_quantization(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, draw.tensor(draw.shape(1, 3), dtype), [0], outputs=draw.output(dtype))


falls_back("rescaled after each factor", sometimes="REDUCE_PROD/*/int[81]*")
falls_back("depend on data", sometimes="MEAN/any_axes SUM/any_axes REDUCE_*/any_axes")
falls_back("reduce in int64", "REDUCE_M??/*/int64")
