import numpy as np

from tests.support.cases import Input, OutputSpec, assert_case_refused, one_operator


def verified(original=(1.25, 0), **options):
    inputs = Input(np.int8([2, 4]), (0.5, 0)), Input(np.float32(original))
    return one_operator("NumericVerify", *inputs, outputs=OutputSpec("float32"), **options)


def test_it_gives_the_dequantized_value_minus_the_original():
    verified().check([np.float32([-0.25, 2])])


def test_it_fails_the_call_even_if_nothing_reads_its_result(backend):
    case = verified(tolerance=3.0, log_if_failed=True)
    unread = case.with_graph(outputs=case.graph.inputs[1:])
    message = "element 1 differs from its original by 2; the tolerance, 3 times the scale, is 1.5"
    assert_case_refused(message, unread, backend)


def test_an_original_of_another_size_is_refused():
    assert_case_refused("differ in size", verified([1, 2, 3]))
