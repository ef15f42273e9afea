import numpy as np
import pytest

from lucilite import Interpreter, ModelBuilder, OperatorError, serialize_model
from tests.support.cases import Case, invoke, random_values
from tests.support.matching import assert_matches
from tests.support.oracle import litert


def handle(builder, name="v"):
    return builder.op("VAR_HANDLE", dtype="resource", shared_name=name)


def delay(initial, stated_shape):
    """Gives the input of the call before, and `initial` the first time."""
    setup = ModelBuilder()
    setup.add_operator("ASSIGN_VARIABLE", [handle(setup), initial], [])
    builder = ModelBuilder()
    x = builder.input(initial.shape, initial.dtype)
    builder.add_operator(
        "CALL_ONCE", [], [], init_subgraph_index=builder.add_subgraph(setup.build())
    )
    variable = handle(builder)
    earlier = builder.op("READ_VARIABLE", variable, shape=stated_shape, dtype=initial.dtype)
    builder.add_operator("ASSIGN_VARIABLE", [variable, x], [])
    builder.add_operator("ASSIGN_VARIABLE", [handle(builder, "another"), earlier], [])
    return builder.build(earlier)


@pytest.mark.parametrize("dtype", ["float32", "int8", "int16", "int32", "int64", "bool"])
@pytest.mark.parametrize("stated_shape", [(2, 3), (3, 2), None])
def test_a_variable_lasts_between_calls_as_in_litert(rng, backend, dtype, stated_shape):
    model = delay(random_values(rng, (2, 3), dtype), stated_shape)
    calls = [[random_values(rng, (2, 3), dtype)] for _ in range(3)]
    interpreter = Interpreter(model_content=model, backend=backend)
    for inputs, (expected,) in zip(
        calls, litert.run_calls(serialize_model(model), calls), strict=True
    ):
        assert_matches(invoke(interpreter, inputs)[0], expected, tolerance=0)


def test_a_handle_can_be_passed_to_a_subgraph():
    inner = ModelBuilder()
    value = inner.op("READ_VARIABLE", inner.input([], "resource"), shape=[2], dtype="float32")
    builder = ModelBuilder()
    x, variable = builder.input([2]), handle(builder)
    builder.add_operator("ASSIGN_VARIABLE", [variable, x], [])
    index = builder.add_subgraph(inner.build(value))
    read = builder.op(
        "STABLEHLO_COMPOSITE", variable, dtype="float32", decomposition_subgraph_index=index
    )
    Case(builder.build(read), [np.float32([1, 2])]).check([np.float32([1, 2])])


def test_reading_an_unassigned_variable_names_it():
    builder = ModelBuilder()
    model = builder.build(builder.op("READ_VARIABLE", handle(builder, "h"), dtype="float32"))
    with pytest.raises(OperatorError, match=r"'h'.*read before anything is assigned"):
        Case(model, []).run()


def test_a_value_of_another_size_is_refused():
    x = np.ones(3, np.float32)
    with pytest.raises(OperatorError, match=r"the variable is float32\[3\], not .*float32\[4\]"):
        Case(delay(x, [4]), [x]).run()
