import numpy as np
import pytest

from lucilite import OperatorError, run_op
from lucilite.interpreter.conformance.operands import Blockwise
from tests.support.cases import Constant, Fed, assert_case_refused, one_operator

NAME = "FULLY_CONNECTED"


def test_rows_of_no_depth_give_the_bias():
    case = one_operator(
        NAME, Fed(np.zeros((2, 0), np.float32)), Fed(np.zeros((1, 0), np.float32)), [3.0]
    )
    case.check([np.float32([[3], [3]])])


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        (np.zeros((4, 5), np.float32), {}, "not made of rows of 5"),
        (np.zeros((4, 3), np.float32), {"keep_num_dims": True}, "not made of rows of 3"),
        (np.zeros(6, np.float32), {}, "must have rank 2"),
        (np.zeros((4, 6), np.int32), {}, "is int32; accepted: float32, int8"),
        (np.zeros((4, 6), np.int8), {}, "needs one scale"),
        (Constant(np.zeros((4, 6), np.int8), ([1] * 6, 0, 1)), {}, "each channel along axis 0"),
        (np.zeros((4, 6), np.float32), {"fused_activation_function": "TANH"}, "is TANH"),
    ],
)
def test_refusals(weights, options, message):
    with pytest.raises(OperatorError, match=message):
        one_operator(NAME, Fed(np.zeros((2, 6), np.float32)), weights, **options).run()


def test_ties_round_once_and_on_micro_twice(backend):
    x, weights = np.int8([[1], [2], [-2], [5], [10], [-10]]), np.int8([[1]])
    settings = {"quantization": (1, 0), "output_quantization": (4, 0), "backend": backend}
    assert run_op(NAME, x, weights, **settings).ravel().tolist() == [0, 1, -1, 1, 3, -3]
    on_micro = run_op(NAME, x, weights, arithmetic="micro", **settings)
    assert on_micro.ravel().tolist() == [1, 1, -1, 2, 3, -3]


def test_block_scales_must_divide_the_rows():
    scales = np.ones((2, 3), np.float16)
    weights = Blockwise(np.zeros((2, 128), np.int8), dtype="int4", scales=scales)
    case = one_operator(NAME, Fed(np.zeros((1, 128), np.float32)), weights)
    assert_case_refused("divide each row evenly", case)
