"""Cases for BATCH_MATMUL."""

import numpy as np

from lucilite.models.graph import Shape
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, falls_back, refusals
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import in_float16
from lucilite.tools.conformance.generation.layers import (
    FLOAT,
    HYBRID,
    INT8,
    INT16,
    INT16_BY_INT16,
    LayerTypes,
    blockwise_formats,
    blockwise_ties,
    random_blockwise,
)
from lucilite.tools.conformance.generation.operands import Constant, Input, OutputSpec
from lucilite.tools.conformance.support import (
    BLOCKWISE_BUG,
    PLAIN_BLOCK_SIZE,
    miswritten,
    on_litert,
    on_micro,
)

_BATCHES: list[tuple[Shape, Shape]] = [
    ((), ()),
    ((3,), ()),
    ((), (2,)),
    ((3,), (3,)),
    ((2, 3), (1, 1)),
    ((2, 1, 3), (4, 1)),
]

on_micro("BATCH_MATMUL", "float32 int8 int16")
on_litert("BATCH_MATMUL", refuses=PLAIN_BLOCK_SIZE, misreads=miswritten("int8 to int32"))


@cases("BATCH_MATMUL", [INT8], count=2, micro_bug=BLOCKWISE_BUG)
def block_shapes_and_results_on_ties(draw: Draw, name: str, types: LayerTypes) -> Case:
    x, y, output = blockwise_ties(draw, (1, -1))
    return one_operator(name, x, y, outputs=output)


@cases("BATCH_MATMUL", blockwise_formats("int8", "int32"), count=2, micro_bug=BLOCKWISE_BUG)
def matrices_of_block_shapes(draw: Draw, name: str, types: LayerTypes) -> Case:
    batches = draw.pick(*_BATCHES)
    (rows, depth, columns), adj_x, adj_y = draw.ints(2, [19, 39, 35]), draw.flag(), draw.flag()
    x = draw.tensor((*batches[0], *((depth, rows) if adj_x else (rows, depth))), types.x)
    shape = *batches[1], *((columns, depth) if adj_y else (depth, columns))
    y = random_blockwise(draw, shape, types.weights, 1 / depth)
    return one_operator(name, x, y, outputs=types.random_output(draw), adj_x=adj_x, adj_y=adj_y)


@cases("BATCH_MATMUL", (FLOAT, INT8, INT16, INT16_BY_INT16), count=8)
@cases("BATCH_MATMUL", [HYBRID], count=12, exact=True)
def matrices(draw: Draw, name: str, types: LayerTypes, output: OutputSpec | None = None) -> Case:
    batches = draw.pick(*_BATCHES[: 4 if types.is_hybrid else None])
    (rows, depth, columns), adj_x, adj_y = draw.ints(1, [19, 39, 35]), draw.flag(), draw.flag()
    x = draw.tensor((*batches[0], *((depth, rows) if adj_x else (rows, depth))), types.x)
    shape = *batches[1], *((columns, depth) if adj_y else (depth, columns))
    kind = Constant if types.is_hybrid else draw.pick(Constant, Input)
    per_column = types.is_hybrid and draw.flag()
    y = types.random_weights(draw, shape, len(shape) - 1 - adj_y, per_column, kind)
    if types is INT8:
        y.quantization = y.quantization[0], int(draw.integers(-50, 50))
    options = {
        "adj_x": adj_x,
        "adj_y": adj_y,
        "asymmetric_quantize_inputs": types.is_hybrid and draw.flag(),
    }
    return one_operator(name, x, y, outputs=output or types.random_output(draw), **options)


@cases("BATCH_MATMUL", ("float16", "float16-int8"), count=2)
def halves(draw: Draw, name: str, types: str) -> Case:
    return in_float16(matrices(draw, name, FLOAT if types == "float16" else HYBRID))


@cases("BATCH_MATMUL", [INT8], count=4)
def raw_sums(draw: Draw, name: str, types: LayerTypes) -> Case:
    return matrices(draw, name, types, OutputSpec("int32"))


@cases("BATCH_MATMUL", "int8 int16", count=3)
def products_on_ties(draw: Draw, name: str, dtype: str) -> Case:
    values = np.arange(-128, 128).astype(dtype)
    x, y = Input(draw.part(values)[:, None], (1, 0)), Constant(draw.part(values)[None], (1, 0))
    return one_operator(name, x, y, outputs=OutputSpec(dtype, (draw.pick(2, 8, 100.5), 0)))


@refusals("BATCH_MATMUL", "do not fit columns")
def depths_that_differ(draw: Draw, name: str, dtype: str) -> Case:
    depth = draw.integer(2, 9)
    x, weights = draw.tensor((2, depth), dtype), draw.values((depth + 1, depth + 1), dtype)
    return one_operator(name, x, weights)


falls_back("no compiled form", sometimes="BATCH_MATMUL/raw_sums")
falls_back(
    "the weights are int16",
    "BATCH_MATMUL/products_on_ties/int16",
    sometimes="BATCH_MATMUL/*/int16-int16-int64",
)
