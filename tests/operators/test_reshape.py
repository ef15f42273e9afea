import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Fed, one_operator, random_input


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("shape", [[24], [4, -1], [-1, 1, 2, 3]], ids=str)
def test_the_shape_comes_from_a_constant_an_input_or_the_options(rng, dtype, shape):
    x = random_input(rng, (2, 3, 4), dtype)
    one_operator("RESHAPE", x, shape).check(tolerance=0)
    one_operator("RESHAPE", x, Fed(np.int32(shape))).check(tolerance=0)
    one_operator("RESHAPE", x, new_shape=shape).check(tolerance=0)


def test_to_a_scalar():
    one_operator("RESHAPE", Fed(np.float32([[3]])), np.int32([])).check()
    one_operator("RESHAPE", Fed(np.float32([[3]])), new_shape=[0]).check()


@pytest.mark.parametrize("shape", [[-1, 2], [0, -1], [3, 0]], ids=str)
def test_empty(shape):
    one_operator("RESHAPE", Fed(np.zeros((0, 4), np.float32)), shape).check()


@pytest.mark.parametrize("shape", [[1, 4], [-1, 3], [-1, -1], [-2, -4]], ids=str)
def test_a_shape_that_does_not_fit_is_named(shape):
    with pytest.raises(OperatorError, match="RESHAPE: the 8 elements") as refusal:
        run_op("RESHAPE", np.ones((2, 4), np.float32), shape)
    assert str(shape) in str(refusal.value)


@pytest.mark.parametrize("axis", [0, 2, -1, -3])
def test_expand_dims(rng, axis):
    one_operator("EXPAND_DIMS", random_input(rng, (2, 3), "float32"), np.int32(axis)).check()
