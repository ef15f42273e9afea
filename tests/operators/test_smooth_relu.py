import numpy as np
import pytest

from lucilite import OperatorError
from lucilite.interpreter.conformance.values import every_value
from tests.support.cases import (
    Fed,
    Output,
    needs_micro,
    one_operator,
)


def test_hard_swish_refuses_too_fine_an_output():
    case = one_operator("HARD_SWISH", Fed(np.int8([1]), (1, 0)), outputs=Output("int8", (1e-3, 0)))
    with pytest.raises(OperatorError, match="their ratio must be below 128"):
        case.run()


@pytest.mark.parametrize("arithmetic", ["litert", pytest.param("micro", marks=needs_micro)])
@pytest.mark.parametrize("scales", [(0.07218818, 0.029885817), (0.09606492, 0.042274654)])
def test_hard_swish_where_the_precision_of_its_multipliers_shows(scales, arithmetic):
    x = Fed(every_value("int8"), (scales[0], 0))
    case = one_operator("HARD_SWISH", x, outputs=Output("int8", (scales[1], -100), (256,)))
    case.check(case.oracle(arithmetic), arithmetic=arithmetic)
