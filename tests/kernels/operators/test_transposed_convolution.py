import struct

import numpy as np
import pytest

from lucilite import OperatorError, run_op
from lucilite.tools.conformance.cases.transposed_convolution import mediapipe_windows
from tests.support.cases import (
    assert_case_refused,
)

NAME = "TRANSPOSE_CONV"


@pytest.mark.parametrize(
    ("shape", "depth", "message"),
    [
        ([1, 9, 8, 2], 3, r"output shape \[1, 9, 8, 2\] does not fit"),
        ([2, 8, 8, 2], 3, "does not fit"),
        ([1, 8, 8, 5], 3, "does not fit"),
        ([1, 8, 8], 3, r"must have shape \[4\]"),
        ([1, 8, 8, 2], 4, "do not fit the 3 channels"),
    ],
)
def test_refusals(shape, depth, message):
    weights, x = np.zeros((2, 3, 3, depth), np.float32), np.zeros((1, 4, 4, 3), np.float32)
    with pytest.raises(OperatorError, match=message):
        run_op(NAME, np.int32(shape), weights, x, stride_h=2, stride_w=2)


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b"\1\0", "have 2 bytes; they need 12"),
        (struct.pack("<iii", 0, 2, 2), "its padding is 0"),
        (struct.pack("<iii", 1, 0, 2), "stride 0"),
    ],
)
def test_mediapipe_refusals(draw, raw, message):
    case = mediapipe_windows(draw, "Convolution2DTransposeBias", "float32")
    assert_case_refused(message, case.with_custom_options(raw))
