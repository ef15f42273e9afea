"""The same scripts see the same things, and the same types of error, on LiteRT and on lucilite."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import lucilite.interpreter
from lucilite import serialize_model
from tests.interpreter import samples, user_scripts

MISTAKES = [name for mistakes in user_scripts.MISTAKES.values() for name in mistakes]


def on_litert(models, answer, *names):
    command = [sys.executable, "-P", user_scripts.__file__, models, answer, *names]
    child = subprocess.run(command, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return pickle.loads(answer.read_bytes())


def leaves(value, path=""):
    """Each part of a nested value in order, with its type, under the path that leads to it."""
    if isinstance(value, np.ndarray):
        yield path, value.dtype, value.shape, value.tolist()
    elif isinstance(value, dict | list | tuple):
        yield path, type(value)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}/{key}")
    else:
        yield path, type(value), value


def assert_same(ours, literts):
    for our_part, literts_part in zip(leaves(ours), leaves(literts), strict=True):
        assert our_part == literts_part


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    models = {
        "plain": samples.plain(),
        "kinds": samples.every_kind_of_tensor(),
        "signatures": samples.two_signatures(),
        "state": samples.with_variable_tensor(),
        "passthrough": samples.passthrough(),
        "custom": samples.chain("Unheard"),
    }
    for name, model in models.items():
        (folder / name).write_bytes(serialize_model(model))
    (folder / "truncated").write_bytes(serialize_model(samples.plain())[:200])
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    return on_litert(folder, folder / "answer")


@pytest.fixture(scope="module")
def raised(folder):
    return user_scripts.errors(lucilite.interpreter, folder)


@pytest.mark.parametrize("name", user_scripts.SCRIPTS)
def test_a_script_sees_the_same(folder, expected, name):
    seen = user_scripts.SCRIPTS[name](lucilite.interpreter, folder)
    assert_same(seen, expected[name])


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_raises_what_litert_raises(expected, raised, name):
    assert expected["errors"][name][0] in raised[name]


def test_real_models_are_described_alike(corpus, tmp_path):
    names = ["mp_face_detect_sparse", "wake_okay_nabu_int8", "precise_gru", "qwen_fc_int4"]
    files = [f"{name}.tflite" for name in names]
    for name, expected in on_litert(corpus / "models", tmp_path / "answer", *files).items():
        interpreter = lucilite.Interpreter(corpus / "models" / name)
        assert_same(user_scripts.described(interpreter), expected)
