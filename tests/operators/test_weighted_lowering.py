"""Operators that sum inputs times constant weights become generated code."""

from functools import partial

import pytest

from tests.operators.test_batch_matmul import random_batch_matmul
from tests.operators.test_convolution import random_convolution
from tests.operators.test_fully_connected import random_fully_connected
from tests.operators.test_transposed_convolution import random_transposed
from tests.support.layers import FLOAT, INT8, INT16

pytest.importorskip("llvmlite")

GENERATORS = {
    "convolution": partial(random_convolution, name="CONV_2D"),
    "groups": partial(random_convolution, name="CONV_2D", groups=2),
    "depthwise": partial(random_convolution, name="DEPTHWISE_CONV_2D"),
    "fully connected": random_fully_connected,
    "matrix product": partial(random_batch_matmul, batches=((2, 3), (1,))),
    "transposed": random_transposed,
}


@pytest.mark.parametrize("kind", GENERATORS)
@pytest.mark.parametrize("numbers", [FLOAT, INT8, INT16], ids=str)
def test_runs_as_generated_code(rng, kind, numbers):
    assert GENERATORS[kind](rng, numbers=numbers).placements() == ["cpu"]
