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


def reverse_case(rng, dtype):
    rank = rng.integers(1, 5)
    first = rng.integers(rank)
    axes = np.arange(first, rng.integers(first, rank) + 1) - rank * rng.integers(2)
    x = random_data(rng, random_shape(rng, rank, 9), dtype)
    return one_operator("REVERSE_V2", x, axes.astype(np.int32))


def reverse_sequence_case(rng, dtype):
    shape = random_shape(rng, rng.integers(2, 5))
    batch, sequence = rng.permutation(len(shape))[:2]
    lengths = rng.integers(0, shape[sequence] + 1, shape[batch], rng.choice(["int32", "int64"]))
    x = random_data(rng, shape, dtype)
    return one_operator("REVERSE_SEQUENCE", x, Fed(lengths), batch_dim=batch, seq_dim=sequence)


@pytest.mark.parametrize("dtype", [*COMMON, *HALVES, "bool"])
def test_reverse_matches_litert(rng, dtype):
    reverse_case(rng, dtype).check(tolerance=0)


def test_axes_that_are_not_neighbours(rng):
    x = random_data(rng, (2, 3, 40), "int8")
    one_operator("REVERSE_V2", x, [2, 0]).check([x.values[::-1, :, ::-1]])


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int16", "int32", "int64"])
def test_reverse_sequence_matches_litert(rng, dtype):
    for _ in range(3):
        reverse_sequence_case(rng, dtype).check(tolerance=0)


def test_refusals():
    assert_refused("name an axis twice", "REVERSE_V2", [[1, 2]], [1, -1])
    assert_refused("both name axis 0", "REVERSE_SEQUENCE", [[1, 2]], [1])
    assert_refused("must be from 0 to 2", "REVERSE_SEQUENCE", [[1, 2]], [3], seq_dim=1)
