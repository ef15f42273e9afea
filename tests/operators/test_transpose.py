import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import one_operator, random_input, random_shape


@pytest.mark.parametrize("dtype", ["float32", "int8", "int16", "int64"])
@pytest.mark.parametrize(("rank", "largest"), [(1, 9), (2, 150), (3, 40), (4, 12), (6, 4)])
def test_matches_litert(rng, dtype, rank, largest):
    x = random_input(rng, random_shape(rng, rank, largest), dtype)
    one_operator("TRANSPOSE", x, rng.permutation(rank).astype(np.int32)).check(tolerance=0)


def test_a_repeated_axis_is_refused():
    with pytest.raises(OperatorError, match="names an axis twice"):
        run_op("TRANSPOSE", np.ones((2, 2)), [0, 0])
