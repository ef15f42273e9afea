"""Cases with state: models of one recurrent operator, which are called several times in a row."""

import importlib.util
from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from lucilite import Interpreter, ModelBuilder, serialize_model
from lucilite.interpreter.validation.oracle import MICRO, REFERENCE
from lucilite.models import ElementType
from lucilite.models.builder import as_quantization
from lucilite.models.graph import Tensor
from tests.support.cases import BACKENDS, Constant, Fed, random_values
from tests.support.matching import assert_matches
from tests.support.oracle import litert

CALLS = 3

# The type of the weights, and whether inputs are quantized asymmetrically.
REAL_FORMATS = {
    "float": ("float32", False),
    "symmetric": ("int8", False),
    "asymmetric": ("int8", True),
    "uint8": ("uint8", False),
}


@dataclass
class State:
    shape: tuple
    dtype: str = "float32"
    quantization: tuple | None = None


@dataclass
class Varying(Fed):
    """An input whose values are drawn anew for each call."""


@dataclass
class Recurrent:
    name: str
    inputs: list
    outputs: list
    options: dict
    intermediates: list = field(default_factory=list)  # Their quantization.

    def model(self):
        builder = ModelBuilder()
        inputs = [_add(builder, item) for item in self.inputs]
        outputs = [builder.tensor(o.shape, o.dtype, o.quantization) for o in self.outputs]
        between = [builder.tensor((0,), "int8", each) for each in self.intermediates]
        builder.add_operator(self.name, inputs, outputs, intermediates=between, **self.options)
        # States are outputs too: they are wider than an 8-bit output, so they hide less.
        pairs = zip(inputs, self.inputs, strict=True)
        states = [handle for handle, item in pairs if isinstance(item, State)]
        return serialize_model(builder.build(*outputs, *states))

    def calls(self):
        rng = np.random.default_rng(0)
        fed = [item for item in self.inputs if type(item) in (Fed, Varying)]
        return [[_drawn(rng, item) for item in fed] for _ in range(CALLS)]

    def run(self, backend="reference", **settings):
        interpreter = Interpreter(model_content=self.model(), backend=backend, **settings)
        interpreter.allocate_tensors()
        results = []
        for inputs in self.calls():
            for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
                interpreter.set_tensor(detail["index"], array)
            interpreter.invoke()
            details = interpreter.get_output_details()
            results.append([interpreter.get_tensor(detail["index"]) for detail in details])
        return results

    def oracle(self, resolver=REFERENCE):
        return litert.run_calls(self.model(), self.calls(), resolver)

    def check(self, expected=None, **settings):
        """On every backend, each call gives the expected outputs, by default LiteRT's."""
        expected = self.oracle() if expected is None else expected
        assert np.unique(expected[-1][0]).size > 1, "a constant output proves nothing"
        for backend in BACKENDS:
            for outputs, wanted in zip(self.run(backend, **settings), expected, strict=True):
                for pair in zip(outputs, wanted, strict=True):
                    assert_matches(*pair)

    def check_micro(self, arithmetic="micro"):
        if not importlib.util.find_spec("tflite_micro"):
            pytest.skip("tflite-micro is not installed; the extra `micro` brings it")
        self.check(self.oracle(MICRO), arithmetic=arithmetic)

    def check_merged(self):
        """For where LiteRT fails to merge the two directions' outputs itself."""
        expected = [[np.concatenate(call[:2], -1), *call[2:]] for call in self.oracle()]
        options = {**self.options, "merge_outputs": True}
        replace(self, outputs=self.outputs[:1], options=options).check(expected)

    def with_input(self, position, item):
        return replace(self, inputs=[*self.inputs[:position], item, *self.inputs[position + 1 :]])

    def with_fed_weights(self):
        def fed(item):
            return Fed(item.values, item.quantization) if type(item) is Constant else item

        return replace(self, inputs=[fed(item) for item in self.inputs])


def varying(shape, dtype="float32", quantization=None):
    return Varying(np.zeros(shape, dtype), quantization)


def random_weights(rng, shape, dtype="float32", reach=None):
    """Weights of a size that keeps sums near 1, unless `reach` gives the largest."""
    reach = (reach or shape[-1] ** -0.5) * rng.uniform(0.7, 1.4)
    if dtype == "float32":
        return Constant(rng.uniform(-reach, reach, shape).astype(dtype))
    most = 2**15 - 1 if dtype == "int16" else 127
    return Constant(rng.integers(-most, most + 1, shape).astype(dtype), (reach / most, 0))


def random_bias(rng, size, dtype="float32", scale=None):
    real = rng.uniform(-1, 1, size)
    return Constant((real / (scale or 1)).astype(dtype), scale and (scale, 0))


def _drawn(rng, item):
    values = item.values
    return random_values(rng, values.shape, values.dtype) if type(item) is Varying else values


def _add(builder, item):
    if isinstance(item, State):
        quantization = as_quantization(item.quantization)
        variable = Tensor("", ElementType.of(item.dtype), item.shape, None, quantization)
        return builder.add_tensor(replace(variable, is_variable=True))
    if isinstance(item, Constant):
        return builder.constant(item.values, None, item.quantization)
    return item and builder.input(item.values.shape, item.values.dtype, item.quantization)
