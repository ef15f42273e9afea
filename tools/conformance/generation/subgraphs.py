"""Models with several subgraphs, for the cases of control flow, variables and StableHLO."""

from collections.abc import Sequence
from typing import Any

from lucilite.models.builder import ModelBuilder, TensorHandle
from lucilite.models.graph import Model, Shape
from lucilite.tools.conformance.generation.case import Case
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.operands import Constant, Input


def random_matrix(draw: Draw, dtype: str) -> Input:
    return Input(draw.values(draw.shape(2, largest=4), dtype), dtype=dtype)


def variable(builder: ModelBuilder, name: str = "v") -> TensorHandle:
    return builder.op("VAR_HANDLE", dtype="resource", shared_name=name)


def delay(initial: Constant, stated_shape: Shape | None) -> Model:
    """A model that returns the input of the previous call, and `initial` on the first call."""
    setup, builder = ModelBuilder(), ModelBuilder()
    setup.add_operator("ASSIGN_VARIABLE", [variable(setup), initial.add_to(setup)], [])
    x = builder.input(initial.values.shape, initial.type)
    index = builder.add_subgraph(setup.build())
    builder.add_operator("CALL_ONCE", [], [], init_subgraph_index=index)
    handle = variable(builder)
    earlier = builder.op("READ_VARIABLE", handle, shape=stated_shape, dtype=initial.type)
    builder.add_operator("ASSIGN_VARIABLE", [handle, x], [])
    builder.add_operator("ASSIGN_VARIABLE", [variable(builder, "another"), earlier], [])
    return builder.build(earlier)


def delay_case(draw: Draw, dtype: str) -> Case:
    shape = draw.shape(2, largest=4)
    initial, first, *later = (draw.values(shape, dtype) for _ in range(4))
    model = delay(Constant(initial, dtype=dtype), draw.pick(shape, shape[::-1], None))
    return Case(model, [first], [[each] for each in later])


def body_of(operator: str | None, dtype: str, shape: Shape = ()) -> Model:
    """A subgraph that combines an old value with a new one. With no operator, the new one wins."""
    body = ModelBuilder()
    old, new = body.input(shape, dtype), body.input(shape, dtype)
    return body.build(body.op(operator, old, new, shape=shape) if operator else new)


def with_body(name: str, body: Model, option: str, inputs: Sequence[Input], **options: Any) -> Case:
    """A case with one operator, whose `option` holds the index of the subgraph `body`."""
    builder = ModelBuilder()
    options[option] = builder.add_subgraph(body)
    result = builder.op(name, *(each.add_to(builder) for each in inputs), **options)
    return Case(builder.build(result), [each.values for each in inputs if type(each) is Input])
