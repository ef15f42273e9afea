"""float16 operators give the float32 result, rounded. Each operator also has generated cases."""

from itertools import product

import numpy as np
import pytest

from lucilite import Interpreter, ModelBuilder
from lucilite.compiler.cpu.target import available_targets
from lucilite.tools.oracle.client import XNNPACK
from tests.support.cases import BACKENDS, Input, OutputSpec, one_operator
from tests.support.matching import assert_matches

needs_cpu = pytest.mark.skipif("cpu" not in BACKENDS, reason="llvmlite is not installed")

EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)


@needs_cpu
@pytest.mark.parametrize("with_instructions", [False, True])
def test_conversions_give_numpys_bits(monkeypatch, with_instructions):
    monkeypatch.setenv("LUCILITE_TARGET", available_targets()[-1 if with_instructions else 0])
    with np.errstate(all="ignore"):
        steps = np.append(EVERY_HALF[:0x7C00].astype(np.float32), np.float32([2**16, 3e38]))
        ties = (steps[:-1] + steps[1:]) / 2
        near = [ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), steps, [np.inf, np.nan]]
        floats = np.concatenate([*near, [1e-40]], dtype=np.float32)
        for x, dtype in (EVERY_HALF, "float32"), (np.append(floats, -floats), "float16"):
            case = one_operator("CAST", Input(x), outputs=OutputSpec(dtype))
            assert case.placements() == ["cpu"]
            ours, expected = case.run("cpu")[0], x.astype(dtype)
            np.testing.assert_array_equal(ours, expected, strict=True)  # Any NaN equals another.
            np.testing.assert_array_equal(np.signbit(ours), np.signbit(expected))


def test_sums_are_not_rounded_on_the_way():
    """In float16, 2048 + 1 is 2048, and 60000 + 60000 is infinite."""
    x = Input(np.float16([[2048, 1, 1, 1, 1], [60000, 60000, -60000, 0, 0], [60000] * 5]))
    totals = np.float16([2052, 60000, np.inf])
    one_operator("SUM", x, [1]).check([totals], 0)
    one_operator("FULLY_CONNECTED", x, np.ones((1, 5), np.float16)).check([totals[:, None]], 0)


def test_each_operator_rounds_even_when_fused(backend):
    builder = ModelBuilder()
    x = builder.input([1, 2], "float16")
    total = builder.op("FULLY_CONNECTED", x, np.ones((1, 2), np.float16))
    model = builder.build(builder.op("SUB", total, np.float16([2048])))
    assert Interpreter(model, backend=backend).run(np.float16([[2048, 1]]))[0].item() == 0


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
def test_a_float32_bias_beside_float16_matches_xnnpack(rng, name):
    x, weights = (rng.integers(-8, 9, shape) / 4 for shape in [(1, 4, 4, 3), (1, 2, 2, 3)])
    bias = np.full(1 if name == "CONV_2D" else 3, 0.25, np.float32)
    options = {} if name == "CONV_2D" else {"depth_multiplier": 1}
    case = one_operator(name, Input(np.float16(x)), np.float16(weights), bias, **options)
    case.check(case.with_output_shapes(case.run()).oracle(XNNPACK), 0)


def test_any_mix_of_float16_and_float32(rng):
    x, weights = (rng.integers(-64, 65, shape) / 8 for shape in [(3, 40), (5, 40)])
    for types in product(["float16", "float32"], repeat=3):
        operands = Input(x.astype(types[0])), weights.astype(types[1])
        case = one_operator("FULLY_CONNECTED", *operands, outputs=OutputSpec(types[2]))
        assert_matches(case.run("reference")[0], (x @ weights.T).astype(types[2]), 0)
