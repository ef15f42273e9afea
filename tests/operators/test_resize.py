import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import one_operator, random_input

MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
TYPES = ["float32", "int8", "uint8", "int16"]


def random_resize(rng, name, dtype, factor, **mode):
    height, width = rng.integers(1, 14, 2)
    x = random_input(rng, (rng.integers(1, 3), height, width, rng.choice([1, 3, 8, 21])), dtype)
    size = np.ceil([height * factor, width * factor]).astype(np.int32)
    return one_operator(name, x, size, **mode)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("factor", [2, 4, 0.4, 1.7])
def test_bilinear(rng, dtype, mode, factor):
    random_resize(rng, "RESIZE_BILINEAR", dtype, factor, **mode).check()


@pytest.mark.parametrize("dtype", [*TYPES, "int32", "float16", "bool"])
@pytest.mark.parametrize("mode", [*MODES, MODES[1] | MODES[2]], ids=str)
def test_nearest(rng, dtype, mode):
    for factor in (rng.integers(2, 5), rng.choice([0.3, 0.5, 1.7])):
        random_resize(rng, "RESIZE_NEAREST_NEIGHBOR", dtype, factor, **mode).check(tolerance=0)


@pytest.mark.parametrize("name", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_matches_micro(rng, name, mode):
    random_resize(rng, name, "int8", 1.7, **mode).check_micro()


def test_a_size_of_zero_is_refused():
    with pytest.raises(OperatorError, match="to 0 by 3; sizes must be positive"):
        run_op("RESIZE_BILINEAR", np.ones((1, 2, 2, 1), np.float32), [0, 3])
