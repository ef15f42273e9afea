import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Fed, Output, one_operator, random_input

TYPES = ["float32", "float16", "int8", "uint8", "int16", "int32", "uint32", "int64", "bool"]


def select_case(rng, name, dtype, shapes, output_shape=None):
    condition = random_input(rng, shapes[0], "bool")
    x, y = (random_input(rng, shape, dtype) for shape in shapes[1:])
    return one_operator(name, condition, x, y, outputs=Output(dtype, x.quantization, output_shape))


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type(rng, dtype):
    select_case(rng, "SELECT", dtype, [(5, 13)] * 3).check(tolerance=0)
    select_case(rng, "SELECT_V2", dtype, [(5, 1, 13), (4, 1), (13,)]).check(tolerance=0)


@pytest.mark.parametrize("condition_shape", [(), (4,)], ids=str)
def test_select_by_one_condition_or_by_rows(rng, condition_shape):
    select_case(rng, "SELECT", "float32", [condition_shape, (4, 3, 4), (4, 3, 4)]).check()


@pytest.mark.parametrize("name", ["SELECT", "SELECT_V2"])
@pytest.mark.parametrize("output_shape", [(), (1,), (1, 1)], ids=str)
def test_single_elements_keep_the_shape_in_the_file(rng, name, output_shape):
    select_case(rng, name, "int32", [(1,), (), (1,)], output_shape).check()


def test_strings():
    x, y = Fed(np.array([b"a", b"b"], object)), Fed(np.array(b"none", object))
    case = one_operator("SELECT_V2", Fed(np.array([True, False])), x, y, outputs=Output("string"))
    case.check([np.array([b"a", b"none"], object)])


def test_select_does_not_broadcast(rng):
    with pytest.raises(OperatorError, match=r"must be a scalar, or match .* or its first axis"):
        select_case(rng, "SELECT", "float32", [(3,), (2, 3), (2, 3)]).run()
