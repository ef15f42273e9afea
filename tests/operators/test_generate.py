import numpy as np
import pytest

from tests.support.cases import (
    Fed,
    Output,
    one_operator,
    random_shape,
    random_values,
)
from tests.support.moving import (
    assert_refused,
)


def range_case(rng, dtype):
    start, delta = rng.uniform(-50, 50), rng.uniform(1, 7) * rng.choice([-1, 1])
    numbers = (start, start + delta * rng.uniform(1, 300), delta)
    return one_operator("RANGE", *(Fed(np.array(number).astype(dtype)) for number in numbers))


def one_hot_case(rng, dtype):
    shape = random_shape(rng, rng.integers(4))
    indices = np.asarray(rng.integers(-1, 6, shape, rng.choice(["int32", "int64"])))
    on, off = (Fed(random_values(rng, (), dtype)) for _ in range(2))
    axis = rng.integers(-1, len(shape) + 1)
    return one_operator("ONE_HOT", Fed(indices), 5, on, off, outputs=Output(dtype), axis=axis)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
def test_range_matches_litert(rng, dtype):
    for _ in range(5):
        range_case(rng, dtype).check(tolerance=0)


@pytest.mark.parametrize("numbers", [(0, 1, 0.1), (0, 0.3, 0.1), (2, 2, -1)], ids=str)
def test_the_length_of_a_float_range_is_found_in_float32(numbers):
    one_operator("RANGE", *np.float32(numbers)).check(tolerance=0)


@pytest.mark.parametrize(
    "numbers", [(0, 1, 0), (0, 1, -1), (0, np.inf, 1), (0, 1, np.nan)], ids=str
)
def test_a_range_that_never_arrives_is_refused(numbers):
    assert_refused("do not lead from", "RANGE", *np.float32(numbers))


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int32", "int64", "bool"])
def test_one_hot_matches_litert(rng, dtype):
    for _ in range(4):
        one_hot_case(rng, dtype).check(tolerance=0)


def test_a_negative_depth_is_refused():
    assert_refused("depth -1 must not be negative", "ONE_HOT", [0], -1, 1, 0)
