import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Constant, Fed, Output, one_operator, random_input, random_output

TYPES = ["float32", "int8", "uint8"]
SHAPES = [
    ((2, 5, 7, 19), (2, 5, 7, 19)),
    ((3, 4, 33), (33,)),
    ((1, 9, 5, 3), (3,)),
    ((4, 1, 11), (1, 6, 1)),
    ((), (5,)),
    ((2, 3), ()),
    ((2, 1, 3, 1, 9), (4, 1, 2, 9)),
]


@pytest.mark.parametrize("name", ["ADD", "MUL"])
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_matches_litert(rng, name, dtype, shapes):
    a = random_input(rng, shapes[0], dtype)
    b = random_input(rng, shapes[1], dtype, kind=rng.choice([Fed, Constant]))
    activation = rng.choice(["NONE", "RELU", "RELU6", "RELU_N1_TO_1"])
    output = random_output(rng, dtype, 0.1)
    one_operator(name, a, b, outputs=output, fused_activation_function=activation).check()


@pytest.mark.parametrize("name", ["ADD", "MUL"])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("scales", [(1, 1, 2), (0.5, 0.25, 4), (0.125, 1, 16), (0.3, 0.7, 1.9)])
def test_every_pair_of_bytes_rounds_alike(name, dtype, scales):
    every = np.arange(256).astype(dtype)
    a, b = Fed(every[:, None], (scales[0], 100)), Fed(every, (scales[1], 3))
    one_operator(name, a, b, outputs=Output(dtype, (scales[2], 50))).check()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_minimum(rng, dtype, shapes):
    a, b = (random_input(rng, shape, dtype) for shape in shapes)
    one_operator("MINIMUM", a, Fed(b.values, a.quantization)).check()


@pytest.mark.parametrize("name", ["ADD", "MUL", "MINIMUM"])
def test_infinities_and_nan(name):
    special = np.float32([np.inf, -np.inf, np.nan, 0, 1, -2])
    one_operator(name, Fed(special.repeat(6)), Fed(np.tile(special, 6))).check()


def test_shapes_that_do_not_broadcast_are_refused():
    with pytest.raises(OperatorError, match=r"float32\[2\] and .*float32\[3\] do not broadcast"):
        run_op("ADD", np.ones(2, np.float32), np.ones(3, np.float32))


def test_inputs_of_two_types_are_refused():
    with pytest.raises(OperatorError, match="is int32; accepted: float32"):
        run_op("MUL", np.ones(2, np.float32), np.ones(2, np.int32))
