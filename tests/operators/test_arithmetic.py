import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import (
    Constant,
    Fed,
    Output,
    one_operator,
    random_input,
    random_output,
    random_quantization,
)
from tests.support.elementwise import SHAPES, SPECIAL, every_value, numbers, pairs, plain_case

QUANTIZED = pairs({"ADD SUB MUL": "int8 uint8 int16", "SQUARED_DIFFERENCE": "int8"})
PLAIN = pairs(
    {
        "ADD MUL": "float32 float16 int16 int32 int64",
        "SUB": "float32 int32 int64",
        "MUL": "uint32 complex64",
        "DIV SQUARED_DIFFERENCE": "float32 int32",
        "FLOOR_DIV": "float32 int8 int16 int32",
        "FLOOR_MOD": "float32 int8 int16 int32 int64",
    }
)
ACTIVATIONS = ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]


def quantized_case(rng, name, dtype, shapes, **options):
    a = random_input(rng, shapes[0], dtype)
    b = random_input(rng, shapes[1], dtype, kind=rng.choice([Fed, Constant]))
    scale = (4e-4 if dtype == "int16" else 0.1) * (8 if name == "SQUARED_DIFFERENCE" else 1)
    return one_operator(name, a, b, outputs=random_output(rng, dtype, scale), **options)


def quotient_case(rng, dtype, output_scale):
    """Small and large dividends over every divisor but zero; of int16, a sample of both."""
    values = np.int16(np.r_[-99:99, -32768:32767:599]) if dtype == "int16" else every_value(dtype)
    scale, zero_point = random_quantization(rng, dtype)
    a = Fed(values[:, None], random_quantization(rng, dtype))
    b = Fed(values[values != zero_point], (scale, zero_point))
    return one_operator("DIV", a, b, outputs=random_output(rng, dtype, output_scale))


@pytest.mark.parametrize(("name", "dtype"), PLAIN)
def test_plain_numbers(rng, name, dtype):
    for shapes in SHAPES[:2]:
        plain_case(rng, name, dtype, shapes).check()


@pytest.mark.parametrize(("name", "dtype"), QUANTIZED)
def test_quantized(rng, name, dtype):
    quantized_case(rng, name, dtype, ((97, 1), (301,))).check()
    quantized_case(rng, name, dtype, SHAPES[0]).check()


@pytest.mark.parametrize("shapes", SHAPES[2:], ids=str)
def test_broadcasting(rng, shapes):
    plain_case(rng, "SUB", "float32", shapes).check()
    quantized_case(rng, "MUL", "int8", shapes).check()


@pytest.mark.parametrize("activation", ACTIVATIONS[1:])
@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "DIV"])
def test_fused_activations(rng, name, activation):
    options = {"fused_activation_function": activation}
    plain_case(rng, name, rng.choice(["float32", "int32"]), SHAPES[1], **options).check()
    if name != "DIV":
        quantized_case(rng, name, rng.choice(["int8", "int16"]), SHAPES[1], **options).check()


@pytest.mark.parametrize(("name", "dtype"), pairs({"ADD SUB MUL": "int8 uint8"}))
@pytest.mark.parametrize("scales", [(1, 1, 2), (0.125, 1, 16)])
def test_every_pair_of_bytes_rounds_alike(name, dtype, scales):
    every = every_value(dtype)
    a, b = Fed(every[:, None], (scales[0], 100)), Fed(every, (scales[1], 3))
    one_operator(name, a, b, outputs=Output(dtype, (scales[2], 50))).check()


@pytest.mark.parametrize("name", ["ADD", "SUB"])
@pytest.mark.parametrize("exponents", [(-12, -15), (-13, -12), (-12, -12)])
@pytest.mark.parametrize("by_shifts", [True, False])
def test_int16_with_powers_of_two(rng, name, exponents, by_shifts):
    a, b = (Fed(numbers(rng, (999,), "int16"), (2.0**each, 0)) for each in exponents)
    case = one_operator(name, a, b, outputs=Output("int16", (2**-12, 0)), pot_scale_int16=by_shifts)
    case.check()
    case.check_micro()


@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", 0), ("uint8", 128)])
def test_int16_products_as_bytes(rng, dtype, zero_point):
    a, b = (Fed(numbers(rng, (9999,), "int16"), (2**-15, 0)) for _ in range(2))
    one_operator("MUL", a, b, outputs=Output(dtype, (2**-7, zero_point))).check()


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("output_scale", [1e-4, 0.05, 30])
def test_quantized_division(rng, dtype, output_scale):
    case = quotient_case(rng, dtype, output_scale)
    case.check()
    if dtype == "int8":
        case.check_micro()


def test_division_by_a_quantized_zero_is_refused(backend):
    with pytest.raises(OperatorError, match="the divisor holds a zero"):
        one_operator("DIV", Fed(np.int8([50]), (1, 0)), Fed(np.int8([3]), (1, 3))).run(backend)


@pytest.mark.parametrize(("name", "dtype"), pairs({"ADD SUB MUL SQUARED_DIFFERENCE": "int8 int16"}))
def test_micro(rng, name, dtype):
    quantized_case(rng, name, dtype, ((97, 1), (301,))).check_micro()


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("count", [2, 5])
def test_add_n(rng, dtype, count):
    terms = [Fed(numbers(rng, (3, 17), dtype)) for _ in range(count)]
    one_operator("ADD_N", *terms).check(tolerance=0)


def test_add_n_of_int8(rng):
    terms = [Fed(numbers(rng, (99,), "int8"), (0.1, 7)) for _ in range(3)]
    one_operator("ADD_N", *terms, outputs=Output("int8", (0.23, -4))).check_micro()


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "FLOOR_MOD"])
def test_infinities_and_nan(name):
    one_operator(
        name, Fed(SPECIAL.repeat(SPECIAL.size)), Fed(np.tile(SPECIAL, SPECIAL.size))
    ).check()


def test_floor_div_of_floats_does_not_round_up():
    one_operator("FLOOR_DIV", Fed(np.float32([1, -1, 7])), Fed(np.float32([0.1, 0.1, 2]))).check()


@pytest.mark.parametrize("name", ["DIV", "FLOOR_DIV", "FLOOR_MOD"])
def test_integer_division_by_zero_is_refused(name, backend):
    with pytest.raises(OperatorError, match="the divisor holds a zero"):
        one_operator(name, Fed(np.int32([1, 2])), Fed(np.int32([1, 0]))).run(backend)


def test_shapes_that_do_not_broadcast_are_refused():
    with pytest.raises(OperatorError, match=r"float32\[2\] and .*float32\[3\] do not broadcast"):
        run_op("ADD", np.ones(2, np.float32), np.ones(3, np.float32))


def test_inputs_of_two_types_are_refused():
    with pytest.raises(OperatorError, match="is int32; accepted: float32"):
        run_op("MUL", np.ones(2, np.float32), np.ones(2, np.int32))


def test_int16_factors_with_a_zero_point_are_refused():
    with pytest.raises(OperatorError, match="must have zero point 0"):
        run_op("MUL", np.int16([1]), np.int16([1]), quantization=(0.5, 3))


def test_add_n_does_not_broadcast():
    with pytest.raises(OperatorError, match=r"must have shape \[2\]"):
        run_op("ADD_N", np.ones(2, np.float32), np.ones(1, np.float32))
