import numpy as np
import pytest

from lucilite import run_op
from tests.support.cases import (
    one_operator,
    random_values,
)
from tests.support.moving import (
    COMMON,
    assert_refused,
    random_data,
)


def _geometry(rng):
    """Blocks, how many of them each axis has, and margins that leave something."""
    blocks = rng.integers(1, 4, rng.integers(1, 3), np.int32)
    counts = rng.integers(3, 6, len(blocks))
    return blocks, counts, rng.integers(0, blocks[:, None] + 1, (len(blocks), 2), np.int32)


def space_to_batch_case(rng, dtype):
    blocks, counts, paddings = _geometry(rng)
    shape = (rng.integers(1, 3), *(blocks * counts - paddings.sum(1)), rng.integers(1, 9))
    return one_operator("SPACE_TO_BATCH_ND", random_data(rng, shape, dtype), blocks, paddings)


def batch_to_space_case(rng, dtype):
    blocks, counts, crops = _geometry(rng)
    shape = (rng.integers(1, 3) * blocks.prod(), *counts, rng.integers(1, 9))
    return one_operator("BATCH_TO_SPACE_ND", random_data(rng, shape, dtype), blocks, crops)


@pytest.mark.parametrize("make", [space_to_batch_case, batch_to_space_case])
@pytest.mark.parametrize("dtype", COMMON)
def test_matches_litert(rng, make, dtype):
    make(rng, dtype).check(tolerance=0)


@pytest.mark.parametrize("make", [space_to_batch_case, batch_to_space_case])
def test_micro_agrees(rng, make):
    make(rng, "int8").check_micro()


def test_three_spatial_axes_come_back(rng, backend):
    x, layout = random_values(rng, (2, 3, 4, 5), "int8"), ([2, 2, 3], [[1, 0], [0, 0], [0, 1]])
    batch = run_op("SPACE_TO_BATCH_ND", x, *layout, backend=backend)
    assert batch.shape == (24, 2, 2, 2)
    np.testing.assert_array_equal(run_op("BATCH_TO_SPACE_ND", batch, *layout, backend=backend), x)


def test_refusals():
    x = np.ones((2, 3, 1), np.float32)
    assert_refused("does not divide into blocks", "SPACE_TO_BATCH_ND", x, [2], [[0, 0]])
    assert_refused("must be positive", "SPACE_TO_BATCH_ND", x, [0], [[0, 0]])
    assert_refused("must not be negative", "BATCH_TO_SPACE_ND", x, [2], [[-1, 0]])
    assert_refused("does not fill blocks", "BATCH_TO_SPACE_ND", x, [3], [[0, 0]])
    assert_refused("crops take more", "BATCH_TO_SPACE_ND", x, [2], [[4, 3]])
