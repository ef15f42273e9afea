import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Constant, Fed, Output, one_operator
from tests.support.layers import FLOAT, HYBRID, INT8, INT16, Numbers

NAME = "BATCH_MATMUL"
INT16_BY_INT16 = Numbers("int16", "int16", "int64")
BATCHES = [((), ()), ((3,), ()), ((2, 3), (1, 1)), ((), (2,)), ((2, 1, 3), (4, 1)), ((3,), (3,))]


def random_batch_matmul(rng, numbers, batches, kind=Constant, output=None, **options):
    rows, depth, columns = rng.integers([1, 1, 1], [20, 40, 30])
    adj_x, adj_y = rng.random(2) < 0.5
    x = numbers.random_input(rng, (*batches[0], *((depth, rows) if adj_x else (rows, depth))))
    shape = (*batches[1], *((columns, depth) if adj_y else (depth, columns)))
    per_channel = numbers.is_hybrid and rng.random() < 0.5
    y = numbers.random_weights(rng, shape, len(shape) - 1 - int(adj_y), per_channel, kind)
    if numbers is INT8:
        y.quantization = y.quantization[0], int(rng.integers(-50, 50))
    output = output or numbers.random_output(rng)
    return one_operator(NAME, x, y, outputs=output, adj_x=adj_x, adj_y=adj_y, **options)


@pytest.mark.parametrize("numbers", [FLOAT, INT8, INT16, INT16_BY_INT16], ids=str)
@pytest.mark.parametrize("batches", BATCHES, ids=str)
@pytest.mark.parametrize("kind", [Constant, Fed])
def test_matches_litert(rng, numbers, batches, kind):
    random_batch_matmul(rng, numbers, batches, kind).check()


@pytest.mark.parametrize("batches", [((), ()), ((3,), ()), ((), (2,)), ((3,), (3,))], ids=str)
@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_dynamic_range_has_the_same_bits(rng, batches, asymmetric, seed):
    case = random_batch_matmul(rng, HYBRID, batches, asymmetric_quantize_inputs=asymmetric)
    case.check(tolerance=0)


@pytest.mark.parametrize("batches", BATCHES[:4], ids=str)
def test_raw_int32_sums(rng, batches):
    random_batch_matmul(rng, INT8, batches, output=Output("int32")).check()


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("scale", [2, 8, 100.5])
def test_ties(dtype, scale):
    values = np.arange(-128, 128).astype(dtype)
    x, y = Fed(values[:, None], (1, 0)), Constant(values[None], (1, 0))
    case = one_operator(NAME, x, y, outputs=Output(dtype, (scale, 0)))
    case.check()
    case.check_micro()


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ((3,), (3, 2), "rank 2 or more"),
        ((2, 3), (4, 2), "rows of 3 .* do not fit columns of 4"),
        ((2, 1, 3), (3, 3, 1), "do not broadcast"),
    ],
)
def test_refusals(x, y, message):
    with pytest.raises(OperatorError, match=message):
        run_op(NAME, np.zeros(x, np.float32), np.zeros(y, np.float32))
