import pytest

from lucilite import ModelBuilder, OperatorError
from tests.support.cases import Case, Constant, one_operator, random_input, random_values

TYPES = ["float32", "float64", "int8", "uint8", "int16", "int32", "int64", "bool"]


def random_reduce_window(rng, function, dtype):
    rank = rng.integers(1, 4)
    x = random_input(rng, rng.integers(4, 9, rank), dtype)
    initial = Constant(random_values(rng, (), dtype), x.quantization)
    geometry = rng.integers(1, [[4], [3], [3]], (3, rank))
    return one_operator("REDUCE_WINDOW", x, initial, *geometry, reduce_function=function)


def random_stablehlo_window(rng, operator, dtype, rank, **options):
    body = ModelBuilder()
    result = body.tensor([1], dtype)
    body.add_operator(operator, [body.input([1], dtype), body.input([1], dtype)], [result])
    x = random_values(rng, rng.integers(5, 9, rank), dtype)
    builder = ModelBuilder()
    output = builder.tensor(None, dtype)
    names = ["window_dimensions", "window_strides", "base_dilations", "window_dilations"]
    chosen = {name: rng.integers(1, 4, rank) for name in names}
    chosen["padding"] = rng.integers(-2, 4, 2 * rank)
    builder.add_operator(
        "STABLEHLO_REDUCE_WINDOW",
        [builder.input(x.shape, dtype), random_values(rng, (1,), dtype)],
        [output],
        body_subgraph_index=builder.add_subgraph(body.build(result)),
        **chosen | options,
    )
    return Case(builder.build(output), [x])


@pytest.mark.parametrize("function", ["ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"])
@pytest.mark.parametrize("dtype", TYPES)
def test_reduce_window(rng, function, dtype):
    random_reduce_window(rng, function, dtype).check()


@pytest.mark.parametrize(
    ("operator", "dtype"),
    [
        *(("STABLEHLO_MAXIMUM", dtype) for dtype in TYPES),
        ("STABLEHLO_ADD", "float32"),
        ("STABLEHLO_MULTIPLY", "int32"),
        ("MINIMUM", "int8"),
        ("LOGICAL_AND", "bool"),
        ("LOGICAL_OR", "bool"),
    ],
)
def test_stablehlo_reduce_window(rng, operator, dtype):
    for rank in range(1, 4):
        random_stablehlo_window(rng, operator, dtype, rank).check()


def test_absent_options_mean_no_padding_and_steps_of_one(rng):
    absent = dict.fromkeys(["window_strides", "base_dilations", "window_dilations", "padding"])
    random_stablehlo_window(rng, "ADD", "float32", 2, **absent).check()


def test_refusals(rng):
    with pytest.raises(OperatorError, match=r"its body holds \['SUB'\]; it must be one operator"):
        random_stablehlo_window(rng, "SUB", "float32", 1).run()
    with pytest.raises(OperatorError, match=r"window strides are \[0, 1\]; it needs 2 positive"):
        random_stablehlo_window(rng, "ADD", "float32", 2, window_strides=[0, 1]).run()
