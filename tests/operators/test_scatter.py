import numpy as np
import pytest

from lucilite import run_op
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


def scatter_case(rng, dtype):
    shape = random_shape(rng, rng.integers(1, 5), 3)
    depth, slices = rng.integers(len(shape)) + 1, random_shape(rng, rng.integers(1, 3))
    indices = rng.integers(0, shape[:depth], (*slices, depth), np.int32)
    updates = Fed(random_values(rng, slices + shape[depth:], dtype))
    return one_operator("SCATTER_ND", Fed(indices), updates, np.int32(shape), outputs=Output(dtype))


def sparse_to_dense_case(rng, dtype, index_rank):
    shape = random_shape(rng, rng.integers(1, 5) if index_rank == 2 else 1, 3)
    index_type = rng.choice(["int32", "int64"])
    indices = rng.integers(0, shape, (7, len(shape)), index_type)
    indices = np.asarray([indices[0, 0], indices[:, 0], indices][index_rank])
    values = Fed(random_values(rng, indices.shape[: rng.integers(2)], dtype))
    inputs = Fed(indices), np.array(shape, index_type), values, random_values(rng, (), dtype)
    return one_operator("SPARSE_TO_DENSE", *inputs, outputs=Output(dtype))


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int32", "int64", "bool"])
def test_scatter_matches_litert(rng, dtype):
    for _ in range(4):
        scatter_case(rng, dtype).check(tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int32", "int64"])
@pytest.mark.parametrize("index_rank", [0, 1, 2])
def test_sparse_to_dense_matches_litert(rng, dtype, index_rank):
    sparse_to_dense_case(rng, dtype, index_rank).check(tolerance=0)


def test_no_indices_leave_the_background():
    none = np.zeros((0, 1), np.int32)
    assert run_op("SCATTER_ND", none, np.int32([]), [2]).tolist() == [0, 0]
    assert run_op("SPARSE_TO_DENSE", none, [2], np.int32([]), 7).tolist() == [7, 7]


def test_refusals():
    assert_refused("index 2 is out of range", "SCATTER_ND", [[2]], [1.0], [2])
    assert_refused(r"updates .* must have shape \[1, 3\]", "SCATTER_ND", [[0]], [1.0], [2, 3])
    assert_refused("index -1 is out of range", "SPARSE_TO_DENSE", [-1], [2], 1, 0)
