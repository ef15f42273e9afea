"""Convert recipes with TensorFlow: `python -m tests.converter.convert FOLDER NAME.FORM...`.

Each leaves NAME.FORM.tflite or, if the converter refuses or crashes, NAME.FORM.error. A form
with tensor lists also leaves NAME.json: the inputs of some calls, each with TensorFlow's outputs.
"""

import json
import sys
import traceback
from functools import cache
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.converter.catalogue import RECIPES
from tests.converter.recipe import LIST_FORMS

CALIBRATION_SAMPLES = 8
DYNAMIC_SIZES = (1, 5, 3)


@cache
def saved_model(name, folder):
    """Its path, and the keys of its signatures."""
    tf.keras.utils.set_random_seed(1)
    path = str(folder / name)
    return path, RECIPES[name].save(tf, path)


def calibration(inputs, keys):
    rng = np.random.default_rng(0)
    for key in keys * CALIBRATION_SAMPLES:
        yield key, {f"x{i}": x.sample(rng, dynamic_size=4) for i, x in enumerate(inputs)}


@cache
def record_calls(name, folder):
    model = tf.saved_model.load(saved_model(name, folder)[0])
    rng, calls = np.random.default_rng(0), []
    for size in DYNAMIC_SIZES:
        inputs = {f"x{i}": x.sample(rng, size) for i, x in enumerate(RECIPES[name].inputs)}
        outputs = model.signatures["serving_default"](**inputs)
        calls.append(tf.nest.map_structure(lambda x: np.asarray(x).tolist(), (inputs, outputs)))
    (folder / f"{name}.json").write_text(json.dumps(calls))


def convert(name, form, folder):
    path, keys = saved_model(name, folder)
    converter, ops = tf.lite.TFLiteConverter.from_saved_model(path), tf.lite.OpsSet
    if form in LIST_FORMS:  # As the converter's own error message advises.
        converter.target_spec.supported_ops = [ops.TFLITE_BUILTINS, ops.SELECT_TF_OPS]
        converter._experimental_lower_tensor_list_ops = False
        record_calls(name, folder)
    if form not in ("float32", "lists"):
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if form in ("int8", "int16x8"):
        converter.representative_dataset = lambda: calibration(RECIPES[name].inputs, keys)
    if form == "int16x8":
        wide = ops.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide, ops.TFLITE_BUILTINS]
    return converter.convert()


def main(folder, cases):
    for case in cases:
        failure = folder / f"{case}.error"
        failure.write_text("the converter crashed")
        try:
            (folder / f"{case}.tflite").write_bytes(convert(*case.split("."), folder))
            failure.unlink()
        except Exception:
            failure.write_text(traceback.format_exc(), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
