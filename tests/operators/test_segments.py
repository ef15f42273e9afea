import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Fed, one_operator, random_input, random_shape


def random_unsorted_segments(rng, name, dtype, id_rank):
    shape = random_shape(rng, id_rank + rng.integers(0, 3), 4)
    ids = np.asarray(rng.integers(-1, 5, shape[:id_rank]), np.int32)
    return one_operator(name, random_input(rng, shape, dtype), Fed(ids), np.int32(6))


@pytest.mark.parametrize("kind", ["SUM", "PROD", "MAX", "MIN"])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("id_rank", range(4))
def test_unsorted_segments(rng, kind, dtype, id_rank):
    random_unsorted_segments(rng, f"UNSORTED_SEGMENT_{kind}", dtype, id_rank).check(tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("shape", [(9,), (30, 2, 3), (0, 2)], ids=str)
def test_segment_sum(rng, dtype, shape):
    steps = rng.integers(0, 2, shape[0])
    ids = np.int32(steps.cumsum() - steps)
    one_operator("SEGMENT_SUM", random_input(rng, shape, dtype), Fed(ids)).check(tolerance=0)


def test_bad_ids_are_refused():
    x = np.ones(3, np.float32)
    with pytest.raises(OperatorError, match="segment id 2 is out of range for 2 segments"):
        run_op("UNSORTED_SEGMENT_SUM", x, [0, 2, 1], [2])
    for ids in ([1, 1, 2], [0, 2, 2], [0, 1, 0], [-1, 0, 1]):
        with pytest.raises(OperatorError, match="must start at 0, and rise by 0 or 1"):
            run_op("SEGMENT_SUM", x, ids)
