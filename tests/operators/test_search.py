import numpy as np
import pytest

from tests.support.cases import (
    Fed,
    Output,
    one_operator,
    random_shape,
    random_values,
)
from tests.support.moving import (
    COMMON,
    assert_refused,
)


def where_case(rng, dtype):
    shape = random_shape(rng, rng.integers(1, 5))
    condition = random_values(rng, shape, dtype) * (rng.random(shape) < 0.5)
    return one_operator("WHERE", Fed(condition), outputs=Output("int64"))


def unique_case(rng, dtype, index_type="int32"):
    x = Fed(rng.choice(random_values(rng, 9, dtype), 30))
    outputs = [Output(), Output(index_type)]
    return one_operator("UNIQUE", x, outputs=outputs, idx_out_type=index_type)


@pytest.mark.parametrize("dtype", ["bool", "float32", "int8", "uint8", "int32", "uint32", "int64"])
def test_where_matches_litert(rng, dtype):
    where_case(rng, dtype).check()


@pytest.mark.parametrize("values", [[[0, -0.0]], [[0, np.nan]], [[]]], ids=str)
def test_where_at_the_edges(values):
    one_operator("WHERE", Fed(np.float32(values)), outputs=Output("int64")).check()


@pytest.mark.parametrize("dtype", COMMON)
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_unique_matches_litert(rng, dtype, index_type):
    unique_case(rng, dtype, index_type).check(tolerance=0)


@pytest.mark.parametrize("values", [[], [1, -0.0, 0]], ids=str)
def test_unique_at_the_edges(values):
    outputs = [Output(), Output("int32")]
    one_operator("UNIQUE", Fed(np.float32(values)), outputs=outputs).check(tolerance=0)


def test_unique_takes_only_a_vector():
    assert_refused("must have rank 1", "UNIQUE", [[1]])
