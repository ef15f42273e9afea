import numpy as np

from tests.support.cases import (
    assert_refused,
)


def test_refusals():
    x = np.ones((3, 4), np.float32)
    assert_refused(r"k is 5, but the last axis .* has only 4", "TOPK_V2", x, np.int32(5))
    assert_refused(r"axis 0 of .* is empty", "ARG_MAX", x[:0], [0], output_type="int32")
    assert_refused("must hold exactly one value", "ARG_MAX", x, [0, 1], output_type="int32")
