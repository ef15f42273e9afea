import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import (
    Constant,
    Fed,
    one_operator,
    random_shape,
)
from tests.support.moving import (
    COMMON,
    HALVES,
    alike,
    allocated_shape,
    assert_refused,
    random_data,
)


def slice_case(rng, dtype, kind=Constant):
    shape = np.array(random_shape(rng, rng.integers(1, 6)))
    begin = rng.integers(shape)
    size = np.where(rng.random(len(shape)) < 0.3, -1, rng.integers(shape - begin) + 1)
    begin, size = np.array([begin, size], rng.choice(["int32", "int64"]))
    return one_operator("SLICE", random_data(rng, shape, dtype), kind(begin), size)


def update_case(rng, dtype):
    x = random_data(rng, random_shape(rng, rng.integers(1, 5)), dtype)
    update = alike(rng, x, rng.integers(x.values.shape) + 1)
    start = rng.integers(-2, 7, x.values.ndim).astype(rng.choice(["int32", "int64"]))
    return one_operator("DYNAMIC_UPDATE_SLICE", x, update, Fed(start))


@pytest.mark.parametrize("dtype", [*COMMON, *HALVES, "uint32", "bool", "string"])
@pytest.mark.parametrize("kind", [Constant, Fed])
def test_slice_matches_litert(rng, dtype, kind):
    slice_case(rng, dtype, kind).check(tolerance=0)


def test_a_begin_given_at_run_time_leaves_the_shape_static(rng):
    case = one_operator("SLICE", random_data(rng, (5, 3), "int8"), Fed(np.int32([3, 1])), [2, 1])
    case.check()
    assert allocated_shape(case) == [2, 1]


def test_an_empty_slice_at_the_end(rng):
    one_operator("SLICE", random_data(rng, (5, 3), "int8"), [5, 0], [-1, 2]).check()


@pytest.mark.parametrize(("begin", "size"), [(2, 2), (-1, 1), (0, -2), (4, -1)])
@pytest.mark.parametrize("kind", [Constant, Fed])
def test_a_block_outside_the_input_is_refused(backend, begin, size, kind):
    case = one_operator("SLICE", Fed(np.float32([1, 2, 3])), kind(np.int32([begin])), [size])
    with pytest.raises(OperatorError, match=r"does not fit in \[3\]"):
        case.run(backend)


@pytest.mark.parametrize("dtype", [*COMMON, *HALVES, "bool"])
def test_update_matches_litert(rng, dtype):
    for _ in range(3):
        update_case(rng, dtype).check(tolerance=0)


def test_an_update_larger_than_the_input_is_refused():
    assert_refused("update .* does not fit", "DYNAMIC_UPDATE_SLICE", [1], [1, 2], [0])
