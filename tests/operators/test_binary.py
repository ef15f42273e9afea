import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Fed, one_operator


def test_a_negative_integer_exponent_is_refused(backend):
    with pytest.raises(OperatorError, match="exponent is -1; it cannot be negative"):
        one_operator("POW", Fed(np.int32([2])), Fed(np.int32([-1]))).run(backend)
