import pytest

from lucilite import OperatorError
from tests.support.cases import Output
from tests.support.recurrent import (
    REAL_FORMATS,
    Recurrent,
    State,
    random_bias,
    random_weights,
    varying,
)

BATCH, TIME, DEPTH = 3, 4, 9
LEADING_AXES = {"step": (BATCH,), "time_major": (TIME, BATCH), "batch_major": (BATCH, TIME)}


def one_direction(rng, units, dtype):
    matrices = [random_weights(rng, (units, depth), dtype) for depth in (DEPTH, units)]
    return [*matrices, random_bias(rng, units), State((BATCH, units))]


def rnn(rng, form, number_format="float", activation="TANH"):
    dtype, asymmetric = REAL_FORMATS[number_format]
    inputs = [varying((*LEADING_AXES[form], DEPTH)), *one_direction(rng, 5, dtype)]
    options = {"fused_activation_function": activation, "asymmetric_quantize_inputs": asymmetric}
    if form == "step":
        return Recurrent("RNN", inputs, [Output("float32")], options)
    options["time_major"] = form == "time_major"
    return Recurrent("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, [Output("float32")], options)


def bidirectional_rnn(rng, form, number_format, auxiliary, merge):
    forward, dtype = rnn(rng, form, number_format), REAL_FORMATS[number_format][0]
    weights = [random_weights(rng, (units, DEPTH), dtype) for units in (5, 4)]
    inputs = [
        *forward.inputs,
        *one_direction(rng, 4, dtype),
        varying((*LEADING_AXES[form], DEPTH)) if auxiliary else None,
        *(weights if auxiliary == "weighted" else [None, None]),
    ]
    options = {**forward.options, "merge_outputs": merge}
    return Recurrent("BIDIRECTIONAL_SEQUENCE_RNN", inputs, forward.outputs * (2 - merge), options)


@pytest.mark.parametrize("form", LEADING_AXES)
@pytest.mark.parametrize("number_format", REAL_FORMATS)
def test_rnn_matches_litert(rng, form, number_format):
    rnn(rng, form, number_format).check()


@pytest.mark.parametrize("activation", ["NONE", "RELU", "RELU6", "RELU_N1_TO_1", "SIGN_BIT"])
def test_other_activations(rng, activation):
    rnn(rng, "time_major", activation=activation).check()


def test_weights_given_at_run_time(rng):
    rnn(rng, "batch_major").with_fed_weights().check()


@pytest.mark.parametrize("form", ["time_major", "batch_major"])
@pytest.mark.parametrize("number_format", ["float", "symmetric", "asymmetric"])
@pytest.mark.parametrize("auxiliary", [None, "weighted", "backward"])
def test_bidirectional_matches_litert(rng, form, number_format, auxiliary):
    case = bidirectional_rnn(rng, form, number_format, auxiliary, merge=False)
    case.check()
    case.check_merged()


def test_merged_outputs_match_litert(rng):
    bidirectional_rnn(rng, "time_major", "float", None, merge=True).check()


def test_an_input_of_another_depth_is_refused(rng):
    with pytest.raises(OperatorError, match=r"input weights .* must have shape \[5, 2\]"):
        rnn(rng, "step").with_input(0, varying((BATCH, 2))).run()


def test_auxiliary_weights_without_their_input_are_refused(rng):
    with pytest.raises(OperatorError, match="it has no auxiliary input"):
        bidirectional_rnn(rng, "time_major", "float", "weighted", True).with_input(9, None).run()
