import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import (
    Fed,
    one_operator,
    random_input,
    random_shape,
)
from tests.support.moving import HALVES, random_data


@pytest.mark.parametrize("dtype", ["float32", "int8", "int16", "int64"])
@pytest.mark.parametrize(("rank", "largest"), [(1, 9), (2, 150), (3, 40), (4, 12), (6, 4)])
def test_matches_litert(rng, dtype, rank, largest):
    x = random_input(rng, random_shape(rng, rank, largest), dtype)
    one_operator("TRANSPOSE", x, rng.permutation(rank).astype(np.int32)).check(tolerance=0)


def test_a_repeated_axis_is_refused():
    with pytest.raises(OperatorError, match="names an axis twice"):
        run_op("TRANSPOSE", np.ones((2, 2)), [0, 0])


def transpose_case(rng, dtype):
    order = rng.permutation(3) - 3 * rng.integers(2, size=3)
    return one_operator("TRANSPOSE", random_data(rng, (2, 3, 4), dtype), order.astype(np.int32))


@pytest.mark.parametrize("dtype", ["uint8", "int32", "bool", *HALVES])
def test_other_types_and_negative_axes(rng, dtype):
    transpose_case(rng, dtype).check(tolerance=0)


def test_a_permutation_given_at_run_time(rng):
    one_operator("TRANSPOSE", random_data(rng, (2, 3), "int8"), Fed(np.int32([1, 0]))).check()
