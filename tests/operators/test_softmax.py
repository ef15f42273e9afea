import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Fed, Output, one_operator, random_input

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


def test_an_int8_output_needs_its_fixed_quantization(rng):
    with pytest.raises(OperatorError, match="scale 1/256 and zero point -128"):
        one_operator("SOFTMAX", random_input(rng, (4,), "int8")).run()
