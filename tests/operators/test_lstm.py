from dataclasses import replace

import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Constant, Output, random_values
from tests.support.recurrent import (
    REAL_FORMATS,
    Recurrent,
    State,
    random_bias,
    random_weights,
    varying,
)

SEQUENCE, BOTH_WAYS = "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"
FORMS = ["step", "time_major", "batch_major"]
FEATURES = [
    "",
    "coupled",
    "peephole",
    "projection",
    "norm",
    "clip",
    "coupled peephole projection bias clip",
    "peephole projection bias norm clip",
    "coupled peephole norm",
]
BATCH, TIME, DEPTH = 3, 4, 7


def of_gates(features, make):
    return [None if "coupled" in features else make(), make(), make(), make()]


def parameters(rng, features, depth, cells, units, dtype, peephole_type, bias):
    """The 17 weights and biases of one LSTM."""
    peepholes = of_gates(features, lambda: random_weights(rng, (cells,), peephole_type, 0.5))[:3]
    return [
        *of_gates(features, lambda: random_weights(rng, (cells, depth), dtype)),
        *of_gates(features, lambda: random_weights(rng, (cells, units), dtype)),
        *(peepholes if "peephole" in features else [None] * 3),
        *of_gates(features, lambda: bias(cells)),
        random_weights(rng, (units, cells), dtype, 1) if "projection" in features else None,
        bias(units) if "bias" in features else None,
    ]


def real_parameters(rng, features, depth, cells, units, dtype):
    return parameters(
        rng, features, depth, cells, units, dtype, dtype, lambda n: random_bias(rng, n)
    )


def norms(rng, features, cells, dtype):
    if "norm" not in features:
        return [None] * 4
    return of_gates(features, lambda: random_weights(rng, (cells,), dtype, 1))


def options_for(features, form, **others):
    clips = {"cell_clip": 0.7, "proj_clip": 0.4} if "clip" in features else {}
    order = {} if form == "step" else {"time_major": form == "time_major"}
    return {"fused_activation_function": "TANH", **clips, **order, **others}


def leading_axes(form, batch=BATCH):
    return {"step": (batch,), "time_major": (TIME, batch), "batch_major": (batch, TIME)}[form]


def real_lstm(rng, form, features="", number_format="float", **options):
    dtype, asymmetric = REAL_FORMATS[number_format]
    cells, units = 6, 5 if "projection" in features else 6
    inputs = [
        varying((*leading_axes(form), DEPTH)),
        *real_parameters(rng, features, DEPTH, cells, units, dtype),
        State((BATCH, units)),
        State((BATCH, cells)),
        *norms(rng, features, cells, "float32"),
    ]
    output = Output("float32", shape=(*leading_axes(form), units))
    options = options_for(features, form, asymmetric_quantize_inputs=asymmetric, **options)
    return Recurrent("LSTM" if form == "step" else SEQUENCE, inputs, [output], options)


def integer_lstm(rng, form, features="", cell_bits=3, dtype="int8", projected=33, batch=BATCH):
    cells, units = 37, projected if "projection" in features else 37

    def quantized(reach):
        if dtype == "int16":
            return reach * rng.uniform(0.7, 1.4) / 2**15, 0
        return reach * rng.uniform(0.7, 1.4) / 2**7, int(rng.integers(-20, 20))

    def bias(size):
        return random_bias(rng, size, *(("int32", 2e-4) if dtype == "int8" else ("int64", 1e-6)))

    hidden = quantized(0.8)
    inputs = [
        varying((*leading_axes(form, batch), DEPTH), dtype, quantized(6)),
        *parameters(rng, features, DEPTH, cells, units, "int8", "int16", bias),
        State((batch, units), dtype, hidden),
        State((batch, cells), "int16", (2.0 ** (cell_bits - 15), 0)),
        *norms(rng, features, cells, "int16"),
    ]
    gates = [(rng.uniform(1e-4, 4e-4), 0) for _ in range(4)]
    return Recurrent(
        "LSTM" if form == "step" else SEQUENCE,
        inputs,
        [Output(dtype, hidden, (*leading_axes(form, batch), units))],
        options_for(features, form),
        [*gates, quantized(0.6) if "projection" in features else hidden],
    )


def narrow_lstm(rng, features="", batch=BATCH):
    case = integer_lstm(rng, "step", f"{features} projection bias norm", 0, batch=batch)
    case = case.with_input(16, random_weights(rng, (33, 37), "int8", 0.5))
    scales = rng.uniform(0.7, 1.4, (4, 3)) * [3e-4, 0.03, 0.004]
    return replace(case, intermediates=[(s, int(rng.integers(-20, 20))) for s in scales.flat])


def bidirectional_lstm(rng, form, features, number_format, auxiliary, merge, batch=BATCH):
    dtype, asymmetric = REAL_FORMATS[number_format]
    cells, units = 6, 4 if "projection" in features else 6
    other_depth = 3 if auxiliary == "weighted" else DEPTH
    inputs = [varying((*leading_axes(form, batch), DEPTH))]
    for _ in range(2):
        inputs += real_parameters(rng, features, DEPTH, cells, units, dtype)
    inputs += [State((batch, units)), State((batch, cells))] * 2
    inputs.append(varying((*leading_axes(form, batch), other_depth)) if auxiliary else None)
    for _ in range(2):
        weights = of_gates(features, lambda: random_weights(rng, (cells, other_depth), dtype))
        inputs += weights if auxiliary == "weighted" else [None] * 4
    options = options_for(
        features, form, asymmetric_quantize_inputs=asymmetric, merge_outputs=merge
    )
    return Recurrent(BOTH_WAYS, inputs, [Output("float32")] * (2 - merge), options)


def basic_lstm(rng, dtype, units=24):
    shape = (4 * units, DEPTH + units)
    if dtype == "float32":
        narrow = wide = ("float32", None)
        weights, bias = random_weights(rng, shape), random_bias(rng, 4 * units)
    else:
        narrow, wide = ("uint8", (1 / 128, 128)), ("int16", (2**-11, 0))
        scale = rng.uniform(0.004, 0.01)
        weights = Constant(random_values(rng, shape, "uint8"), (scale, 121))
        bias = random_bias(rng, 4 * units, "int32", scale / 128)
    hidden, cell = State((BATCH, units), *narrow), State((BATCH, units), *wide)
    inputs = [varying((BATCH, DEPTH), *narrow), hidden, weights, bias, cell]
    options = {"kernel_type": "BASIC", "fused_activation_function": "TANH"}
    return Recurrent("LSTM", inputs, [Output(*narrow), Output(*wide)] * 2, options)


@pytest.mark.parametrize(("form", "features"), list(zip(FORMS * 3, FEATURES, strict=True)))
@pytest.mark.parametrize("number_format", REAL_FORMATS)
def test_float_and_hybrid_match_litert(rng, form, features, number_format):
    real_lstm(rng, form, features, number_format).check()


@pytest.mark.parametrize("activation", ["RELU", "RELU6", "RELU_N1_TO_1", "SIGN_BIT"])
def test_other_activations(rng, activation):
    case = real_lstm(rng, "time_major", "projection bias", fused_activation_function=activation)
    case.check()


def test_no_activation_is_the_identity(rng):
    case = real_lstm(rng, "step", fused_activation_function="NONE")
    for position, small in [(3, 0.01), (7, 0.01), (14, 0.1)]:  # So that no clamp is reached.
        case = case.with_input(position, Constant(case.inputs[position].values * np.float32(small)))
    clamped = replace(case, options={"fused_activation_function": "RELU_N1_TO_1"})
    case.check(clamped.oracle())


@pytest.mark.parametrize("number_format", ["float", "symmetric", "asymmetric"])
@pytest.mark.parametrize("positions", [(5, 6, 7, 8), (6, 8)])
def test_diagonal_recurrent_weights(rng, number_format, positions):
    case = real_lstm(rng, "batch_major", "", number_format, diagonal_recurrent_tensors=True)
    for position in positions:
        case = case.with_input(position, random_weights(rng, (6,)))
    case.check()


def test_the_form_with_twenty_inputs(rng):
    case = real_lstm(rng, "step")
    replace(case, inputs=case.inputs[:20]).check()


@pytest.mark.parametrize("make", [real_lstm, integer_lstm])
def test_weights_given_at_run_time(rng, make):
    case = make(rng, "time_major", "peephole projection bias norm")
    case.with_fed_weights().check(case.oracle())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("features", FEATURES)
def test_int8_matches_litert(rng, form, features):
    integer_lstm(rng, form, features).check()


@pytest.mark.parametrize("cell_bits", range(7))
def test_every_scale_of_the_cell_state(rng, cell_bits):
    integer_lstm(rng, "time_major", "", cell_bits, batch=40).check()


@pytest.mark.parametrize("features", ["coupled", "coupled clip", "peephole"])
def test_int8_with_twelve_intermediates_matches_litert(rng, features):
    narrow_lstm(rng, features, batch=200).check()


def test_twelve_intermediates_without_layer_norm_are_refused(rng):
    case = narrow_lstm(rng)
    with pytest.raises(OperatorError, match="with 12 intermediates it needs layer normalization"):
        replace(case, inputs=case.inputs[:20]).run()


def test_layer_norm_from_no_variance_to_saturated_sums(rng):
    case = integer_lstm(rng, "step", "norm", batch=100)
    case.intermediates[:4] = [(scale, 0) for scale in (0.5, 1.5, 1e-5, 50)]
    case.check()


def test_peepholes_round_ties_as_litert_does(rng):
    case = integer_lstm(rng, "time_major", "peephole", batch=10)
    for position in (9, 10, 11):
        coarse = Constant(rng.integers(-3, 4, 37).astype(np.int16), (0.2, 0))
        case = case.with_input(position, coarse)
    case.check()


@pytest.mark.parametrize("form", FORMS[1:])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize(("features", "cell_bits"), [("", 0), ("clip", 3), ("", 4), ("", 6)])
def test_integers_match_micro(rng, form, dtype, features, cell_bits):
    case = integer_lstm(rng, form, features, cell_bits, dtype, batch=30)
    case.check_micro("micro" if dtype == "int8" else "litert")


def test_float_matches_micro(rng):
    real_lstm(rng, "batch_major", "clip").check_micro()


def test_int16_with_optional_parts_is_refused(rng):
    with pytest.raises(OperatorError, match="for int16 it takes no coupled gates"):
        integer_lstm(rng, "time_major", "peephole", dtype="int16").run()


@pytest.mark.parametrize("form", FORMS[1:])
@pytest.mark.parametrize("number_format", ["float", "symmetric", "asymmetric"])
@pytest.mark.parametrize("auxiliary", [None, "weighted", "backward"])
@pytest.mark.parametrize(
    ("features", "merge"), [("", True), ("coupled peephole projection bias clip", False)]
)
def test_bidirectional_matches_litert(rng, form, features, number_format, auxiliary, merge):
    batch = 1 if merge and form == "batch_major" else BATCH  # LiteRT would overrun its state.
    bidirectional_lstm(rng, form, features, number_format, auxiliary, merge, batch).check()


def test_merged_outputs_are_the_two_side_by_side(rng):
    bidirectional_lstm(rng, "batch_major", "projection", "float", None, False).check_merged()


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_the_basic_kernel_matches_litert(rng, dtype):
    basic_lstm(rng, dtype).check()


@pytest.mark.parametrize(
    ("position", "item", "message"),
    [
        (2, None, "no input weights of the forget gate"),
        (1, None, "recurrent weights for the input gate, but no input weights"),
        (7, Constant(np.zeros((6, 5), "f")), r"recurrent weights of the cell gate .* \[6, 6\]"),
        (10, Constant(np.zeros(6, "f")), "no peephole weights of the input gate"),
        (13, Constant(np.zeros(6, "i")), "bias of the forget gate .* is int32; accepted: float32"),
        (17, Constant(np.zeros(6, "f")), "no projection weights"),
        (18, Constant(np.zeros((3, 6), "f")), "output state .* must be a variable tensor"),
        (19, State((2, 6)), "cell state .* must hold 6 values for each of a batch of 3"),
        (24, None, "25 inputs; it takes 20 or 24"),
    ],
)
def test_a_wrong_input_is_refused_by_name(rng, position, item, message):
    with pytest.raises(OperatorError, match=message):
        real_lstm(rng, "time_major").with_input(position, item).run()


def test_weights_with_a_scale_for_each_channel_are_refused(rng):
    weights = Constant(np.ones((6, DEPTH), np.int8), (np.linspace(0.1, 0.2, 6), 0, 0))
    with pytest.raises(OperatorError, match="needs one scale and zero point; it has 6 scales"):
        real_lstm(rng, "step", "", "symmetric").with_input(2, weights).run()


def test_a_negative_clip_is_refused(rng):
    with pytest.raises(OperatorError, match=r"cell_clip is -1\.0"):
        real_lstm(rng, "step", cell_clip=-1.0).run()


@pytest.mark.parametrize("cell_bits", [-1, 2.5, 7])
def test_other_scales_of_the_cell_state_are_refused(rng, cell_bits):
    with pytest.raises(OperatorError, match="accepted: a power of two"):
        integer_lstm(rng, "step", "", cell_bits).run()


def test_int8_peepholes_with_a_widening_projection_are_refused(rng):
    with pytest.raises(OperatorError, match="37 cells and 40 outputs"):
        integer_lstm(rng, "step", "peephole projection", projected=40).run()


def test_int8_without_intermediates_is_refused(rng):
    with pytest.raises(OperatorError, match="0 intermediates; int8 calls for 5"):
        replace(integer_lstm(rng, "time_major"), intermediates=[]).run()
