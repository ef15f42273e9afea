import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Output, one_operator, random_input

OUTPUTS = {"float32": None, "int8": (1 / 128, 0), "uint8": (1 / 128, 128)}


def random_l2_normalization(rng, dtype, shape):
    """Rows of every length, from none at all upward."""
    x = random_input(rng, shape, dtype)
    zero = x.quantization[1] if x.quantization else 0
    shrink = np.linspace(0, 1, shape[0])[:, None] ** 2
    x.values = np.asarray(zero + (x.values - float(zero)) * shrink, dtype)
    return one_operator("L2_NORMALIZATION", x, outputs=Output(dtype, OUTPUTS[dtype]))


@pytest.mark.parametrize("dtype", OUTPUTS)
@pytest.mark.parametrize("shape", [(300, 1), (2000, 3), (200, 130), (3, 30000)], ids=str)
def test_l2_normalization(rng, dtype, shape):
    random_l2_normalization(rng, dtype, shape).check()


def test_l2_normalization_matches_micro(rng):
    random_l2_normalization(rng, "int8", (500, 9)).check_micro()


def test_l2_normalization_needs_its_fixed_quantization(rng):
    with pytest.raises(OperatorError, match="scale 1/128 and zero point 128"):
        one_operator("L2_NORMALIZATION", random_input(rng, (4,), "uint8")).run()


@pytest.mark.parametrize("radius", [0, 1, 5, 100])
@pytest.mark.parametrize("beta", [0.5, 0.75])
def test_local_response_normalization(rng, radius, beta):
    x = random_input(rng, (2, 3, 2, 17), "float32")
    options = {"radius": radius, "bias": 2, "alpha": 0.1, "beta": beta}
    one_operator("LOCAL_RESPONSE_NORMALIZATION", x, **options).check()
