"""Cases for QUANTIZE, DEQUANTIZE and FAKE_QUANT."""

import numpy as np

from lucilite.models.element_type import Array
from lucilite.models.graph import Shape
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases
from lucilite.tools.conformance.generation.common import BYTES, FLOAT8, PACKED, QUANTIZED
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.elementwise import round_trip
from lucilite.tools.conformance.generation.judges import Definition, Equivalent, in_float16
from lucilite.tools.conformance.generation.layers import BLOCKWISE_TYPES, random_blockwise
from lucilite.tools.conformance.generation.operands import (
    BlockwiseConstant,
    Constant,
    Input,
    OutputSpec,
)
from lucilite.tools.conformance.generation.values import SPECIAL_FLOATS, every_value
from lucilite.tools.conformance.support import (
    BLOCKWISE_BUG,
    PLAIN_BLOCK_SIZE,
    Conditions,
    misread,
    on_litert,
    on_micro,
)

_FIRST_SCALE = "it uses the first scale for every channel"
_BUGS: Conditions = {_FIRST_SCALE: lambda op: op.is_per_channel(0)}

on_litert("FAKE_QUANT", misreads=misread(0, "an input", "float32"))
on_micro("QUANTIZE", "float32 int8 uint8 int16 int32")
on_micro("DEQUANTIZE", QUANTIZED, only_these_types=True, bugs=_BUGS)
on_litert("DEQUANTIZE", refuses=PLAIN_BLOCK_SIZE)


@cases("DEQUANTIZE", f"bfloat16 {FLOAT8}", exact=True)
def nearest_floats(draw: Draw, name: str, dtype: str) -> Case:
    case = one_operator(name, draw.tensor(draw.shape(1, 3), dtype), outputs=OutputSpec("float32"))
    return case.judged_by(Definition(lambda x: x.real.astype(np.float32)))


@cases("QUANTIZE", "float32 float16", count=3, empty=1)
def real_numbers(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor(draw.emptied(draw.size(70), draw.size(143)), dtype)
    return one_operator(name, x, outputs=draw.output(draw.pick(*QUANTIZED.split())))


@cases("DEQUANTIZE", "int8", exact=True)
def halves(draw: Draw, name: str, dtype: str) -> Case:
    case = one_operator(name, draw.tensor(draw.size(143), dtype), outputs=OutputSpec("float32"))
    return in_float16(case)


@cases("QUANTIZE", "float32 float16", exact=True)
def floats_to_floats(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor(draw.size(143), dtype)
    output = OutputSpec("float16" if dtype == "float32" else "float32")
    cast = Equivalent(one_operator("CAST", x, outputs=output))
    return one_operator(name, x, outputs=output).judged_by(cast)


@cases("QUANTIZE", "float32", count=6)
def on_and_beside_ties(draw: Draw, name: str, dtype: str) -> Case:
    scale, target = draw.pick(1.0, 0.25, 0.1), draw.pick(*BYTES.split())
    ties = draw.part((np.arange(-300, 300, dtype=dtype) + 0.5) * np.float32(scale))
    x = np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])
    return one_operator(name, Input(x), outputs=OutputSpec(target, (scale, 5)))


@cases("QUANTIZE", BYTES, count=12)
def bytes_rescaled(draw: Draw, name: str, dtype: str) -> Case:
    scale = draw.pick(1.0, 0.25, 4.0, draw.uniform(0.5, 2))
    x, target = Input(draw.part(every_value(dtype)), (1, 7)), draw.pick(*QUANTIZED.split())
    return one_operator(name, x, outputs=OutputSpec(target, (scale, 0)))


@cases("QUANTIZE", "int16", count=3)
@cases("QUANTIZE", "int32", count=2)
def words_rescaled(draw: Draw, name: str, dtype: str) -> Case:
    x = Input(draw.part(every_value("int16")).astype(dtype), (draw.uniform(0.01, 0.02), 0))
    target = draw.pick("int8", "int16", *["int32"] * (dtype == "int16"))
    quantization = (2.9, 5) if target == "int8" else (0.009, 0)
    return one_operator(name, x, outputs=OutputSpec(target, quantization))


@cases("DEQUANTIZE", f"{QUANTIZED} float16", exact=True, empty=1)
def stored_values(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor(draw.emptied(draw.size(5), draw.size(61)), dtype)
    return one_operator(name, x, outputs=OutputSpec("float32"))


def _per_channel(draw: Draw, shape: Shape, largest: int) -> tuple[Array, Array, int]:
    axis = draw.integer(0, len(shape) - 1)
    return draw.uniform(0.02, 0.1, shape[axis]), draw.integers(0, largest, shape[axis]), axis


@cases("QUANTIZE", "float32", count=3)
@cases("DEQUANTIZE", "int8", count=3, exact=True, micro_bug=_FIRST_SCALE)
def channels(draw: Draw, name: str, dtype: str) -> Case:
    shape = tuple(map(draw.size, (3, 4, 19)))
    values, quantization = draw.values(shape, dtype), _per_channel(draw, shape, 9)
    if name == "QUANTIZE":
        return one_operator(name, Input(values), outputs=OutputSpec("int8", quantization, shape))
    return one_operator(name, Input(values, quantization), outputs=OutputSpec("float32"))


@cases("QUANTIZE", "float32", count=2, exact=True)
def through_four_bits(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor((draw.size(3), draw.size(33)), dtype)
    between = OutputSpec(draw.pick("int4", "uint4"), (0.7, 2))
    return round_trip(x, name, "DEQUANTIZE", between)


@cases("DEQUANTIZE", PACKED, count=2, exact=True)
def packed_weights(draw: Draw, name: str, dtype: str) -> Case:
    shape = draw.size(3), draw.size(7)
    quantization = _per_channel(draw, shape, 2) if draw.flag() else (0.3, 1)
    x = Constant(draw.values(shape, dtype), quantization, dtype)
    return one_operator(name, x, outputs=OutputSpec("float32"))


@cases("DEQUANTIZE", "int4", exact=True)
def blockwise_weights(draw: Draw, name: str, dtype: str) -> Case:
    scales = draw.uniform(1, 2, draw.shape(2, largest=3)).astype(np.float16)
    values = draw.values((len(scales), 32 * scales.shape[1]), dtype)
    x = BlockwiseConstant(values, dtype=dtype, scales=scales)
    case = one_operator(name, x, outputs=OutputSpec("float32"))
    return case.judged_by(Definition(lambda: values * scales.astype(np.float32).repeat(32, 1)))


@cases("DEQUANTIZE", BLOCKWISE_TYPES, count=3, exact=True, micro_bug=BLOCKWISE_BUG)
def block_shapes(draw: Draw, name: str, dtype: str) -> Case:
    shape = (*draw.shape(0, 2, largest=7), draw.pick(64, 37))
    return one_operator(name, random_blockwise(draw, shape, dtype), outputs=OutputSpec("float32"))


@cases("FAKE_QUANT", count=3)
def grids(draw: Draw, name: str, dtype: str) -> Case:
    low, high, bits = draw.pick((-1.3, 4, 8), (0.5, 6, 4), (-7, -1, 16))
    x = draw.part(np.concatenate([SPECIAL_FLOATS, draw.values(999, dtype)]))
    return one_operator(name, Input(x), min=low, max=high, num_bits=bits)
