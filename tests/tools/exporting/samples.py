"""Small models, each with one thing that exported code must handle."""

import numpy as np

from lucilite import ModelBuilder
from lucilite.tools.cli.options import DEMO_MODEL as DEMO
from lucilite.tools.conformance.generation.operands import Constant
from lucilite.tools.conformance.generation.subgraphs import delay

__all__ = ["DEMO"]


def negation(name="x"):
    builder = ModelBuilder()
    return builder.build(builder.op("NEG", builder.input([3], name=name)))


def delayed():
    """Its first output is the state that CALL_ONCE sets."""
    return delay(Constant(np.float32([1, 2, 3])), (3,))


def lookup():
    builder = ModelBuilder()
    return builder.build(builder.op("GATHER", np.float32([5, 6, 7]), builder.input([1], "int32")))


def doubling():
    """A loop whose number of iterations depends on the input."""
    test, body, builder = ModelBuilder(), ModelBuilder(), ModelBuilder()
    condition = test.build(test.op("LESS", test.input([1]), np.float32([100]), dtype=bool))
    doubled = body.build(body.op("MUL", body.input([1]), np.float32([2])))
    indices = {
        "cond_subgraph_index": builder.add_subgraph(condition),
        "body_subgraph_index": builder.add_subgraph(doubled),
    }
    return builder.build(builder.op("WHILE", builder.input([1]), **indices))


def cache_update():
    builder = ModelBuilder()
    cache, row, at = builder.input([64, 256]), builder.input([1, 256]), builder.input([2], "int32")
    return builder.build(builder.op("DYNAMIC_UPDATE_SLICE", cache, row, at))


def nothing_to_compute():
    """Its outputs are an input, a folded value, and that input again."""
    builder = ModelBuilder()
    x = builder.input([2, 3], "int64")
    return builder.build(x, builder.op("SHAPE", x, dtype="int32", out_type="INT32"), x)


def float_functions():
    """Some targets have no instruction for these, and exported code may not call libm."""
    builder = ModelBuilder()
    x = builder.input([-1])
    half = builder.op("CAST", x, dtype="float16")
    rounded = [builder.op(name, x) for name in ("FLOOR", "CEIL", "ROUND")]
    return builder.build(*rounded, half, builder.op("CAST", half, dtype="float32"))
