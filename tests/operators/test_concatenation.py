import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Constant, Fed, one_operator, random_input, random_shape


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
