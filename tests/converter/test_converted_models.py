"""What TensorFlow's own converter emits gives LiteRT's results or, with tensor lists, Keras's.

LUCILITE_TENSORFLOW_PYTHON names a Python that has TensorFlow. Without it, this Python serves if it
can, and otherwise the tests skip.
"""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lucilite import Interpreter, load_model, validate
from lucilite.tools.oracle.matching import MODEL_TOLERANCE
from tests.converter.catalogue import RECIPES
from tests.converter.recipe import LIST_FORMS
from tests.support.matching import assert_matches
from tests.support.oracle import litert

pytestmark = pytest.mark.slow

CASES = [f"{name}.{form}" for name, recipe in RECIPES.items() for form in recipe.forms]
WITH_LISTS = [case for case in CASES if case.split(".")[1] in LIST_FORMS]
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def tensorflow_python():
    named = os.environ.get("LUCILITE_TENSORFLOW_PYTHON")
    if not named and not importlib.util.find_spec("tensorflow"):
        pytest.skip("this needs TensorFlow: install it, or set LUCILITE_TENSORFLOW_PYTHON")
    return named or sys.executable


@pytest.fixture(scope="module")
def converted(request, tensorflow_python, tmp_path_factory):
    """A folder with the selected cases. After a crash, a new child takes the ones that are left."""
    folder = tmp_path_factory.mktemp("converted")
    selected = (item for item in request.session.items if item.path == request.path)
    left = sorted({item.callspec.params["case"] for item in selected})
    while left:
        command = [tensorflow_python, "-m", "tests.converter.convert", folder, *left]
        child = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        tried = {path.stem for path in folder.iterdir()}
        assert left[0] in tried, child.stderr
        left = [case for case in left if case not in tried]
    return folder


@pytest.mark.parametrize("case", [case for case in CASES if case not in WITH_LISTS])
def test_three_calls_match_litert(converted, case, backend, rng):
    path, recipe = converted / f"{case}.tflite", RECIPES[case.split(".")[0]]
    assert path.exists(), path.with_suffix(".error").read_text(encoding="utf-8")
    for signature in load_model(path).signatures:
        calls = [
            {f"x{i}": x.sample(rng, dynamic_size=6) for i, x in enumerate(recipe.inputs)}
            for _ in range(3)
        ]
        report = validate(path, *calls, signature=signature.key, backend=backend, oracle=litert)
        # NaN spreads through a model, and would match whatever the kernels did.
        outputs = Interpreter(path, backend=backend).get_signature_runner(signature.key)(**calls[0])
        assert all(np.isfinite(output).all() for output in outputs.values())
        assert report.agrees, report.first_mismatch or report


@pytest.mark.parametrize("case", WITH_LISTS)
def test_recurrent_layers_match_keras_in_generated_code(converted, case, backend):
    path, (name, form) = converted / f"{case}.tflite", case.split(".")
    assert path.exists(), path.with_suffix(".error").read_text(encoding="utf-8")
    interpreter = Interpreter(path, backend=backend)
    assert "FlexTensorListStack" in {x.name for x in interpreter.model.subgraphs[0].operators}
    for inputs, expected in json.loads((converted / f"{name}.json").read_text()):
        arrays = {
            f"x{i}": np.array(inputs[f"x{i}"], x.dtype) for i, x in enumerate(RECIPES[name].inputs)
        }
        outputs = interpreter.get_signature_runner()(**arrays)
        for key, values in expected.items():
            if form == "lists":
                assert_matches(outputs[key], np.float32(values), tolerance=MODEL_TOLERANCE)
            else:  # Keras's weights are not quantized, and 8 bits cost about 1%.
                assert_matches(outputs[key], np.float32(values), tolerance=0.02)
        is_on_numpy = any(each.backend == "reference" for each in interpreter.get_plan())
        assert is_on_numpy == (backend == "reference")
