import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Fed, Output, one_operator


def random_suppression(rng, count, most, iou_threshold, sigma=None, levels=10**6):
    """Boxes on a grid, so that some have no area; with few `levels`, scores tie."""
    boxes = np.float32(rng.integers(0, 30, (count, 4)))
    scores = np.float32(rng.integers(0, levels, count) / levels)
    is_soft = sigma is not None
    settings = map(np.float32, [iou_threshold, 0.2, *[sigma] * is_soft])
    return one_operator(
        "NON_MAX_SUPPRESSION_V5" if is_soft else "NON_MAX_SUPPRESSION_V4",
        Fed(boxes),
        Fed(scores),
        np.int32(most),
        *settings,
        outputs=[Output("int32"), *[Output("float32")] * is_soft, Output("int32")],
    )


@pytest.mark.parametrize("sigma", [None, 0, 0.3])
@pytest.mark.parametrize("levels", [7, 10**6])
@pytest.mark.parametrize("iou_threshold", [0, 0.25, 1])
def test_matches_litert(rng, sigma, levels, iou_threshold):
    for count, most in [(150, 20), (12, 30), (5, 0), (0, 3)]:
        random_suppression(rng, count, most, iou_threshold, sigma, levels).check()


def test_refusals(rng):
    with pytest.raises(OperatorError, match="output size is -1; it cannot be negative"):
        random_suppression(rng, 5, -1, 0.5).run()
    with pytest.raises(OperatorError, match=r"sigma is -1\.0; it cannot be negative"):
        random_suppression(rng, 5, 2, 0.5, sigma=-1).run()
