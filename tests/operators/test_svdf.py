from dataclasses import replace

import pytest

from lucilite import OperatorError
from tests.support.cases import Output, random_quantization
from tests.support.recurrent import (
    REAL_FORMATS,
    Recurrent,
    State,
    random_bias,
    random_weights,
    varying,
)

BATCH, DEPTH, UNITS = 3, 11, 20


def real_svdf(rng, number_format="float", rank=2, memory=2, activation="NONE"):
    dtype, asymmetric = REAL_FORMATS[number_format]
    inputs = [
        varying((BATCH, DEPTH)),
        random_weights(rng, (UNITS * rank, DEPTH), dtype),
        random_weights(rng, (UNITS * rank, memory), dtype),
        random_bias(rng, UNITS),
        State((BATCH, UNITS * rank * memory)),
    ]
    options = {"fused_activation_function": activation, "asymmetric_quantize_inputs": asymmetric}
    output = Output("float32", shape=(BATCH, UNITS))
    return Recurrent("SVDF", inputs, [output], {"rank": rank, **options})


def integer_svdf(rng, rank, memory, state_type="int16", batch=BATCH):
    scale, zero_point = (3e-4, 0) if state_type == "int16" else (0.08, 5)
    times = random_weights(rng, (UNITS * rank, memory), state_type)
    inputs = [
        varying((batch, DEPTH), "int8", random_quantization(rng, "int8")),
        random_weights(rng, (UNITS * rank, DEPTH), "int8"),
        times,
        random_bias(rng, UNITS, "int32", scale * times.quantization[0]),
        State((batch, UNITS * rank * memory), state_type, (scale, zero_point)),
    ]
    output = Output("int8", (rng.uniform(0.02, 0.05), -9), (batch, UNITS))
    return Recurrent("SVDF", inputs, [output], {"rank": rank, "fused_activation_function": "RELU"})


@pytest.mark.parametrize("number_format", REAL_FORMATS)
@pytest.mark.parametrize(
    ("rank", "memory", "activation"), [(1, 1, "NONE"), (1, 5, "RELU"), (3, 2, "TANH")]
)
def test_float_and_hybrid_match_litert(rng, number_format, rank, memory, activation):
    real_svdf(rng, number_format, rank, memory, activation).check()


@pytest.mark.parametrize(("rank", "memory"), [(1, 1), (1, 5), (3, 2)])
def test_int8_matches_litert(rng, rank, memory):
    case = integer_svdf(rng, rank, memory, batch=200)
    case.check()
    case.with_input(3, None).check()


def test_no_bias_and_weights_given_at_run_time(rng):
    real_svdf(rng).with_input(3, None).with_fed_weights().check()


def test_float_matches_micro(rng):
    real_svdf(rng, activation="RELU").check_micro()


@pytest.mark.parametrize("state_type", ["int16", "int8"])
def test_int8_matches_micro(rng, state_type):
    integer_svdf(rng, 2, 2, state_type, batch=200).check_micro()


@pytest.mark.parametrize("rank", [0, -1, 3])
def test_a_rank_that_does_not_divide_the_filters_is_refused(rng, rank):
    with pytest.raises(OperatorError, match=f"rank is {rank}; it must divide the 40 filters"):
        replace(real_svdf(rng), options={"rank": rank}).run()
