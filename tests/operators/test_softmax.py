import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import BACKENDS, Fed, Output, one_operator, random_input

OUTPUTS = {
    "float32": Output("float32"),
    "int8": Output("int8", (1 / 256, -128)),
    "uint8": Output("uint8", (1 / 256, 0)),
    "int16": Output("int16", (1 / 65536, -32768)),
}


@pytest.mark.parametrize(
    ("dtype", "output"),
    [("float32", "float32"), ("int8", "int8"), ("uint8", "uint8"), ("int8", "int16")],
)
@pytest.mark.parametrize("shape", [(1,), (900, 2), (3, 50, 10), (20, 401)], ids=str)
@pytest.mark.parametrize("beta", [1.0, 0.3, 4.0])
def test_matches_litert(rng, dtype, output, shape, beta):
    x = random_input(rng, shape, dtype)
    one_operator("SOFTMAX", x, outputs=OUTPUTS[output], beta=beta).check()


def test_a_long_flat_row_runs_where_litert_aborts():
    case = one_operator("SOFTMAX", Fed(np.zeros(1001, np.int8), (0.1, 0)), outputs=OUTPUTS["int8"])
    case.check([np.full(1001, -128, np.int8)])


def test_the_tiny_scale_of_an_untrained_model_runs_where_litert_aborts(rng):
    x = random_input(rng, (4,), "int8", 7e-9)
    one_operator("SOFTMAX", x, outputs=OUTPUTS["int8"], beta=1.0).check([np.full(4, -64, np.int8)])
    logarithms = one_operator("LOG_SOFTMAX", x, outputs=Output("int8", (1 / 16, 127)))
    logarithms.check([np.full(4, 127 + round(16 * np.log(1 / 4)), np.int8)])


def test_an_int8_output_needs_its_fixed_quantization(rng):
    with pytest.raises(OperatorError, match="scale 1/256 and zero point -128"):
        one_operator("SOFTMAX", random_input(rng, (4,), "int8")).run()


def random_int16_softmax(rng, shape):
    x = random_input(rng, shape, "int16", rng.choice([2e-5, 2e-4, 1e-3]))
    output = Output("int16", (1 / 32768, 0))
    return one_operator("SOFTMAX", x, outputs=output, beta=rng.uniform(0.3, 2))


def random_log_softmax(rng, dtype, shape, scale=None):
    output = Output(dtype, None if dtype == "float32" else (1 / 16, np.iinfo(dtype).max))
    return one_operator("LOG_SOFTMAX", random_input(rng, shape, dtype, scale), outputs=output)


@pytest.mark.parametrize("shape", [(1,), (9000, 2), (3, 500, 10), (20, 4001)], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_int16_matches_litert_and_micro(rng, shape, seed):
    case = random_int16_softmax(rng, shape)
    case.check()
    case.check_micro()


def test_float16(rng):
    one_operator("SOFTMAX", random_input(rng, (3, 12), "float16")).check()


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("shape", [(1,), (9000, 2), (3, 500, 10), (20, 2001)], ids=str)
def test_log_softmax(rng, dtype, shape):
    for scale in (0.003, 0.05, 0.4):
        random_log_softmax(rng, dtype, shape, scale).check()


def test_int8_matches_micro(rng):
    random_log_softmax(rng, "int8", (200, 10)).check_micro()
    for output in ("int8", "int16"):
        x = random_input(rng, (200, 10), "int8")
        one_operator("SOFTMAX", x, outputs=OUTPUTS[output]).check_micro()


@pytest.mark.skipif("cpu" not in BACKENDS, reason="llvmlite is not installed")
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_it_runs_as_native_code(rng, dtype):
    case = one_operator("SOFTMAX", random_input(rng, (3, 12), dtype), outputs=OUTPUTS[dtype])
    assert case.placements() == ["cpu"]
