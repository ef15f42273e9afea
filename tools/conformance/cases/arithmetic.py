"""Cases for ADD, SUB, MUL, DIV and the other arithmetic operators."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from lucilite.models.graph import Shape
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, edge_cases, refusals
from lucilite.tools.conformance.generation.common import ACTIVATIONS, BYTES, FULL_HD, QUANTIZED
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.edges.geometry import image_within_limits
from lucilite.tools.conformance.generation.edges.tensors import (
    COMMON_TYPES,
    PAST_256,
    PAST_65536,
    ZERO_POINTS,
    edge_input,
    edge_quantization,
)
from lucilite.tools.conformance.generation.edges.weighted import OUTPUT_SCALES
from lucilite.tools.conformance.generation.elementwise import (
    broadcast_shapes,
    mismatched_shapes,
    mismatched_types,
    nonzero_values,
    special_float_pairs,
)
from lucilite.tools.conformance.generation.judges import by_micro, in_float32, in_int32
from lucilite.tools.conformance.generation.operands import Constant, Input, OutputSpec
from lucilite.tools.conformance.generation.values import every_value, random_quantization
from lucilite.tools.conformance.support import Conditions, miswritten, on_litert, on_micro

WITH_ACTIVATION = "ADD SUB MUL DIV"
ARITHMETIC = f"{WITH_ACTIVATION} SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD"
_PLAIN_TYPES = "float32 float16 int16 int32 int64"

_IGNORED_ACTIVATION = "it ignores the fused activation of int32"
_UNQUANTIZED_INT16 = "it misreads int16 without quantization"
_BYTE_OUTPUT = "it misreads int16 inputs with an 8-bit output"
_ADD_BUGS: Conditions = {
    _IGNORED_ACTIVATION: lambda op: op.type(0) == "int32" and op.activation != "NONE"
}
_MUL_BUGS: Conditions = {
    _UNQUANTIZED_INT16: lambda op: op.type(0) == "int16" and not op.is_quantized(0),
    _BYTE_OUTPUT: lambda op: op.type(0) == "int16" != op.output_type and op.is_quantized(0),
}

on_litert("MUL", misreads=miswritten("int16 to int8", "int16 to uint8"))
on_micro("ADD", "float32 int8 int16 int32", own_arithmetic=True, bugs=_ADD_BUGS)
on_micro("SUB", "float32 int8 int16 int32", own_arithmetic=True)
on_micro("MUL", "float32 int8 int16 int32", bugs=_MUL_BUGS)
on_micro("SQUARED_DIFFERENCE", "float32 int8 int16 int32")
on_micro("DIV", "float32 int8 int32")
on_micro("FLOOR_DIV FLOOR_MOD", "float32")
on_micro("ADD_N", "float32 int8")


@cases("DIV SQUARED_DIFFERENCE", "float16", count=2, judge=in_float32)
@cases("ADD", _PLAIN_TYPES, count=2, empty=2)
@cases("MUL", _PLAIN_TYPES, count=2, empty=2, micro_bug={"int16": _UNQUANTIZED_INT16})
@cases("SUB", "float32 int32 int64", count=4, empty=2)
@cases("SUB", "float16", judge=in_float32)
@cases("MUL", "uint32 complex64", count=2)
@cases("DIV SQUARED_DIFFERENCE", "float32 int32", count=3, empty=1)
@cases("FLOOR_DIV FLOOR_MOD", "float32 int8 int16 int32", count=2)
@cases("FLOOR_DIV", "int64", judge=in_int32)
@cases("FLOOR_MOD", "int64", count=2)
def plain_numbers(draw: Draw, name: str, dtype: str) -> Case:
    small = "int32" if name == "FLOOR_DIV" and dtype == "int64" else dtype
    a, b = (nonzero_values(draw, shape, small).astype(dtype) for shape in broadcast_shapes(draw))
    return one_operator(name, Input(a), draw.pick(Input, Constant)(b))


def _rescaled(draw: Draw, name: str, dtype: str, shapes: Sequence[Shape], **options: Any) -> Case:
    a = draw.tensor(shapes[0], dtype)
    b = draw.tensor(shapes[1], dtype, kind=draw.pick(Input, Constant))
    scale = (4e-4 if dtype == "int16" else 0.1) * (8 if name == "SQUARED_DIFFERENCE" else 1)
    return one_operator(name, a, b, outputs=draw.output(dtype, scale), **options)


@cases("ADD SUB MUL", QUANTIZED, count=3, empty=1)
@cases("SQUARED_DIFFERENCE", "int8", count=3)
def quantized(draw: Draw, name: str, dtype: str) -> Case:
    return _rescaled(draw, name, dtype, broadcast_shapes(draw))


@cases("ADD SUB MUL", QUANTIZED)
@cases("SQUARED_DIFFERENCE", "int8")
@cases("SQUARED_DIFFERENCE", "int16", judge=by_micro)
def many_pairs(draw: Draw, name: str, dtype: str) -> Case:
    return _rescaled(draw, name, dtype, [(draw.size(97), 1), (draw.size(301),)])


@cases("ADD MUL", "float32 int8", large=True)
def full_hd(draw: Draw, name: str, dtype: str) -> Case:
    shape = 1, *map(draw.size, FULL_HD), draw.size(8)
    return _rescaled(draw, name, dtype, [shape, draw.pick(shape, shape[3:])])


@cases("ADD", "float32 int32", count=2, micro_bug={"int32": _IGNORED_ACTIVATION})
@cases("SUB MUL DIV", "float32 int32", count=2)
@cases("ADD SUB MUL", "int8 int16", count=2)
def activations(draw: Draw, name: str, dtype: str) -> Case:
    shapes = [(draw.size(12), 33), (33,)]
    options: dict[str, Any] = {"fused_activation_function": draw.pick(*ACTIVATIONS[1:])}
    if dtype in QUANTIZED.split():
        return _rescaled(draw, name, dtype, shapes, **options)
    a, b = (Input(nonzero_values(draw, shape, dtype)) for shape in shapes)
    return one_operator(name, a, b, **options)


@cases("ADD SUB MUL", BYTES, count=2)
def ties(draw: Draw, name: str, dtype: str) -> Case:
    """Every pair of 8-bit values. The scales are powers of two, so many results are ties."""
    first, second, output = draw.pick((1, 1, 2), (0.125, 1, 16))
    a = Input(draw.part(every_value(dtype))[:, None], (first, 100))
    b = Input(draw.part(every_value(dtype)), (second, 3))
    return one_operator(name, a, b, outputs=OutputSpec(dtype, (output, 50)))


# Found by a search: with these scales, each way to lose a multiplier's last bits changes a result.
_SENSITIVE_SCALES = {
    "ADD": (0.0421, 0.0882, 0.0724),
    "SUB": (0.0715, 0.03, 0.062),
    "MUL": (0.079, 0.0634, 0.1182),
}


@edge_cases("ADD SUB MUL", BYTES)
def exact_multipliers(draw: Draw, name: str, dtype: str) -> Case:
    (first, second, output), middle = _SENSITIVE_SCALES[name], 128 * (dtype == "uint8")
    a = Input(draw.part(every_value(dtype))[:, None], (first, middle - 28))
    b = Input(draw.part(every_value(dtype)), (second, middle + 5))
    return one_operator(name, a, b, outputs=OutputSpec(dtype, (output, middle)))


@edge_cases("ADD SUB MUL", QUANTIZED)
def saturation(draw: Draw, name: str, dtype: str) -> Case:
    """The output's scale is so fine that most results exceed 16 bits."""
    a, b = (edge_input(draw, (draw.size(33), 61), dtype) for _ in range(2))
    scale = 0.047 / 700 if name != "MUL" else 0.047**2 / (60 if dtype != "int16" else 3)
    return one_operator(
        name, a, b, outputs=OutputSpec(dtype, edge_quantization(draw, dtype, scale))
    )


# Each letter is an axis, and 1 is an axis that is broadcast. Kernels have a path for each form.
_BROADCASTS = (
    *("c c", "nhwc nhwc", "nhwc ", "nhwc 1", "nhwc 1111", "nhwc c", "nhwc 111c", "nhwc n11c"),
    *("nhwc nhw1", "nhwc 1hw1", "nhwc hwc", "nhwc 11wc", "nhwc n1wc", "nhwc nh1c", "nhwc n111"),
    *("nh1c n1wc", "nhw1 c", "n1w1 1h1c", "c1 1c", "wc w1", "hwc h1c", "dn1w1 d1hwc", "dnhwc n1wc"),
)
# The scales of the inputs and of the output, in proportion: equal, far apart, or powers of two.
_SCALE_RATIOS = (
    *((1, 1.37, 2.1), (1, 1, 1), (1, 1, 1.9), (1, 0.43, 1), (0.6, 1, 1), (1, 0.5, 2)),
    *((1, 0.003, 0.9), (0.02, 1, 1.1), (1, 0.8, 0.015), (1, 1.2, 23)),
)
_USUAL_NUMBERS: dict[str, Any] = {"ratios": _SCALE_RATIOS[0], "scale": OUTPUT_SCALES[0]}
_USUAL_NUMBERS |= dict.fromkeys(["first_zero", "second_zero", "output_zero"], "any")
_USUAL_NUMBERS |= {"values": "uniform", "activation": "NONE", "constant": None, "calls": 1}


def _edge_case(draw: Draw, name: str, dtype: str, shapes: Sequence[Shape], **chosen: Any) -> Case:
    chosen = _USUAL_NUMBERS | chosen
    first, second, output = chosen["ratios"]
    # A much finer output would only saturate, unless the inputs are small.
    values = "small" if output < 0.1 else chosen["values"]
    unit = chosen["scale"] / output
    if name == "MUL":
        unit = (unit / first / second / 64) ** 0.5
    inputs = [
        edge_input(draw, shape, dtype, chosen[zero], values, ratio * unit, chosen["calls"], kind)
        for shape, zero, ratio, kind in zip(
            shapes,
            ("first_zero", "second_zero"),
            (first, second),
            (Constant if chosen["constant"] == at else Input for at in (0, 1)),
            strict=True,
        )
    ]
    spec = OutputSpec(dtype, edge_quantization(draw, dtype, chosen["scale"], chosen["output_zero"]))
    return one_operator(name, *inputs, outputs=spec, fused_activation_function=chosen["activation"])


def _shapes(draw: Draw, pattern: str, channels: int, is_swapped: bool) -> list[Shape]:
    sizes = dict(zip("dnhw", map(draw.size, (2, 2, 3, 5)), strict=True))
    sizes |= {"c": draw.within("channels", channels), "1": 1}
    shapes = [tuple(sizes[axis] for axis in axes) for axes in pattern.split(" ")]
    return shapes[::-1] if is_swapped else shapes


@edge_cases("ADD SUB MUL", "int8", count=3 * len(_BROADCASTS))
@edge_cases("ADD SUB MUL", COMMON_TYPES, count=len(_BROADCASTS))
def broadcasts(draw: Draw, name: str, dtype: str) -> Case:
    chosen = draw.combination(
        pattern=_BROADCASTS,
        channels=(3, 16, 21),
        is_swapped=(False, True),
        constant=(None, 0, 1),
        activation=("NONE", "NONE", "RELU6"),
        calls=(1, 2),
    )
    shapes = _shapes(draw, chosen["pattern"], chosen["channels"], chosen["is_swapped"])
    return _edge_case(draw, name, dtype, shapes, **chosen)


@edge_cases("ADD SUB MUL", "int8", count=60)
@edge_cases("ADD SUB MUL", "uint8 int16", count=20)
@edge_cases("ADD SUB MUL", "float32", count=8)
def combinations(draw: Draw, name: str, dtype: str) -> Case:
    chosen = draw.combination(
        pattern=("nhwc nhwc", "nhwc nhwc", "nhwc 1", "nhwc c", "nhw1 c"),
        channels=(1, 7, 32, 67),
        is_swapped=(False, True),
        ratios=_SCALE_RATIOS,
        scale=OUTPUT_SCALES,
        values=("uniform", "uniform", "extreme"),
        activation=("NONE", *ACTIVATIONS),
        **dict.fromkeys(["first_zero", "second_zero", "output_zero"], ZERO_POINTS),
    )
    shapes = _shapes(draw, chosen["pattern"], chosen["channels"], chosen["is_swapped"])
    return _edge_case(draw, name, dtype, shapes, **chosen)


# A shape, and the axes along which the second input is broadcast.
_LARGE_SIZES = (
    ((PAST_256, 1, 2, 3), (2,)),
    ((1, PAST_65536, 1, 2), (3,)),
    ((1, 2, PAST_65536, 1), (1,)),
    ((1, 2, 1, PAST_65536), (1,)),
    ((2, 47, 43, 19), ()),
    ((1, 67, 70, 19), (1, 2)),
)


@edge_cases("ADD SUB MUL", f"int8 {COMMON_TYPES}", count=len(_LARGE_SIZES))
def large_sizes(draw: Draw, name: str, dtype: str) -> Case:
    wanted, axes = draw.in_turn(_LARGE_SIZES)
    shape = image_within_limits(draw, wanted)
    second = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return _edge_case(draw, name, dtype, [shape, second])


@cases("ADD SUB", "int16", count=6)
def powers_of_two(draw: Draw, name: str, dtype: str) -> Case:
    exponents, by_shifts = draw.pick(*product([(-12, -12), (-12, -15), (-13, -12)], (True, False)))
    size = draw.size(999)
    a, b = (Input(draw.values(size, dtype), (2.0**each, 0)) for each in exponents)
    output = OutputSpec(dtype, (2**-12, 0))
    return one_operator(name, a, b, outputs=output, pot_scale_int16=by_shifts)


@cases("MUL", "int16", count=2, micro_bug=_BYTE_OUTPUT)
def products_as_bytes(draw: Draw, name: str, dtype: str) -> Case:
    size = draw.size(9999)
    output = draw.pick(OutputSpec("int8", (2**-7, 0)), OutputSpec("uint8", (2**-7, 128)))
    a, b = (Input(draw.values(size, dtype), (2**-15, 0)) for _ in range(2))
    return one_operator(name, a, b, outputs=output)


@cases("DIV", QUANTIZED, count=3)
def quotients(draw: Draw, name: str, dtype: str) -> Case:
    """Every dividend with every divisor except zero. For int16, a sample of them."""
    sample = np.r_[-99:99, -32768:32767:599].astype(np.int16)
    values = sample if dtype == "int16" else every_value(dtype)
    a = Input(draw.part(values)[:, None], random_quantization(draw, dtype))
    scale, zero_point = random_quantization(draw, dtype)
    b = Input(draw.part(values[values != zero_point]), (scale, zero_point))
    return one_operator(name, a, b, outputs=draw.output(dtype, draw.pick(0.05, 1e-4, 30)))


@cases("ADD_N", "float32 int32", count=2, exact=True)
@cases("ADD_N", "int8", judge=by_micro)
def several_terms(draw: Draw, name: str, dtype: str) -> Case:
    shape, quantization = (draw.size(3), draw.size(17)), random_quantization(draw, dtype)
    count = draw.pick(2, 5)
    terms = [Input(nonzero_values(draw, shape, dtype), quantization) for _ in range(count)]
    return one_operator(name, *terms, outputs=draw.output(dtype, 0.2 * len(terms)))


@cases(f"{WITH_ACTIVATION} SQUARED_DIFFERENCE FLOOR_MOD", "float32")
def infinities_and_nan(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, *special_float_pairs(draw))


@refusals(ARITHMETIC, "do not broadcast")
@refusals("ADD_N", "must have shape")
def shapes_that_do_not_broadcast(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, *mismatched_shapes(draw, dtype))


@refusals(ARITHMETIC, "is int32; accepted: float32")
def inputs_of_two_types(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, *mismatched_types(draw, dtype))


@refusals("DIV FLOOR_DIV FLOOR_MOD", "holds a zero", "int32")
def division_by_zero(draw: Draw, name: str, dtype: str) -> Case:
    a, b = nonzero_values(draw, (2, draw.integer(1, 6)), dtype)
    b[-1] = 0
    return one_operator(name, Input(a), Input(b))
