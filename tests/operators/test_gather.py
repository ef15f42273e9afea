import numpy as np
import pytest

from tests.support.cases import (
    Fed,
    one_operator,
    random_shape,
)
from tests.support.moving import (
    COMMON,
    HALVES,
    assert_refused,
    random_data,
)

INDEX_TYPES = ["int16", "int32", "int64"]


def gather_case(rng, dtype):
    shape = random_shape(rng, 1 if dtype == "string" else rng.integers(1, 5))
    axis = rng.integers(len(shape))
    shared = rng.integers(axis + 1)
    own = random_shape(rng, rng.integers(3))
    indices = rng.integers(0, shape[axis], shape[:shared] + own, rng.choice(INDEX_TYPES))
    if rng.random() < 0.5:
        axis, shared = axis - len(shape), -len(own) or shared
    x = random_data(rng, shape, dtype)
    return one_operator("GATHER", x, Fed(np.asarray(indices)), axis=axis, batch_dims=shared)


def gather_nd_case(rng, dtype):
    shape = random_shape(rng, rng.integers(1, 5))
    leading = shape[: rng.integers(len(shape)) + 1]
    slices = random_shape(rng, rng.integers(3))
    indices = rng.integers(0, leading, (*slices, len(leading)), rng.choice(INDEX_TYPES))
    return one_operator("GATHER_ND", random_data(rng, shape, dtype), Fed(indices))


@pytest.mark.parametrize("make", [gather_case, gather_nd_case])
@pytest.mark.parametrize("dtype", [*COMMON, *HALVES, "bool", "string"])
def test_matches_litert(rng, make, dtype):
    for _ in range(5):
        make(rng, dtype).check(tolerance=0)


@pytest.mark.parametrize("indices", [2, [[1, 3], [5, 7]], [3, 1], [0, 0], [0, 1, 3], []], ids=str)
def test_constant_indices(rng, indices):
    one_operator("GATHER", random_data(rng, (2, 8, 3), "float32"), indices, axis=1).check(
        tolerance=0
    )


@pytest.mark.parametrize("index", [-1, 3])
@pytest.mark.parametrize("name", ["GATHER", "GATHER_ND"])
def test_an_index_out_of_range_is_named(backend, name, index):
    message = f"index {index} is out of range for an axis of size 3"
    assert_refused(message, name, [5, 6, 7], [index], backend=backend)


def test_other_refusals():
    assert_refused("batch_dims is 1", "GATHER", [[1, 2]], [[0], [0]], axis=1, batch_dims=1)
    assert_refused("must count axes of", "GATHER_ND", [1, 2], [0, 0])
