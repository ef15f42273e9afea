"""Public models give the known answers for real images and audio."""

import json
import pickle
import re

import numpy as np
import pytest

from lucilite import Interpreter, ModelWarning, OperatorError
from lucilite.tools.seeding.seeded_inputs import seeded_inputs
from lucilite.tools.shape_choices import input_shapes

CASES = 15
CAT, DOG = 16, 17

pytestmark = pytest.mark.filterwarnings("ignore::lucilite.ModelWarning")


def opened(corpus, name, backend="auto"):
    return Interpreter(corpus / "models" / f"{name}.tflite", backend=backend)


@pytest.fixture(scope="module")
def cases(corpus):
    listed = json.loads((corpus / "inputs" / "inputs.json").read_text())["cases"]
    assert len(listed) == CASES
    return listed


@pytest.mark.parametrize("number", range(CASES))
def test_a_case_gives_its_known_answer(corpus, cases, backend, number):
    case = cases[number]
    x = np.load(corpus / "inputs" / case["input"])
    outputs = opened(corpus, case["model"], backend).run(x)
    if case["model"] == "ssd_mobilenet_v1_uint8":
        best_first = outputs[1][0]
        assert set(best_first[:5].tolist()) == {CAT, DOG}
    elif case["model"] == "deeplabv3_f32":
        golden = np.load(corpus / "inputs" / "segmentation_golden_257.npy")
        assert (outputs[0][0].argmax(-1) == golden).mean() > 0.99
    else:
        assert outputs[0].argmax() == case["argmax"], case


def test_biases_quantized_along_an_axis_that_they_lack_are_read_with_one_warning(corpus, backend):
    with pytest.warns(ModelWarning, match="axis 0") as warned:
        interpreter = opened(corpus, "person_detect_int8", backend)
    assert len(warned) == 1
    for name, expected in ("person", [-113, 113]), ("no_person", [57, -57]):
        (scores,) = interpreter.run(np.load(corpus / "inputs" / f"{name}_gray_int8.npy"))
        assert scores.tolist() == [expected]


@pytest.mark.slow
def test_the_attention_face_mesh_gives_the_landmarks_of_mediapipe(corpus, backend):
    """LiteRT cannot run it. The expected values are from MediaPipe 0.10.14, on the same pixels."""
    photo = np.load(corpus / "inputs" / "grace_hopper_224_uint8.npy").reshape(1, 224, 224, 3)
    face = photo[:, 26:122, 66:162].repeat(2, 1).repeat(2, 2) / np.float32(255)
    _, *refined, _ = opened(corpus, "mp_face_attention_f16", backend).run(face)
    lips, eyes = [[75.1862, 155.1254]], [[48.9561, 91.4126], [148.8265, 87.7950]]
    irises = [[62.7104, 90.6429], [135.0912, 88.0309]]
    np.testing.assert_allclose([x.ravel()[:2] for x in refined], lips + eyes + irises, atol=1e-3)


def test_one_error_lists_all_the_operators_that_a_model_lacks(corpus):
    name, manifest = "planestrike_agent", json.loads((corpus / "manifest.json").read_text())
    (entry,) = (each for each in manifest if each["name"] == name)
    lacking = [each.split(":")[1] for each in entry["operators"] if each.startswith("CUSTOM:")]
    with pytest.raises(OperatorError) as caught:
        opened(corpus, name).allocate_tensors()
    assert lacking
    assert set(lacking) <= set(re.findall(r"\w+", str(caught.value)))


@pytest.mark.parametrize("name", ["wake_okay_nabu_int8", "precise_gru", "qwen_fc_int4"])
def test_a_pickle_carries_on_from_the_same_state(corpus, name):
    original = opened(corpus, name, "reference")
    shapes = input_shapes(original.model, [])
    original.run(*seeded_inputs(original.model, shapes, seed=1))
    twin, inputs = pickle.loads(pickle.dumps(original)), seeded_inputs(original.model, shapes)
    np.testing.assert_equal(twin.run(*inputs), original.run(*inputs))
