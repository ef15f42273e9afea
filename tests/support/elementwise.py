"""Inputs and cases for the elementwise operators."""

import numpy as np

from lucilite import ModelBuilder
from lucilite.models import ElementType
from tests.support.cases import (
    Case,
    Constant,
    Fed,
    Output,
    one_operator,
    random_output,
    random_quantization,
    random_values,
)

SHAPES = [
    ((2, 5, 7, 19), (2, 5, 7, 19)),
    ((3, 4, 33), (33,)),
    ((1, 9, 5, 3), (3,)),
    ((4, 1, 11), (1, 6, 1)),
    ((), (5,)),
    ((2, 3), ()),
    ((), ()),
    ((0, 3), (3,)),
    ((2, 1, 3, 1, 9), (4, 1, 2, 9)),
]
SPECIAL = np.float32([np.inf, -np.inf, np.nan, 0, 1, -2])


def pairs(table):
    """Every (operator, type) of a table whose keys and values are lists of words."""
    return [
        (name, dtype)
        for names, dtypes in table.items()
        for name in names.split()
        for dtype in dtypes.split()
    ]


def every_value(dtype):
    low, high = ElementType.of(dtype).limits
    return np.arange(low, high + 1).astype(dtype)


def numbers(rng, shape, dtype):
    """Values without a zero. Integers of 32 bits or more are small enough to multiply."""
    values = random_values(rng, shape, dtype)
    if values.dtype.kind in "iu" and values.itemsize >= 4:
        values = values >> 4 * values.itemsize + 1
    return np.asarray(values if dtype == "bool" else np.where(values == 0, 1, values), values.dtype)


def plain_case(rng, name, dtype, shapes, **options):
    """An operator on inputs without quantization, the last of two being sometimes a constant."""
    kinds = [Fed, rng.choice([Fed, Constant])]
    inputs = [kind(numbers(rng, shape, dtype)) for kind, shape in zip(kinds, shapes, strict=False)]
    return one_operator(name, *inputs, **options)


def every_value_case(rng, name, dtype, output_quantization=None, **options):
    """A quantized operator of one input, on each value of its type."""
    x = Fed(every_value(dtype), random_quantization(rng, dtype))
    given = output_quantization and Output(dtype, output_quantization)
    return one_operator(name, x, outputs=given or random_output(rng, dtype), **options)


def check_plain(name, *arrays, output=None, **options):
    """Compare with LiteRT in any type. Its Python API cannot pass bfloat16, so CAST does that."""
    builder = ModelBuilder()
    source = arrays[0].dtype.name
    target = output or source
    arrays = [x.astype(np.float32) if source == "bfloat16" else x for x in arrays]
    handles = [builder.input(x.shape, x.dtype) for x in arrays]

    def apply(operator, inputs, dtype, **options):
        result = builder.tensor(None, dtype)
        builder.add_operator(operator, inputs, [result], **options)
        return result

    if source == "bfloat16":
        handles = [apply("CAST", [handle], source) for handle in handles]
    result = apply(name, handles, target, **options)
    if target in ("bfloat16", "int4", "uint4", "int2"):
        result = apply("CAST", [result], "float32")
    Case(builder.build(result), arrays).check()
