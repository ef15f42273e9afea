import math

import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Fed, Output, one_operator, random_output, random_quantization
from tests.support.elementwise import check_plain, every_value, every_value_case


@pytest.mark.parametrize("spread", [1e-5, 1, 30])
def test_floats(rng, spread):
    x = rng.normal(0, spread, 1001).astype(np.float32)
    check_plain("ELU", x)
    check_plain("HARD_SWISH", x)
    check_plain("GELU", x)
    check_plain("GELU", x, approximate=True)


def test_gelu_keeps_its_precision_in_the_tail():
    check_plain("GELU", np.linspace(-6, -5, 50, dtype=np.float32))


def test_float16_gelu_is_rounded_once():
    x = np.arange(-24, 25) / 8
    expected = np.float16([value / 2 * math.erfc(-value / math.sqrt(2)) for value in x])
    one_operator("GELU", Fed(x.astype(np.float16))).check([expected])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_quantized_gelu(rng, dtype, approximate, seed):
    every_value_case(rng, "GELU", dtype, approximate=approximate).check()


@pytest.mark.parametrize("seed", range(3))
def test_quantized_elu(rng, seed):
    case = every_value_case(rng, "ELU", "int8")
    case.check()
    case.check_micro()


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("scale", [0.001, 0.01, 0.05, 0.7])
def test_quantized_hard_swish(rng, dtype, scale):
    x = Fed(every_value(dtype), random_quantization(rng, dtype, scale))
    case = one_operator("HARD_SWISH", x, outputs=random_output(rng, dtype, scale / 2))
    case.check()
    if dtype == "int8":
        case.check_micro()


@pytest.mark.parametrize("scales", [(0.07218818, 0.029885817), (0.09606492, 0.042274654)])
def test_hard_swish_where_the_precision_of_its_multipliers_shows(scales):
    x, output = Fed(every_value("int8"), (scales[0], 0)), Output("int8", (scales[1], -100))
    case = one_operator("HARD_SWISH", x, outputs=output)
    case.check()
    case.check_micro()


def test_hard_swish_refuses_too_fine_an_output():
    case = one_operator("HARD_SWISH", Fed(np.int8([1]), (1, 0)), outputs=Output("int8", (1e-3, 0)))
    with pytest.raises(OperatorError, match="their ratio must be below 128"):
        case.run()
