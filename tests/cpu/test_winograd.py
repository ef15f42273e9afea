"""Winograd's method works in patches of 4x4 pixels, so sizes that do not fill them matter."""

from dataclasses import replace

import numpy as np
import pytest

from lucilite.interpreter.conformance.cases.layers import FLOAT, INT8, UINT8
from lucilite.kernels.cpu import backend
from lucilite.kernels.cpu.contraction import contraction_task
from lucilite.kernels.cpu.winograd import winograd_task
from lucilite.kernels.primitives import Contraction
from tests.cpu.networks import Network, routines_of
from tests.support.cases import Constant, Fed, Output, one_operator
from tests.support.matching import assert_matches


@pytest.fixture
def always_winograd(monkeypatch):
    """Small layers are quicker done directly, but they are where the edges are."""
    monkeypatch.setitem(backend._WAYS, Contraction, [winograd_task])


@pytest.mark.usefixtures("always_winograd")
@pytest.mark.parametrize(
    ("shape", "channels", "padding"),
    [
        ((1, 1, 4, 16), 16, "SAME"),
        ((1, 4, 5, 17), 1, "SAME"),
        ((3, 6, 7, 16), 19, "SAME"),
        ((1, 7, 54, 23), 40, "SAME"),
        ((2, 3, 6, 16), 8, "VALID"),
        ((2, 11, 13, 33), 70, "VALID"),
        ((1, 5, 9, 3), 9, "SAME"),
        ((1, 22, 21, 97), 83, "SAME"),  # So many weights that patches go in groups.
    ],
)
@pytest.mark.parametrize("numbers", [FLOAT, INT8, UINT8], ids=str)
def test_sizes(rng, numbers, shape, channels, padding):
    net = Network(rng, numbers)
    x = net.input(*shape)
    case = net.case(net.convolve(x, channels, padding=padding, fused_activation_function="RELU"))
    assert routines_of(case) == ["winograd"]
    case.check()


@pytest.mark.usefixtures("always_winograd")
def test_with_a_mirrored_border_and_a_residual(rng):
    net = Network(rng, FLOAT)
    x = net.input(1, 9, 10, 16)
    padded = net.op("MIRROR_PAD", x, [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT")
    case = net.case(net.op("ADD", net.convolve(padded, 16, padding="VALID"), x))
    assert routines_of(case) == ["winograd"]
    case.check()


def test_is_not_chosen_under_a_ceiling(rng):
    net = Network(rng, FLOAT)
    x = net.input(1, 32, 48, 32)
    case = net.case(net.convolve(x, 32, fused_activation_function="RELU_N1_TO_1"))
    assert routines_of(case) == ["contraction"]


def test_is_chosen_for_large_layers_and_keeps_an_infinity_nearby(rng):
    net = Network(rng, FLOAT)
    case = net.case(net.convolve(net.input(1, 32, 48, 32), 32))
    assert routines_of(case) == ["winograd"]
    (expected,) = case.run("reference")
    case.inputs[0][0, 13, 21, 5] = np.inf
    (actual,) = case.run("cpu")
    actual[0, 12:16, 20:24] = expected[0, 12:16, 20:24]
    assert_matches(actual, expected)


@pytest.mark.parametrize(("channels", "routine"), [(115, "winograd"), (116, "contraction")])
def test_integers_are_exact_up_to_the_largest_sums_that_it_takes(
    monkeypatch, rng, channels, routine
):
    def eagerly(primitive, target):
        return replace(winograd_task(primitive, target), cycles=0)

    monkeypatch.setitem(backend._WAYS, Contraction, [contraction_task, eagerly])
    weights = rng.choice(np.int8([-127, 127]), (18, 3, 3, 1)).repeat(channels, 3)
    weights[0], weights[1] = 127, -127
    x = rng.choice(np.int8([-128, 127]), (1, 16, 16, 1)).repeat(channels, 3)
    x[:, :6, :6] = 127
    case = one_operator(
        "CONV_2D",
        Fed(x, (1, -128)),
        Constant(weights, (1, 0)),
        Constant(np.zeros(18, np.int32), (1, 0)),
        outputs=Output(np.int8, (2**18 + 999, 0)),
        padding="SAME",
        stride_h=1,
        stride_w=1,
    )
    assert routines_of(case) == [routine]
    case.check()
