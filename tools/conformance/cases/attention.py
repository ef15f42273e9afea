"""Cases for odml.scaled_dot_product_attention."""

from typing import Any

import numpy as np

from lucilite.models.element_type import Array
from lucilite.models.format.custom_options import read_custom_options
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, refusals
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import Composed, RunBuiltin
from lucilite.tools.conformance.generation.operands import Input, OutputSpec
from lucilite.tools.conformance.support import (
    GENERATIVE_AI,
    STORED_SHAPE,
    Conditions,
    misread,
    on_litert,
)

ATTENTION = "odml.scaled_dot_product_attention"
_BUGS: Conditions = {
    "it misplaces its results if there are several queries and several heads of keys": lambda op: (
        op.shape(0)[1:2] > (1,) and op.shape(1)[2:3] > (1,)
    ),
    "it ignores logit_cap": lambda op: bool(op.custom_options.get("logit_cap")),
    **STORED_SHAPE,
}


@Composed
def _from_builtins(litert: RunBuiltin, case: Case, *inputs: Array) -> list[Array]:
    options = read_custom_options(case.graph.operators[0].custom_options) or {}
    scale, cap = (max(options.get(name, 0), 0) for name in ("scale", "logit_cap"))
    heads_last, mask = inputs[:3], inputs[3] if inputs[3:] else np.float32(0)
    queries, keys, values = (x.transpose(0, 2, 1, 3) for x in heads_last)
    keys, values = (x.repeat(queries.shape[1] // x.shape[1], 1) for x in (keys, values))
    scaled = queries * np.float32(scale or queries.shape[3] ** -0.5)
    scores = litert("BATCH_MATMUL", scaled, keys, adj_y=True)
    if cap:
        scores = litert("TANH", scores / np.float32(cap)) * np.float32(cap)
    weights = litert("SOFTMAX", scores + mask, beta=1.0)
    return [litert("BATCH_MATMUL", weights, values).transpose(0, 2, 1, 3)]


on_litert(
    ATTENTION,
    refuses=GENERATIVE_AI,
    bugs=_BUGS,
    misreads=misread(0, "queries", "float32"),
    judge=_from_builtins,
)


def _attention(
    draw: Draw, batch: int, tokens: int, groups: int, rank: int = 4, **options: Any
) -> Case:
    """`rank` is that of the mask, or 0 for none."""
    heads, length = groups * draw.integer(1, 3), draw.pick(3, 1, 8, 37)
    depth, width = draw.pick((2, 2), (8, 8), (5, 3), (32, 32))
    shapes = (tokens, heads, depth), (length, groups, depth), (length, groups, width)
    inputs = [draw.normal(0, 1, (batch, *shape)) for shape in shapes]
    mask = draw.normal(0, 1, [draw.pick(1, size) for size in (batch, heads, tokens)] + [length])
    mask[..., draw.integer(1, length) :] = draw.pick(-1e9, -np.inf)
    masks = [mask] if rank == 4 else [mask[(0,) * (4 - rank)]] if rank else []
    operands = (Input(x.astype(np.float32)) for x in (*inputs, *masks))
    output = OutputSpec(shape=(batch, tokens, heads, width))
    return one_operator(
        ATTENTION, *operands, outputs=output, scale=draw.pick(0.0, 0.25, -1.0), **options
    )


@cases(ATTENTION, count=4)
def one_query(draw: Draw, name: str, dtype: str) -> Case:
    return _attention(draw, draw.integer(1, 2), 1, groups=draw.integer(2, 3))


@cases(ATTENTION, count=3)
def one_head_of_keys(draw: Draw, name: str, dtype: str) -> Case:
    return _attention(draw, 1, draw.pick(2, 1, 19), groups=1)


@cases(ATTENTION, count=4)
def several_queries_and_heads(draw: Draw, name: str, dtype: str) -> Case:
    sizes = draw.integer(1, 2), draw.pick(2, 19), draw.integer(2, 3)
    return _attention(draw, *sizes, logit_cap=draw.pick(0.0, 2.0)).judged_by(_from_builtins)


@cases(ATTENTION, count=4)
def lower_rank_or_no_mask(draw: Draw, name: str, dtype: str) -> Case:
    """In LiteRT, only XNNPACK takes these."""
    return _attention(draw, 1, draw.pick(2, 1), 2, rank=draw.in_turn(range(4))).judged_by(
        _from_builtins
    )


@refusals(ATTENTION, "does not broadcast")
def mask_of_another_length(draw: Draw, name: str, dtype: str) -> Case:
    x = [draw.tensor((1, 2, 1, 4), dtype) for _ in range(3)]
    return one_operator(name, *x, draw.tensor((2, 3), dtype), scale=1.0)
