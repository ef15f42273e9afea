import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import (
    Constant,
    Fed,
    one_operator,
    random_input,
    random_shape,
)
from tests.support.moving import COMMON, HALVES, alike, assert_refused, random_data


def random_parts(rng, dtype, rank, axis):
    shape = list(random_shape(rng, rank, 9))
    for length in rng.permutation([0, 1, 3, 40]):
        shape[axis] = length
        yield random_input(rng, tuple(shape), dtype)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int64", "bool"])
@pytest.mark.parametrize(("rank", "axis"), [(1, 0), (3, 1), (4, -1), (4, 0)])
def test_matches_litert(rng, dtype, rank, axis):
    first, *others = random_parts(rng, dtype, rank, axis)
    kinds = [Fed, Constant, Fed]
    others = [kind(x.values, first.quantization) for kind, x in zip(kinds, others, strict=True)]
    one_operator("CONCATENATION", first, *others, axis=axis).check(tolerance=0)


@pytest.mark.parametrize("seed", range(4))
def test_uint8_parts_are_rescaled(rng, seed):
    one_operator("CONCATENATION", *random_parts(rng, "uint8", 3, 2), axis=2).check()


def test_refusals(rng):
    with pytest.raises(OperatorError, match="differ in more than axis 0"):
        run_op("CONCATENATION", np.ones((2, 3)), np.ones((2, 4)), axis=0)
    with pytest.raises(OperatorError, match="must be equal"):
        one_operator("CONCATENATION", *random_parts(rng, "int8", 2, 0)).run()


def concatenation_case(rng, dtype):
    x = random_data(rng, (2, 3, 2), dtype)
    return one_operator("CONCATENATION", x, alike(rng, x, (2, 1, 2)), axis=-2)


def pack_case(rng, dtype):
    x, count = random_data(rng, random_shape(rng, rng.integers(4)), dtype), rng.integers(1, 4)
    others = [alike(rng, x, x.values.shape) for _ in range(count - 1)]
    axis = rng.integers(-x.values.ndim - 1, x.values.ndim + 1)
    return one_operator("PACK", x, *others, values_count=count, axis=axis)


@pytest.mark.parametrize("dtype", ["int16", "int32", "uint32", *HALVES])
def test_other_types(rng, dtype):
    concatenation_case(rng, dtype).check(tolerance=0)


def test_scalars_join_into_a_vector():
    one_operator("CONCATENATION", Constant(np.array(1, np.int32)), np.int32(2)).check(
        [np.int32([1, 2])]
    )


@pytest.mark.parametrize("dtype", [*COMMON, "uint32"])
def test_pack_matches_litert(rng, dtype):
    for _ in range(2):
        pack_case(rng, dtype).check(tolerance=0)


@pytest.mark.parametrize("make", [concatenation_case, pack_case])
def test_micro_agrees(rng, make):
    make(rng, "int8").check_micro()


def test_pack_refusals():
    assert_refused("1 inputs, but option values_count is 2", "PACK", [1], values_count=2)
    assert_refused(r"must have shape \[1\]", "PACK", [1], [1, 2], values_count=2)
