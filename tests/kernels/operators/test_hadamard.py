import numpy as np
import pytest

from tests.support.cases import Input, assert_refused, one_operator

ROTATION = "aeq.hadamard_rotation"


def test_a_run_of_four_ignores_the_random_vector():
    x = Input(np.float32([[1, 2, 3, 4]]))
    case = one_operator(ROTATION, x, hadamard_size=4, random_binary_vector=[1, -1, 1, -1])
    case.check([np.float32([[5, -1, -2, 0]])])


@pytest.mark.parametrize(
    ("message", "shape", "size"),
    [
        ("power of two", (1, 6), 3),
        ("power of two", (1, 4), -4),
        ("does not divide", (1, 6), 4),
        ("does not divide", (1, 4), 2**40),
        ("rank 2 or 3", (4,), 4),
    ],
)
def test_what_litert_leaves_unrotated_is_refused(message, shape, size):
    assert_refused(message, ROTATION, np.ones(shape, np.float32), hadamard_size=size)
