import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Fed, one_operator, random_input, random_shape


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("seed", range(15))
def test_matches_litert(rng, dtype, seed):
    shape = np.array(random_shape(rng, rng.integers(1, 5), 20))
    strides = rng.choice([1, 1, 2, 3, -1, -2], len(shape))
    low, high = rng.integers(0, (shape + 1) // 2), rng.integers((shape + 1) // 2, shape + 2)
    shrunk = (rng.random(len(shape)) < 0.2) & (strides > 0)
    begin, end = np.where(strides > 0, low, high), np.where(strides > 0, high, low)
    begin -= shape * (rng.random(len(shape)) < 0.3) * (begin < shape)
    one_operator(
        "STRIDED_SLICE",
        random_input(rng, shape, dtype),
        *np.int32([begin, end, strides]),
        begin_mask=rng.integers(2 ** len(shape)),
        end_mask=rng.integers(2 ** len(shape)),
        shrink_axis_mask=shrunk @ 2 ** np.arange(len(shape)),
    ).check(tolerance=0)


@pytest.mark.parametrize(
    "masks",
    [
        {"ellipsis_mask": 1},
        {"ellipsis_mask": 2, "new_axis_mask": 1},
        {"new_axis_mask": 2, "shrink_axis_mask": 4},
        {"offset": True},
    ],
    ids=str,
)
def test_ellipsis_new_axes_and_offset(rng, masks):
    x = random_input(rng, (4, 5, 6), "float32")
    one_operator("STRIDED_SLICE", x, [1, 0, 2], [3, 2, 4], [1, 1, 1], **masks).check(tolerance=0)


def test_bounds_given_at_run_time(rng):
    x = random_input(rng, (4, 5), "float32")
    one_operator("STRIDED_SLICE", x, Fed(np.int32([1])), Fed(np.int32([1])), [1]).check()


def test_refusals():
    with pytest.raises(OperatorError, match="stride is 0"):
        run_op("STRIDED_SLICE", np.ones(3), [0], [2], [0])
    with pytest.raises(OperatorError, match="index 5 is out of bounds"):
        run_op("STRIDED_SLICE", np.ones(3), [5], [6], [1], shrink_axis_mask=1)
