import pytest

from tests.support.cases import (
    one_operator,
    random_shape,
)
from tests.support.moving import COMMON, alike, assert_refused, random_data


def diag_case(rng, dtype):
    return one_operator(
        "MATRIX_DIAG", random_data(rng, random_shape(rng, rng.integers(1, 4)), dtype)
    )


def set_diag_case(rng, dtype):
    shape = random_shape(rng, rng.integers(2, 5))
    x = random_data(rng, shape, dtype)
    return one_operator("MATRIX_SET_DIAG", x, alike(rng, x, (*shape[:-2], min(shape[-2:]))))


@pytest.mark.parametrize("make", [diag_case, set_diag_case])
@pytest.mark.parametrize("dtype", COMMON)
def test_matches_litert(rng, make, dtype):
    for _ in range(3):
        make(rng, dtype).check(tolerance=0)


def test_refusals():
    assert_refused("at least one axis", "MATRIX_DIAG", 1)
    assert_refused("at least two axes", "MATRIX_SET_DIAG", [1], [1])
    assert_refused(r"must have shape \[1\]", "MATRIX_SET_DIAG", [[1, 2]], [1, 2])
