import numpy as np
import pytest

from lucilite import OperatorError, run_op

NAME = "BATCH_MATMUL"


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ((3,), (3, 2), "rank 2 or more"),
        ((2, 3), (4, 2), "rows of 3 .* do not fit columns of 4"),
        ((2, 1, 3), (3, 3, 1), "do not broadcast"),
    ],
)
def test_refusals(x, y, message):
    with pytest.raises(OperatorError, match=message):
        run_op(NAME, np.zeros(x, np.float32), np.zeros(y, np.float32))
