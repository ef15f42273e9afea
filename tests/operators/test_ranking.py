import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Fed, Output, one_operator, random_input, random_shape

ODD_FLOATS = np.float32([[np.nan, 1, 3, 3], [np.nan] * 4, [np.nan, -np.inf, np.nan, np.inf]])


def arg_extreme(name, x, axis, index_type="int32"):
    return one_operator(name, x, axis, outputs=Output(index_type), output_type=index_type)


def top_k(x, k, index_type="int32"):
    return one_operator("TOPK_V2", x, k, outputs=[Output(), Output(index_type)])


def input_with_ties(rng, shape, dtype):
    x = random_input(rng, shape, dtype)
    x.values = rng.choice(x.values.ravel()[:9], shape)
    return x


@pytest.mark.parametrize("name", ["ARG_MAX", "ARG_MIN"])
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int32", "bool"])
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_arg_extremes(rng, name, dtype, index_type):
    for rank in range(1, 5):
        x = input_with_ties(rng, (*random_shape(rng, rank - 1), 40), dtype)
        arg_extreme(name, x, rng.integers(-rank, rank, 1, index_type), index_type).check()


@pytest.mark.parametrize("dtype", ["int16", "int64"])
def test_arg_max_of_types_beyond_litert(dtype):
    arg_extreme("ARG_MAX", Fed(np.array([[1, 900, 900], [0, -4, 3]], dtype)), [1]).check(
        [np.int32([1, 2])]
    )


def test_arg_max_matches_micro(rng):
    arg_extreme("ARG_MAX", input_with_ties(rng, (5, 30), "int8"), [1]).check_micro()


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16", "int32", "int64"])
@pytest.mark.parametrize("index_type", ["int32", "int16"])
def test_top_k(rng, dtype, index_type):
    for rank, k in enumerate([1, 7, 40, 0]):
        x = input_with_ties(rng, (*random_shape(rng, rank), 40), dtype)
        top_k(x, np.array(k, index_type), index_type).check()


def test_nan_ranks_as_in_litert():
    for axis in (0, 1):
        arg_extreme("ARG_MAX", Fed(ODD_FLOATS), [axis]).check()
        arg_extreme("ARG_MIN", Fed(ODD_FLOATS), [axis]).check()
    top_k(Fed(ODD_FLOATS), Fed(np.array(3, np.int32))).check()


def test_refusals():
    with pytest.raises(OperatorError, match=r"k is 5, but the last axis .* has only 4"):
        run_op("TOPK_V2", ODD_FLOATS, np.int32(5))
    with pytest.raises(OperatorError, match=r"axis 0 of .* is empty"):
        arg_extreme("ARG_MAX", Fed(ODD_FLOATS[:0]), [0]).run()
    with pytest.raises(OperatorError, match="must hold exactly one value"):
        arg_extreme("ARG_MAX", Fed(ODD_FLOATS), [0, 1]).run()
