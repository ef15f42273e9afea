import numpy as np
import pytest

from lucilite import ModelBuilder
from tests.support.cases import (
    Case,
    Fed,
    Output,
    one_operator,
    random_values,
)
from tests.support.moving import (
    allocated_shape,
    assert_refused,
    random_data,
)


@pytest.mark.parametrize("dtype", ["float32", "int8", "bool", "string"])
@pytest.mark.parametrize("shape", [(), (3,), (2, 1, 4)], ids=str)
def test_shape_and_rank_match_litert(rng, dtype, shape):
    x = random_data(rng, shape, dtype)
    one_operator("RANK", x, outputs=Output("int32")).check()
    for out_type in ("int32", "int64"):
        one_operator("SHAPE", x, outputs=Output(out_type), out_type=out_type).check()


def test_a_chain_from_a_shape_folds_away(rng):
    builder = ModelBuilder()
    x = builder.input([2, 3, 4])
    shape = builder.op("SHAPE", x, dtype="int32", out_type="int32")
    batch = builder.op("STRIDED_SLICE", shape, [0], [1], [1], shrink_axis_mask=1)
    flat = builder.op("RESHAPE", x, builder.op("PACK", batch, -1, values_count=2))
    case = Case(builder.build(flat), [random_values(rng, (2, 3, 4), "float32")])
    case.check(tolerance=0)
    assert allocated_shape(case) == [2, 12]


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("shapes", [([4, 1, 3], [5, 1]), ([1], [2, 0]), ([], [3])], ids=str)
def test_broadcast_args(dtype, shapes):
    first, second = (np.array(shape, dtype) for shape in shapes)
    one_operator("BROADCAST_ARGS", Fed(first), Fed(second)).check()


def test_shapes_that_do_not_broadcast_are_named():
    assert_refused(r"\[2\] and \[3\] do not broadcast", "BROADCAST_ARGS", [2], [3])
