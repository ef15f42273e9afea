import numpy as np
import pytest

from lucilite import LimitError, run_op
from tests.support.cases import Input, assert_refused, one_operator

ATTENTION = "odml.scaled_dot_product_attention"


def zeros(*shapes):
    return [np.zeros(shape, np.float32) for shape in shapes]


def test_one_query_weighs_two_values():
    rows = [[1, 0]], [[1, 0], [0, 1]], [[10, 0], [0, 20]]
    inputs = [np.float32(x)[None, :, None] for x in rows] + zeros((1, 1, 1, 2))
    case = one_operator(ATTENTION, *map(Input, inputs), scale=1.0)
    case.check([np.float32([[[[7.3106, 5.3788]]]])])


@pytest.mark.parametrize(
    ("message", "keys", "values", "mask"),
    [
        ("4 heads of queries cannot share 3", (1, 5, 3, 8), (1, 5, 3, 8), (1, 1, 1, 5)),
        ("keys .* must have shape", (1, 5, 2, 7), (1, 5, 2, 8), (1, 1, 1, 5)),
        ("values .* must have shape", (1, 5, 2, 8), (1, 4, 2, 8), (1, 1, 1, 5)),
        ("does not broadcast", (1, 5, 2, 8), (1, 5, 2, 8), (1, 2, 1, 5)),
        ("are empty", (1, 5, 0, 8), (1, 5, 0, 8), (1, 1, 1, 5)),
    ],
)
def test_shapes_that_do_not_fit_are_refused(message, keys, values, mask):
    assert_refused(message, ATTENTION, *zeros((1, 2, 4, 8), keys, values, mask))


def test_the_scores_count_against_the_memory_limit():
    with pytest.raises(LimitError, match="its scores"):
        run_op(ATTENTION, *zeros(*[(1, 2**17, 1, 1)] * 3, (1, 1, 1, 1)))
