"""Cases for SOFTMAX and LOG_SOFTMAX."""

import numpy as np

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, edge_cases, refusals
from lucilite.tools.conformance.generation.common import BYTES
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.edges.tensors import (
    COMMON_TYPES,
    PAST_256,
    PAST_1024,
    PAST_65536,
    ZERO_POINTS,
    edge_input,
)
from lucilite.tools.conformance.generation.operands import Input, OutputSpec
from lucilite.tools.conformance.support import miswritten, on_litert, on_micro

_PROBABILITIES = {"int8": (1 / 256, -128), "uint8": (1 / 256, 0), "int16": (1 / 65536, -32768)}

on_litert("SOFTMAX", misreads=miswritten("int8 to int16", "uint8 to int16"))
on_micro("SOFTMAX", "float32 int8 int16", own_arithmetic=True)
on_micro("LOG_SOFTMAX", "float32 int8")


@cases("SOFTMAX", "float32 int8 uint8", count=8)
def shares(draw: Draw, name: str, dtype: str, target: str = "") -> Case:
    """Rows have fewer than 512 values, because LiteRT can abort on longer ones."""
    x = draw.tensor(draw.pick_shape((1,), (900, 2), (3, 50, 10), (20, 401)), dtype)
    output = OutputSpec(target or dtype, _PROBABILITIES.get(target or dtype))
    return one_operator(name, x, outputs=output, beta=draw.pick(1.0, 0.3, 4.0))


@cases("SOFTMAX", "float16")
def halves(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, Input(draw.quarters((draw.size(40), draw.size(3)), dtype)))


@cases("SOFTMAX", "int8", count=4)
def shares_as_int16(draw: Draw, name: str, dtype: str) -> Case:
    return shares(draw, name, dtype, "int16")


@cases("SOFTMAX", "int16", count=8)
def shares_of_int16(draw: Draw, name: str, dtype: str) -> Case:
    shape = draw.pick_shape((1,), (9000, 2), (3, 500, 10), (20, 4001))
    x = draw.tensor(shape, dtype, draw.pick(2e-4, 2e-5, 1e-3))
    output = OutputSpec(dtype, (1 / 32768, 0))
    return one_operator(name, x, outputs=output, beta=draw.uniform(0.3, 2))


def _softmax(name: str, x: Input, beta: float, target: str) -> Case:
    quantization = (1 / 32768, 0) if x.dtype == "int16" else _PROBABILITIES.get(target)
    return one_operator(name, x, outputs=OutputSpec(target, quantization), beta=beta)


@edge_cases("SOFTMAX", "int8", count=72)
@edge_cases("SOFTMAX", COMMON_TYPES, count=24)
def combinations(draw: Draw, name: str, dtype: str) -> Case:
    chosen = draw.combination(
        rows=((), (1,), (2,), (37,), (3, 5), (1, 1, 1), (2, 3, 4)),
        length=(1, 2, 3, 4, 10, 16, 35, 256, 401),
        scale=(0.047, 0.0031, 0.125, 0.31, 1.7),
        beta=(1.0, 1.0, 0.3, 2.5),
        zero_point=ZERO_POINTS,
        values=("uniform", "uniform", "extreme", "low", "high", "small"),
        is_wide=(False, False, False, True),
        calls=(1, 2),
    )
    shape = *chosen["rows"], draw.within("channels", chosen["length"])
    numbers = (chosen[each] for each in ("zero_point", "values", "scale", "calls"))
    x = edge_input(draw, shape, dtype, *numbers)
    if dtype == "float32":  # Rows lie far apart, and far enough from 0 for exp to overflow.
        offsets = draw.uniform(-150, 150, (*shape[:-1], 1)) * (chosen["zero_point"] != "any")
        x.values = (x.values * chosen["scale"] / 0.047 + offsets).astype(dtype)
    return _softmax(
        name, x, chosen["beta"], "int16" if chosen["is_wide"] and dtype == "int8" else dtype
    )


_LARGE_SHAPES = (
    (2, PAST_1024),
    (2, PAST_65536),
    (PAST_65536, 2),
    (1, PAST_1024, 33, 3),
    (PAST_256, 1, 1, 3),
)


@edge_cases("SOFTMAX", f"int8 {COMMON_TYPES}", count=len(_LARGE_SHAPES))
def large_sizes(draw: Draw, name: str, dtype: str) -> Case:
    """A long row has few large values, which include its last. LiteRT aborts if it has many."""
    *rows, length = draw.in_turn(_LARGE_SHAPES)
    length = draw.up_to("channels", length) if length > 3 else draw.within("channels", length)
    shape = *map(draw.size, rows), length
    x = edge_input(draw, shape, dtype, scale=0.047 if length < 400 else 0.071)
    if length >= 400:
        low, high = (edge_input(draw, shape, dtype, values=each).values for each in ("low", "high"))
        is_high = (length - 1 - np.arange(length)) % (length // 40) == 0
        x.values = np.where(is_high, high, low - 20 if dtype == "float32" else low)
    return _softmax(name, x, 1.0, dtype)


@cases("LOG_SOFTMAX", count=8)
def logarithms(draw: Draw, name: str, dtype: str) -> Case:
    shape = draw.pick_shape((1,), (9000, 2), (3, 500, 10), (20, 2001))
    x = draw.tensor(shape, dtype, draw.pick(0.05, 0.003, 0.4))
    sixteenths = x.quantization and (1 / 16, np.iinfo(dtype).max)
    return one_operator(name, x, outputs=OutputSpec(dtype, sixteenths))


@refusals("SOFTMAX", "output needs scale", "int8")
@refusals("LOG_SOFTMAX", "output needs scale", BYTES)
def output_of_another_scale(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor(draw.shape(1, 3), dtype)
    return one_operator(name, x, outputs=OutputSpec(dtype, (0.3, 5)))
