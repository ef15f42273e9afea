"""Edits of the public models in the corpus."""

import os
import warnings
from pathlib import Path

import numpy as np
import pytest

from lucilite import Interpreter, ModelWarning, diff, edit, load_model, serialize_model
from lucilite.tools.oracle.client import MICRO, OPTIMIZED, REFERENCE, XNNPACK, is_installed
from lucilite.tools.seeding.seeded_inputs import seeded_inputs
from tests.support.oracle import litert
from tests.tools.editing.samples import names, ours, shuffled

MODELS = sorted(x.stem for x in Path(os.environ.get("LUCILITE_CORPUS", "none")).glob("models/*"))
WITH_CONTROL_FLOW_OR_STATE = {
    *("captcha_ocr_hybrid", "keyword_svdf_int8", "lyra_encoder", "mnist_lstm_f32", "precise_gru"),
    *("mnist_lstm_int8", "recommend_rnn", "wake_okay_nabu_int8", "micro_audio_frontend"),
}
NOT_IN_LITERT = {"mp_face_attention_f16", "planestrike_agent"}
# The reference kernels refuse the first two, and take seconds for each of the others.
RUNTIMES = {
    **dict.fromkeys(["mp_selfie_seg_f16", "qwen_fc_int4"], XNNPACK),
    **dict.fromkeys(["magenta_style_transfer", "conformer_f32", "basic_pitch_f32"], OPTIMIZED),
    **dict.fromkeys(["deeplabv3_f32", "mp_face_detect_sparse", "mp_hand_landmark_f16"], OPTIMIZED),
    "video_sr_rrn16_f32": OPTIMIZED,
}


@pytest.fixture
def load(corpus):
    def load_quietly(name):
        with warnings.catch_warnings(action="ignore", category=ModelWarning):
            return load_model(corpus / "models" / f"{name}.tflite")

    return load_quietly


def inputs_for(model):
    graph = model.subgraphs[0]
    return seeded_inputs(model, [graph.tensors[index].shape for index in graph.inputs], 0)


def narrowest_cut(graph):
    """The fewest tensors that separate the graph, nearest to its middle: one, if there is one."""
    last_read = {i: at for at, each in enumerate(graph.operators) for i in each.inputs}
    last_read |= dict.fromkeys(graph.outputs, len(graph.operators))
    live, cuts = set(graph.inputs), []
    for at, operator in enumerate(graph.operators):
        if live.intersection(operator.inputs):
            live = {i for i in (*live, *operator.outputs) if last_read.get(i, -1) > at}
            is_last = at == len(graph.operators) - 1 or live <= set(graph.outputs)
            cuts.append((is_last, len(live), abs(at - len(graph.operators) / 2), sorted(live)))
    return min(cuts)[-1]


def assert_same(actual, expected):
    for pair in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(*pair, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(MODELS) - WITH_CONTROL_FLOW_OR_STATE - NOT_IN_LITERT))
def test_the_halves_of_a_model_give_its_result(name, load):
    model = load(name)
    graph, inputs = model.subgraphs[0], inputs_for(model)
    cut = narrowest_cut(graph)
    first, second = edit(model, outputs=cut), edit(model, inputs=cut)
    kept = [
        each.name for each in (first.subgraphs[0].tensors[i] for i in first.subgraphs[0].inputs)
    ]
    used = [x for i, x in zip(graph.inputs, inputs, strict=True) if graph.tensors[i].name in kept]
    assert len(names(second)) < len(names(model))
    runtime = RUNTIMES.get(name, REFERENCE)
    for run in ours, lambda part, arrays: litert.run(serialize_model(part), arrays, runtime):
        assert_same(run(second, run(first, used)), run(model, inputs))


def test_three_operators_of_a_classifier_make_a_small_file(load, command, corpus):
    model = load("mobilenet_v2_uint8")
    third = model.subgraphs[0].operators[2].outputs[0]
    path = corpus / "models" / "mobilenet_v2_uint8.tflite"
    assert command("edit", path, "--outputs", third, "-o", "part.tflite").status == 0
    part = load_model("part.tflite")
    assert (len(names(part)), part.files) == (3, {})
    assert Path("part.tflite").stat().st_size < 6000
    image = corpus / "inputs" / "grace_hopper.bmp"
    assert command("run", "part.tflite", image, "-o", "part.npy").status == 0
    assert command("run", path, image, "--tensor", third, "-o", "inner.npy").status == 0
    assert_same([np.load("part.npy")], [np.load("inner.npy")])


@pytest.mark.slow
@pytest.mark.parametrize("io_type", ["float32", "int8"])
def test_a_classifier_with_other_edges_still_knows_its_images(io_type, load, command, corpus):
    edited = edit(load("mobilenet_v2_int8"), io_type=io_type)
    finished = command("run", edited, corpus / "inputs" / "grace_hopper.bmp", "--top", 1)
    assert "military uniform" in finished.out


@pytest.mark.skipif(not is_installed(MICRO), reason="TFLite Micro is not installed")
def test_tflite_micro_runs_edited_models(load):
    model = load("tiny_resnet_int8")
    features = model.subgraphs[0].operators[7].outputs[0]
    for edited in (
        edit(model, outputs=features, shapes=[(None, (2, 16, 24, 3))], io_type="float32"),
        edit(model, inputs=features, io_type="uint8"),
    ):
        inputs = inputs_for(edited)
        runtime = Interpreter(edited, backend="reference", arithmetic="micro")._runtime
        assert_same(litert.run(serialize_model(edited), inputs, MICRO), runtime.call(0, inputs))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "captcha_ocr_hybrid",
        "kws_basic_lstm",
        "lyra_encoder",
        "mp_face_detect_sparse",
        "mnist_lstm_int8",
        "toy_llm_kv_multisig",
    ],
)
def test_a_rearranged_model_has_the_same_content(name, load, rng):
    assert diff(load(name), shuffled(load(name), rng)).same


def test_quantizing_a_model_changes_no_wiring(load):
    report = diff(load("tiny_resnet_f32"), load("tiny_resnet_int8"))
    kinds = {each.kind for each in report.differences}
    assert kinds >= {"interface", "scales", "weights"}
    assert kinds.isdisjoint({"operators", "wiring"})
