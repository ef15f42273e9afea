import numpy as np
import pytest

from lucilite import Interpreter, ModelBuilder, OperatorError
from tests.support.cases import Case, random_values


def graph(function, *inputs):
    """A subgraph. Each input is (shape, dtype); `function(builder, *handles)` gives outputs."""
    builder = ModelBuilder()
    outputs = function(builder, *(builder.input(*each) for each in inputs))
    return builder.build(*(outputs if isinstance(outputs, tuple) else (outputs,)))


def branching(name, branches, selector, x):
    builder = ModelBuilder()
    indices = [builder.add_subgraph(graph(each, (x.shape, x.dtype))) for each in branches]
    options = {"branch_subgraph_indices": indices}
    if name == "IF":
        options = {"then_subgraph_index": indices[0], "else_subgraph_index": indices[1]}
    handles = [builder.input(each.shape, each.dtype) for each in (selector, x)]
    result = builder.op(name, *handles, dtype=x.dtype, **options)
    return Case(builder.build(builder.op("ADD", result, result)), [selector, x])


def loop(step, x, passes):
    """Carries a flag for each pass to come, and drops one in each pass."""

    def condition(builder, flags, x):
        return builder.op("STRIDED_SLICE", flags, [0], [1], [1])

    def body(builder, flags, x):
        rest = builder.op("STRIDED_SLICE", flags, [1], [8], [1])
        return builder.op("CONCATENATION", rest, [False]), step(builder, x)

    builder, carried = ModelBuilder(), [([8], "bool"), (x.shape, x.dtype)]
    cond, body = (builder.add_subgraph(graph(each, *carried)) for each in (condition, body))
    inputs = [builder.input(*each) for each in carried]
    outputs = [builder.tensor(*each) for each in carried]
    builder.add_operator(
        "WHILE", inputs, outputs, cond_subgraph_index=cond, body_subgraph_index=body
    )
    return Case(builder.build(*outputs), [np.arange(8) < passes, x])


def double(builder, x):
    return builder.op("ADD", x, x)


def square(builder, x):
    return builder.op("MUL", x, x)


def grow(builder, x):
    return builder.op("CONCATENATION", x, x)


def unchanged(builder, x):
    return x


@pytest.mark.parametrize("other", [square, grow, unchanged])
@pytest.mark.parametrize("condition", [True, False])
def test_if_matches_litert(rng, other, condition):
    x = random_values(rng, (2, 3), "float32")
    branching("IF", [double, other], np.array([condition]), x).check()


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 3])
def test_case_takes_the_last_branch_for_an_index_out_of_range(rng, index):
    x = random_values(rng, (2, 3), "float32")
    case = branching("STABLEHLO_CASE", [double, square, grow], np.array(index, np.int32), x)
    case.check([2 * {0: x + x, 1: x * x}.get(index, np.concatenate([x, x]))])


@pytest.mark.parametrize("index", [0, 1, 5])
def test_case_matches_litert(rng, index):
    x = random_values(rng, (2, 3), "float32")
    branching("STABLEHLO_CASE", [double, square], np.array(index, np.int32), x).check()


@pytest.mark.parametrize("step", [double, grow, unchanged])
@pytest.mark.parametrize("passes", [0, 1, 3])
def test_while_matches_litert(rng, step, passes):
    loop(step, random_values(rng, (2, 3), "float32"), passes).check()


@pytest.mark.parametrize("dtype", ["int8", "int16", "int64", "bool"])
def test_while_carries_any_type(rng, dtype):
    loop(lambda b, x: b.op("TRANSPOSE", x, [1, 0]), random_values(rng, (3, 3), dtype), 3).check()


def composite(definition, shape):
    builder = ModelBuilder()
    index = builder.add_subgraph(graph(definition, (shape, "float32")))
    x = builder.input(shape)
    return builder.build(
        builder.op("STABLEHLO_COMPOSITE", x, name="test.op", decomposition_subgraph_index=index)
    )


@pytest.mark.parametrize("definition", [square, grow])
def test_a_composite_runs_its_definition(rng, definition):
    Case(composite(definition, [2, 3]), [random_values(rng, (2, 3), "float32")]).check()


def test_shapes_that_do_not_depend_on_data_are_known_after_allocation():
    interpreter = Interpreter(model_content=composite(grow, [2, 3]))
    interpreter.resize_tensor_input(0, [5, 4])
    interpreter.allocate_tensors()
    assert interpreter.get_output_details()[0]["shape"].tolist() == [10, 4]


def test_a_branch_that_cannot_take_the_shapes_fails_only_when_chosen():
    x, branches = np.ones(3, np.float32), [double, lambda b, x: b.op("RESHAPE", x, [2, 2])]
    branching("IF", branches, np.array(True), x).check([4 * x])
    with pytest.raises(OperatorError, match="subgraph 2, operator 0 RESHAPE"):
        branching("IF", branches, np.array(False), x).run()


def test_a_selector_of_several_elements_is_refused():
    case = branching("IF", [double, square], np.array([True, True]), np.ones(3, np.float32))
    with pytest.raises(OperatorError, match=r"bool\[2\] must have one element"):
        case.run()


def test_a_subgraph_of_other_types_is_refused():
    case = loop(lambda b, x: b.constant([1]), np.ones(1, np.float32), 1)
    with pytest.raises(OperatorError, match=r"gives \(bool, int32\).*gives \(bool, float32\)"):
        case.run()


@pytest.mark.parametrize(
    ("index", "message"), [(0, "from within that subgraph"), (7, "subgraph 7, but there are 1")]
)
def test_recursion_and_a_missing_subgraph_are_refused(index, message):
    builder = ModelBuilder()
    x = builder.op("STABLEHLO_COMPOSITE", builder.input([1]), decomposition_subgraph_index=index)
    with pytest.raises(OperatorError, match=message):
        Interpreter(model_content=builder.build(x)).allocate_tensors()
