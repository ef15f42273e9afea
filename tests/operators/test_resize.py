import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import one_operator, random_input

MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("factor", [2, 4, 0.4, 1.7])
def test_bilinear(rng, dtype, mode, factor):
    height, width = rng.integers(1, 14, 2)
    x = random_input(rng, (rng.integers(1, 3), height, width, rng.choice([1, 3, 8, 21])), dtype)
    size = np.ceil([height * factor, width * factor]).astype(np.int32)
    one_operator("RESIZE_BILINEAR", x, size, **mode).check()


def test_a_size_of_zero_is_refused():
    with pytest.raises(OperatorError, match="to 0 by 3; sizes must be positive"):
        run_op("RESIZE_BILINEAR", np.ones((1, 2, 2, 1), np.float32), [0, 3])
