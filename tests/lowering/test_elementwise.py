import pytest

from lucilite import ModelBuilder
from tests.lowering.checks import check, check_calls, compiled, floats, graph, integers

pytestmark = pytest.mark.usefixtures("each_target")


def routines_of(model):
    (plan,) = compiled(model)._main.plans
    return [task.routine for step in plan.steps if step.program for task in step.program.tasks]


@pytest.mark.parametrize(
    ("left", "right"), [((37, 3), (3,)), ((2, 19, 1), (2, 1, 17)), ((3, 16, 2), (16, 1))]
)
def test_broadcasts_over_short_rows(rng, left, right):
    def combine(builder, a, b, whole_a, whole_b):
        return builder.op("SUB", a, b), builder.op("MAXIMUM", whole_a, whole_b)

    inputs = [floats(rng, *x) for x in (left, right)] + [
        integers(rng, "int8", *x) for x in (left, right)
    ]
    check(combine, *inputs, tolerance=0)
    assert {type(x).__name__ for x in routines_of(graph(combine, *inputs))} == {"ShortRowsRoutine"}


def test_layers_that_differ_only_in_their_scales_share_code(rng):
    builder, outputs = ModelBuilder(), []
    x, y = (builder.input([1, 21], "int8", (scale, 3)) for scale in (0.05, 0.07))
    for step in range(5):
        outputs.append(builder.op("MUL", x, y, quantization=(0.3 + step / 100, step + 1)))
    model = builder.build(*outputs)
    results = check_calls(model, integers(rng, "int8", 2, 1, 21))
    assert len({each.tobytes() for each in results}) == 5
    assert len(set(routines_of(model))) == 1
