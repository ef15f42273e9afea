import numpy as np
import pytest

from lucilite import ModelBuilder, OperatorError
from lucilite.interpreter.conformance.cases.control_flow import delay, variable
from tests.support.cases import Case, Constant, assert_case_refused


def test_reading_an_unassigned_variable_names_it():
    builder = ModelBuilder()
    model = builder.build(builder.op("READ_VARIABLE", variable(builder, "h"), dtype="float32"))
    with pytest.raises(OperatorError, match=r"'h'.*read before anything is assigned"):
        Case(model, []).run()


def test_a_value_of_another_size_is_refused():
    x = np.ones(3, np.float32)
    message = r"the variable is float32\[3\], not .*float32\[4\]"
    assert_case_refused(message, Case(delay(Constant(x), [4]), [x]))
