import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.elementwise import SPECIAL, check_plain

BOUNDARIES = [-2.0, 0.0, 0.0, 0.1, 3.5, 2.0**25]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_values_on_and_between_boundaries(dtype):
    x = np.array([[-9, -2, -1, 0, 0.1], [3, 3.5, 4, 2**25 - 1, 2**26]]).astype(dtype)
    check_plain("BUCKETIZE", x, output="int32", boundaries=BOUNDARIES)


def test_infinities_and_nan():
    check_plain("BUCKETIZE", SPECIAL, output="int32", boundaries=BOUNDARIES)


def test_boundaries_out_of_order_are_refused():
    with pytest.raises(OperatorError, match="must be in rising order"):
        run_op("BUCKETIZE", SPECIAL, boundaries=[1.0, 0.0])
