"""`validate` on float16 models, most of whose operators LiteRT's reference does not have."""

import numpy as np
import pytest

from lucilite import ModelBuilder, validate
from lucilite.kernels.registry import builtin_kernels
from lucilite.tools.oracle.float16 import without_ties
from tests.support.cases import Input, one_operator
from tests.support.oracle import litert


def network(rng):
    """Large enough that some results round to other neighbours than LiteRT's do."""
    builder = ModelBuilder()
    x = builder.input([1, 24, 24, 16], "float16")
    for _ in range(2):
        weights, bias = rng.normal(0, 0.1, (16, 3, 3, 16)), rng.normal(size=16)
        x = builder.op("ELU", builder.op("CONV_2D", x, np.float16(weights), np.float16(bias)))
    return builder.build(builder.op("SOFTMAX", x, beta=1.0))


def test_a_network_agrees(rng, backend):
    report = validate(network(rng), backend=backend, oracle=litert)
    assert report.agrees, report
    assert {each.status for each in (*report.operators, *report.outputs)} == {"agrees"}
    assert any("in float32" in note for note in report.notes)


def test_a_kernel_that_rounds_toward_zero_differs(rng):
    class Truncating(builtin_kernels()["CONV_2D"]):
        def execute(self, *inputs):
            return (super().execute(*inputs).view(np.int32) & -(2**13)).view(np.float32)

    report = validate(
        network(rng), backend="reference", kernels={"CONV_2D": Truncating}, oracle=litert
    )
    assert [each.name for each in report.operators if each.status == "differs"] == ["CONV_2D"] * 2


def test_weights_that_the_reference_would_misread(rng):
    x = Input(rng.normal(size=(1, 5, 5, 4)).astype(np.float32))
    weights = np.float16(rng.normal(size=(3, 2, 2, 4)))
    assert validate(
        one_operator("CONV_2D", x, weights, np.float32([1, 2, 3])).model, oracle=litert
    ).agrees


@pytest.mark.parametrize(("term", "is_tie"), [(1, True), (0.875, False)])
def test_a_neighbour_passes_only_at_a_tie(term, is_tie):
    case = one_operator("SUM", Input(np.float16([[2048, term]])), [1])
    ours, theirs = np.float16([2048]), np.float16([2050])
    assert (without_ties(case.model, case.inputs, ours, theirs) == theirs).item() == is_tie
