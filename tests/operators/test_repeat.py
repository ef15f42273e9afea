import numpy as np
import pytest

from tests.support.cases import (
    Constant,
    Fed,
    Output,
    one_operator,
    random_shape,
)
from tests.support.moving import (
    COMMON,
    assert_refused,
    random_data,
)


def tile_case(rng, dtype):
    rank = rng.integers(1, 5)
    multiples = rng.integers(1, 4, rank).astype(rng.choice(["int32", "int64"]))
    return one_operator("TILE", random_data(rng, random_shape(rng, rank, 4), dtype), multiples)


def broadcast_case(rng, dtype):
    shape = np.array(random_shape(rng, rng.integers(1, 6)), rng.choice(["int32", "int64"]))
    smaller = np.where(rng.random(len(shape)) < 0.5, 1, shape)[rng.integers(len(shape)) :]
    return one_operator("BROADCAST_TO", random_data(rng, smaller, dtype), shape)


def fill_case(rng, dtype, kind=Constant):
    value, shape = random_data(rng, (), dtype), np.int32(random_shape(rng, rng.integers(1, 4)))
    return one_operator("FILL", kind(shape), value, outputs=Output(dtype, value.quantization))


@pytest.mark.parametrize("make", [tile_case, fill_case])
@pytest.mark.parametrize("dtype", [*COMMON, "float16", "bool", "string"])
def test_tile_and_fill_match_litert(rng, make, dtype):
    make(rng, dtype).check(tolerance=0)


@pytest.mark.parametrize("dtype", [*COMMON, "float16", "bool", "uint32", "complex64"])
def test_broadcast_matches_litert(rng, dtype):
    broadcast_case(rng, dtype).check(tolerance=0)


def test_a_shape_given_at_run_time(rng):
    fill_case(rng, "float32", Fed).check(tolerance=0)


def test_no_repeats_leave_nothing(rng):
    one_operator("TILE", random_data(rng, (2, 3), "float32"), [0, 2]).check()


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
def test_zeros_like(rng, dtype):
    one_operator("ZEROS_LIKE", random_data(rng, (2, 3), dtype)).check(tolerance=0)


def test_refusals():
    assert_refused(r"multiples \[-1\] must not be negative", "TILE", [1], [-1])
    assert_refused(r"does not broadcast to \[3\]", "BROADCAST_TO", [1, 2], [3])
    assert_refused(r"does not broadcast to \[2\]", "BROADCAST_TO", [[1, 2]], [2])
    assert_refused("must have rank 0", "FILL", [2], [1.0])
