"""Cases for the operators that run subgraphs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lucilite.models.builder import ModelBuilder, TensorHandle
from lucilite.models.element_type import Array
from lucilite.models.graph import Model
from lucilite.tools.conformance.generation.case import Case
from lucilite.tools.conformance.generation.catalog import cases, copy_cases, falls_back, refusals
from lucilite.tools.conformance.generation.common import UP_TO_64_BITS
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import Definition
from lucilite.tools.conformance.generation.lists import ListBuilder
from lucilite.tools.conformance.generation.operands import Input
from lucilite.tools.conformance.generation.subgraphs import delay_case, random_matrix, variable
from lucilite.tools.conformance.support import on_micro

# Takes a builder and a subgraph's inputs, and returns its output or a tuple of outputs.
Body = Callable[..., Any]
_MAX_ITERATIONS = 8

on_micro("IF WHILE CALL_ONCE")


def double(builder: ModelBuilder, x: TensorHandle) -> TensorHandle:
    return builder.op("ADD", x, x)


def square(builder: ModelBuilder, x: TensorHandle) -> TensorHandle:
    return builder.op("MUL", x, x)


def grow(builder: ModelBuilder, x: TensorHandle) -> TensorHandle:
    return builder.op("CONCATENATION", x, x)


def transpose(builder: ModelBuilder, x: TensorHandle) -> TensorHandle:
    return builder.op("TRANSPOSE", x, [1, 0])


def unchanged(builder: ModelBuilder, x: TensorHandle) -> TensorHandle:
    return x


def subgraph(body: Body, *inputs: Input) -> Model:
    builder = ModelBuilder()
    outputs = body(builder, *(each.add_to(builder) for each in inputs))
    return builder.build(*(outputs if isinstance(outputs, tuple) else (outputs,)))


def branching(name: str, branches: Sequence[Body], selector: Array, x: Input) -> Case:
    """An ADD follows the branch, to check that later operators get the shape that it returns."""
    builder = ModelBuilder()
    indices = [builder.add_subgraph(subgraph(each, x)) for each in branches]
    options: dict[str, Any] = {"branch_subgraph_indices": indices}
    if name == "IF":
        options = {"then_subgraph_index": indices[0], "else_subgraph_index": indices[1]}
    inputs = (each.add_to(builder) for each in (Input(selector), x))
    result = builder.op(name, *inputs, dtype=x.type, **options)
    return Case(builder.build(double(builder, result)), [selector, x.values])


def loop(step: Body, x: Input, iterations: int) -> Case:
    """The loop carries a flag for each remaining iteration, and each iteration drops one."""

    def condition(builder: ModelBuilder, x: TensorHandle, flags: TensorHandle) -> TensorHandle:
        return builder.op("STRIDED_SLICE", flags, [0], [1], [1])

    def body(builder: ModelBuilder, x: TensorHandle, flags: TensorHandle) -> Any:
        rest = builder.op("STRIDED_SLICE", flags, [1], [_MAX_ITERATIONS], [1])
        return step(builder, x), builder.op("CONCATENATION", rest, [False])

    builder, carried = ModelBuilder(), (x, Input(np.arange(_MAX_ITERATIONS) < iterations))
    first, second = (builder.add_subgraph(subgraph(each, *carried)) for each in (condition, body))
    inputs = [each.add_to(builder) for each in carried]
    outputs = [builder.tensor(each.values.shape, each.type) for each in carried]
    builder.add_operator(
        "WHILE", inputs, outputs, cond_subgraph_index=first, body_subgraph_index=second
    )
    return Case(builder.build(*outputs), [each.values for each in carried])


def composite(definition: Body, x: Input) -> Case:
    builder = ModelBuilder()
    index = builder.add_subgraph(subgraph(definition, x))
    options: dict[str, Any] = {"name": "example", "decomposition_subgraph_index": index}
    result = builder.op("STABLEHLO_COMPOSITE", x.add_to(builder), **options)
    return Case(builder.build(result), [x.values])


@cases("IF", count=6)
def conditions(draw: Draw, name: str, dtype: str) -> Case:
    branches = double, draw.pick(square, grow, unchanged)
    return branching(name, branches, np.array([draw.flag()]), random_matrix(draw, "float32"))


@cases("STABLEHLO_CASE", count=5)
def branches(draw: Draw, name: str, dtype: str) -> Case:
    """An index out of range selects the last branch."""
    index = np.array(draw.pick(0, 1, 2, 5, -1), dtype)
    return branching(name, [double, square, square], index, random_matrix(draw, "float32"))


@cases("WHILE", "float32", count=9)
def loops(draw: Draw, name: str, dtype: str) -> Case:
    return loop(draw.pick(double, grow, unchanged), random_matrix(draw, dtype), draw.pick(0, 1, 3))


@cases("STABLEHLO_COMPOSITE", "float32", count=2)
def definitions(draw: Draw, name: str, dtype: str) -> Case:
    return composite(draw.pick(square, grow), random_matrix(draw, dtype))


@copy_cases("WHILE STABLEHLO_COMPOSITE", UP_TO_64_BITS)
def carried_types(draw: Draw, name: str, dtype: str) -> Case:
    x = random_matrix(draw, dtype)
    return loop(transpose, x, draw.pick(1, 3)) if name == "WHILE" else composite(transpose, x)


def passed_on(builder: ModelBuilder, name: str, handle: TensorHandle, dtype: str) -> TensorHandle:
    """The handle, as an operator returns it. The loop runs 0 times."""
    passed = Input(np.empty((), object), dtype=dtype)
    same = builder.add_subgraph(subgraph(unchanged, passed))
    options: dict[str, Any] = {"decomposition_subgraph_index": same}
    if name == "WHILE":
        never = builder.add_subgraph(subgraph(lambda inner, _: inner.constant([False]), passed))
        options = {"cond_subgraph_index": never, "body_subgraph_index": same}
    return builder.op(name, handle, **options)


@cases("WHILE STABLEHLO_COMPOSITE", "resource")
def carried_handles(draw: Draw, name: str, dtype: str) -> Case:
    builder = ModelBuilder()
    x = random_matrix(draw, "float32")
    handle = variable(builder)
    builder.add_operator("ASSIGN_VARIABLE", [handle, x.add_to(builder)], [])
    value = builder.op("READ_VARIABLE", passed_on(builder, name, handle, dtype), dtype=x.type)
    return Case(builder.build(value), [x.values]).judged_by(Definition(lambda x: x))


@cases("WHILE STABLEHLO_COMPOSITE", "variant")
def carried_lists(draw: Draw, name: str, dtype: str) -> Case:
    builder, x = ListBuilder(), random_matrix(draw, "float32")
    items = passed_on(builder, name, builder.list_op("FromTensor", x.add_to(builder), -1), dtype)
    model = builder.build(builder.list_op("Stack", items, -1))
    return Case(model, [x.values]).judged_by(Definition(lambda x: x))


@cases("CALL_ONCE", "float32 int8", count=3, exact=True)
def variables(draw: Draw, name: str, dtype: str) -> Case:
    return delay_case(draw, dtype)


@refusals("IF", "must have one element", "bool")
def several_conditions(draw: Draw, name: str, dtype: str) -> Case:
    return branching(name, [double, square], draw.values(2, dtype), random_matrix(draw, "float32"))


@refusals("WHILE", "gives .int32, bool")
def body_of_another_type(draw: Draw, name: str, dtype: str) -> Case:
    return loop(lambda builder, _: builder.constant([1]), random_matrix(draw, dtype), 1)


falls_back("depend on data", sometimes="IF WHILE")
