"""Public models on real pictures and sounds, with no option but what a user would give."""

import json

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def run_real(run, corpus):
    def run_model(model, source, *words):
        paths = corpus / "models" / f"{model}.tflite", corpus / "inputs" / source
        finished = run(*paths, *words)
        assert finished.status == 0, finished.err
        return finished.out.splitlines()

    return run_model


def test_a_cheeseburger(run_real, corpus):
    labels = corpus / "inputs" / "imagenet_labels.txt"
    lines = run_real("mobilenet_v2_uint8", "burger_224.png", "--labels", labels)
    assert len(lines) == 6
    assert lines[1].endswith("cheeseburger")


def test_speech(run_real):
    assert run_real("yamnet", "speech.wav")[1].endswith("Speech")


def test_cats_and_a_dog(run_real):
    found = [line.split()[1] for line in run_real("ssd_mobilenet_v1_uint8", "cats_and_dogs.jpg")]
    assert found[1:5] == ["cat", "cat", "cat", "dog"]


@pytest.mark.slow
def test_the_corpus_classifiers_from_arrays_and_from_the_original_files(run_real, corpus):
    cases = json.loads((corpus / "inputs" / "inputs.json").read_text())["cases"]
    cases = [case for case in cases if "argmax" in case]
    assert cases
    for case in cases:
        # Pictures that hold signed bytes where their pixels should be are not what they seem.
        is_plain = ":" not in case["made_from"] and "reinterpreted" not in case["preprocessing"]
        for source in (case["input"], case["made_from"])[: 1 + is_plain]:
            assert run_real(case["model"], source)[1].split()[0] == str(case["argmax"]), source


@pytest.mark.slow
def test_a_segmentation(run_real, corpus):
    run_real("deeplabv3_f32", "segmentation_input.jpg", "-o", "classes.png")
    golden = np.load(corpus / "inputs" / "segmentation_golden_257.npy")
    assert np.mean(np.asarray(Image.open("classes.png")) == golden) > 0.99
