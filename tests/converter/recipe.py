"""How to describe a model to convert. TensorFlow arrives as an argument, in the child process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

FORMS = ("float32", "int8", "int16x8", "dynamic_range")
# For loops: calibrating one crashes the converter.
FLOAT_FORMS = ("float32", "float16", "dynamic_range")
# With tensor lists, as loops over a dynamic batch need. LiteRT cannot run these.
LIST_FORMS = ("lists", "lists_dynamic_range")
# For what the converter cannot write in 16 bits, or writes in a way that LiteRT refuses.
WITHOUT_INT16 = ("float32", "int8", "dynamic_range")


@dataclass(frozen=True)
class Input:
    """Floats lie from -1 to 1, and integers from `least` up to `below`. None is a dynamic size."""

    shape: tuple
    dtype: str = "float32"
    below: int = 2
    least: int = 0

    def sample(self, rng, dynamic_size):
        shape = [size or dynamic_size for size in self.shape]
        if self.dtype == "float32":
            return np.asarray(rng.uniform(-1, 1, shape), np.float32)
        return np.asarray(rng.integers(self.least, self.below, shape), self.dtype)


@dataclass(frozen=True)
class Recipe:
    save: Callable  # Takes TensorFlow and a folder for a SavedModel; gives its signatures' keys.
    inputs: tuple
    forms: tuple


def _recipes_of(save):
    """Makes a decorator, which takes Inputs or shapes, and turns a function into a Recipe."""

    def declare(*inputs, forms=FORMS):
        described = tuple(x if isinstance(x, Input) else Input(x) for x in inputs)
        return lambda function: Recipe(partial(save, function, described), described, forms)

    return declare


def _specs(tf, inputs):
    return [tf.TensorSpec(x.shape, x.dtype, f"x{position}") for position, x in enumerate(inputs)]


@_recipes_of
def keras_model(function, inputs, tf, folder):
    """The function takes `keras.layers` and the inputs."""
    keras, rng = tf.keras, np.random.default_rng(0)
    symbols = [keras.Input(batch_shape=x.shape, dtype=x.dtype) for x in inputs]
    model = keras.Model(symbols, function(keras.layers, *symbols))
    for weight in model.weights:  # Biases start as zeros and statistics as ones: that hides faults.
        if len(weight.shape) == 1 and weight.dtype == "float32":
            weight.assign_add(rng.uniform(0, 0.2, weight.shape))
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", lambda *xs: model(list(xs)), _specs(tf, inputs))
    archive.write_out(folder, verbose=False)
    return ["serving_default"]


@_recipes_of
def tf_function(function, inputs, tf, folder):
    """The function takes TensorFlow and the inputs."""
    module = tf.Module()
    module.call = tf.function(lambda *xs: function(tf, *xs), _specs(tf, inputs))
    tf.saved_model.save(module, folder, module.call)
    return ["serving_default"]


@_recipes_of
def tf_module(function, inputs, tf, folder):
    """The function takes TensorFlow and a module to keep state in, and gives signatures by key."""
    module, specs = tf.Module(), _specs(tf, inputs)
    signatures = {key: tf.function(each, specs) for key, each in function(tf, module).items()}
    tf.saved_model.save(module, folder, signatures)
    return list(signatures)
