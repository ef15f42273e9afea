import numpy as np
import pytest

from lucilite import ModelBuilder, OperatorError, run_op
from lucilite.models.element_type import ElementType
from lucilite.models.graph import SparseLevel, Sparsity, Tensor
from tests.support.cases import (
    Case,
    Fed,
    one_operator,
    random_input,
)
from tests.support.moving import COMMON, assert_refused, random_data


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


def squeeze_case(rng, dtype):
    shape = rng.permutation([1, 1, 1, 2, 3])
    named = rng.permutation(np.flatnonzero(shape == 1))[: rng.integers(4)] - 5 * rng.integers(2)
    return one_operator("SQUEEZE", random_data(rng, shape, dtype), squeeze_dims=named)


def reshape_case(rng, dtype):
    return one_operator("RESHAPE", random_data(rng, (2, 3, 4), dtype), [-1, 6])


def expand_dims_case(rng, dtype):
    return one_operator("EXPAND_DIMS", random_data(rng, (2, 3), dtype), rng.integers(-3, 3, 1))


@pytest.mark.parametrize("make", [squeeze_case, reshape_case, expand_dims_case])
@pytest.mark.parametrize("dtype", [*COMMON, "float16", "bool", "complex64", "string"])
def test_each_type_matches_litert(rng, make, dtype):
    make(rng, dtype).check(tolerance=0)


def test_only_an_axis_of_size_one_is_squeezed():
    assert_refused("axis 1 of .* must have size 1", "SQUEEZE", np.ones((1, 2)), squeeze_dims=[-1])


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_densify(dtype):
    rows = SparseLevel(segments=np.int32([0, 2, 2, 3]), indices=np.int32([0, 3, 1]))
    sparsity = Sparsity((0, 1), (), (SparseLevel(3), rows))
    builder = ModelBuilder()
    stored = np.array([5, 6, 7], dtype)
    sparse = builder.add_tensor(
        Tensor("w", ElementType.of(dtype), (3, 4), stored, sparsity=sparsity)
    )
    Case(builder.build(builder.op("DENSIFY", sparse)), []).check(tolerance=0)
