import numpy as np
import pytest

from tests.support.cases import (
    Constant,
    Fed,
    Output,
    one_operator,
    random_shape,
)
from tests.support.moving import (
    COMMON,
    HALVES,
    assert_refused,
    random_data,
)


def _cut_input(rng, dtype, length):
    shape = list(random_shape(rng, rng.integers(1, 5)))
    axis = rng.integers(-len(shape), len(shape))
    shape[axis] = length
    return random_data(rng, shape, dtype), np.int32(axis)


def split_case(rng, dtype):
    count = rng.integers(1, 4)
    x, axis = _cut_input(rng, dtype, count * rng.integers(1, 9))
    outputs = [Output(dtype, x.quantization)] * count
    return one_operator("SPLIT", axis, x, outputs=outputs, num_splits=count)


def split_v_case(rng, dtype):
    sizes = rng.integers(1, 6, 3).astype(np.int32)
    x, axis = _cut_input(rng, dtype, sizes.sum())
    sizes[np.arange(3) == rng.integers(5)] = -1
    return one_operator("SPLIT_V", x, sizes, axis, outputs=[Output()] * 3, num_splits=3)


def unpack_case(rng, dtype):
    count = rng.integers(1, 4)
    x, axis = _cut_input(rng, dtype, count)
    return one_operator("UNPACK", x, outputs=[Output()] * count, num=count, axis=axis)


@pytest.mark.parametrize("make", [split_case, split_v_case])
@pytest.mark.parametrize("dtype", COMMON)
def test_split_matches_litert(rng, make, dtype):
    make(rng, dtype).check(tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16", "int32", "bool", *HALVES])
def test_unpack_matches_litert(rng, dtype):
    unpack_case(rng, dtype).check(tolerance=0)


@pytest.mark.parametrize("kind", [Constant, Fed])
def test_an_empty_part(rng, kind):
    x, sizes = random_data(rng, (2, 5), "float32"), kind(np.int64([2, 0, -1]))
    one_operator("SPLIT_V", x, sizes, 1, outputs=[Output()] * 3, num_splits=3).check(tolerance=0)


def test_refusals():
    x = np.ones(5, np.float32)
    assert_refused(r"into parts of \[2, 2\]", "SPLIT", 0, x, num_splits=2)
    assert_refused("asks for 0 parts", "SPLIT", 0, x, num_splits=0)
    assert_refused(r"into parts of \[-1, -1\]", "SPLIT_V", x, [-1, -1], [0], num_splits=2)
    assert_refused(r"into parts of \[6, -1\]", "SPLIT_V", x, [6, -1], [0], num_splits=2)
    assert_refused(r"into parts of \[1, 1\]", "UNPACK", x, num=2)
