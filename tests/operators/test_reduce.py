import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Fed, Output, one_operator, random_input, random_output, random_shape

NUMBERS = ["float32", "int8", "uint8", "int16", "int32", "int64"]
EVERY_TYPE = [
    *((name, dtype) for name in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN") for dtype in NUMBERS),
    *(("REDUCE_PROD", dtype) for dtype in NUMBERS if dtype != "uint8"),
    *((f"REDUCE_{kind}", "bool") for kind in ("ANY", "ALL", "MAX", "MIN", "PROD")),
    ("SUM", "bool"),
]


def random_reduction(rng, name, dtype, shape=None, axes=None):
    shape = shape or random_shape(rng, rng.integers(1, 6), 5)
    if axes is None:
        axes = rng.integers(-len(shape), len(shape), rng.integers(1, 4))
    x, output = random_input(rng, shape, dtype), Output()
    if name in ("SUM", "MEAN"):
        output = random_output(rng, dtype, x.quantization and x.quantization[0] * 1.5)
    if name == "REDUCE_PROD" and x.quantization:  # Factors near 1 keep the product in range.
        steps = 60 if dtype == "int8" else 9000
        values = rng.choice([-steps, steps], shape) * rng.uniform(0.8, 1.2, shape)
        x = Fed(values.astype(dtype), (1 / steps, 2 * (dtype == "int8")))
        output = random_output(rng, dtype, 2 / steps)
    elif name == "REDUCE_PROD" and dtype == "float32":
        x.values /= 2
    return one_operator(name, x, np.int32(axes), outputs=output, keep_dims=rng.random() < 0.5)


@pytest.mark.parametrize(("name", "dtype"), EVERY_TYPE)
def test_matches_litert(rng, name, dtype):
    for _ in range(3):
        random_reduction(rng, name, dtype).check()


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16"])
@pytest.mark.parametrize("axes", [[1, 2], [3], []], ids=str)
def test_mean_of_an_image(rng, dtype, axes):
    random_reduction(rng, "MEAN", dtype, (2, 7, 7, 37), axes).check()


@pytest.mark.parametrize("name", ["MEAN", "SUM"])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_matches_micro(rng, name, dtype):
    random_reduction(rng, name, dtype, (2, 3, 5, 67), [1, 2]).check_micro()


@pytest.mark.parametrize("name", ["REDUCE_MAX", "REDUCE_MIN"])
def test_extremes_match_micro(rng, name):
    random_reduction(rng, name, "int8").check_micro()


@pytest.mark.parametrize("axes", [[0], [1], [2], [0, 2], [0, 1, 2]], ids=str)
def test_floats_add_up_in_the_references_order(rng, axes):
    case = random_reduction(rng, "MEAN", "float32", (20, 3, 150), axes)
    assert case.run("reference")[0].tobytes() == case.oracle()[0].tobytes()


@pytest.mark.parametrize("name", ["SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN"])
@pytest.mark.parametrize("dtype", ["float32", "int8", "int32"])
def test_an_empty_axis(rng, name, dtype):
    random_reduction(rng, name, dtype, (2, 0, 3), [1]).check()


@pytest.mark.parametrize("name", ["REDUCE_MAX", "REDUCE_MIN"])
@pytest.mark.parametrize("axes", [[1], [0, 1]], ids=str)
def test_nan_and_infinities(name, axes):
    x = np.float32([[np.nan, 1], [2, np.nan], [np.nan] * 2, [np.inf] * 2, [-np.inf] * 2])
    for rows in (x, x[1:], x[4:]):
        one_operator(name, Fed(rows), axes).check()


def test_a_scalar_ignores_its_axes_and_axes_may_arrive_late(rng):
    one_operator("SUM", Fed(np.array(3, np.float32)), [0]).check()
    one_operator("SUM", random_input(rng, (3, 4), "float32"), Fed(np.int32([-1]))).check()


def test_refusals():
    with pytest.raises(OperatorError, match="axis 2 is out of range for rank 2"):
        run_op("SUM", np.ones((2, 2), np.float32), [2])
    x = Fed(np.int8([1]), (1, 0))
    with pytest.raises(OperatorError, match="they must be equal"):
        one_operator("REDUCE_MAX", x, [0], outputs=Output("int8", (2, 0))).run()
