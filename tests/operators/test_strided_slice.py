import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import (
    Fed,
    one_operator,
    random_input,
    random_shape,
)
from tests.support.moving import (
    COMMON,
    HALVES,
    allocated_shape,
    random_data,
)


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


def strided_slice_case(rng, dtype):
    """Bounds on both sides of every edge, and every mask."""
    count = rng.integers(1, 4)
    shape = random_shape(rng, count + rng.integers(2))
    begin, end = rng.integers(-8, 9, (2, count))
    strides = rng.choice([1, 2, 5, -1, -3], count)
    kinds = rng.choice(["slice", "slice", "slice", "shrink_axis", "new_axis"], count).astype(object)
    if rng.random() < 0.3:
        kinds[rng.integers(count)] = "ellipsis"
    begin[kinds == "shrink_axis"], strides[kinds == "shrink_axis"] = rng.integers(-1, 1), 1
    names = ("shrink_axis", "new_axis", "ellipsis")
    masks = {f"{name}_mask": (kinds == name) @ 2 ** np.arange(count) for name in names}
    masks["begin_mask"], masks["end_mask"] = rng.integers(2**count, size=2)
    x = random_data(rng, shape, dtype)
    return one_operator("STRIDED_SLICE", x, *np.int32([begin, end, strides]), **masks)


@pytest.mark.parametrize("dtype", [*COMMON, *HALVES, "uint32", "bool", "string"])
def test_any_bounds_and_masks_in_each_type(rng, dtype):
    for _ in range(3):
        strided_slice_case(rng, dtype).check(tolerance=0)


@pytest.mark.parametrize(
    ("begin", "end", "stride"), [(-3, 3, 2), (-3, 2, 1), (4, -3, -2), (2, -3, -1), (1, -2, 1)]
)
def test_offset_counts_from_the_begin(rng, begin, end, stride):
    x = random_data(rng, (6,), "float32")
    one_operator("STRIDED_SLICE", x, [begin], [end], [stride], offset=True).check(tolerance=0)


def test_a_row_chosen_at_run_time_has_a_static_shape(rng):
    bounds = Fed(np.int32([0, 2])), Fed(np.int32([0, 3])), [1, 1]
    masks = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2}
    case = one_operator("STRIDED_SLICE", random_data(rng, (2, 4, 3), "float32"), *bounds, **masks)
    case.check(tolerance=0)
    assert allocated_shape(case) == [2, 3]
