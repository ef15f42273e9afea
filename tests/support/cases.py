"""Make small models, and run them on every backend and on LiteRT."""

import importlib.util
import zlib
from dataclasses import dataclass, replace

import numpy as np
import pytest

from lucilite import Interpreter, ModelBuilder, serialize_model
from lucilite.interpreter.validation.matching import OPERATOR_TOLERANCE
from lucilite.interpreter.validation.oracle import MICRO, REFERENCE
from lucilite.models import ElementType
from tests.support.matching import assert_matches
from tests.support.oracle import litert

BACKENDS = ("reference", "cpu") if importlib.util.find_spec("llvmlite") else ("reference",)


@dataclass
class Fed:
    """An input that arrives at run time."""

    values: np.ndarray
    quantization: tuple | None = None
    dtype: str | None = None  # For types that NumPy lacks, such as "int4".


@dataclass
class Constant(Fed):
    """An input that is stored in the model. Plain arrays and lists are taken as such too."""


@dataclass
class Output:
    dtype: object = None  # None: the first input's type and, unless given, its quantization.
    quantization: tuple | None = None
    shape: tuple | None = None


@dataclass
class Case:
    model: object
    inputs: list

    def run(self, backend="auto", **settings):
        return run_model(self.model, self.inputs, backend=backend, **settings)

    def oracle(self, resolver=REFERENCE):
        return litert.run(serialize_model(self.model), self.inputs, resolver)

    def check_micro(self, tolerance=OPERATOR_TOLERANCE):
        """With micro arithmetic, every backend gives TFLite Micro's outputs."""
        if not importlib.util.find_spec("tflite_micro"):
            pytest.skip("tflite-micro is not installed; the extra `micro` brings it")
        # TFLite Micro infers no shapes, so the file has to state them.
        main, *others = self.model.subgraphs
        tensors = list(main.tensors)
        for index, output in zip(main.outputs, self.run("reference"), strict=True):
            tensors[index] = replace(tensors[index], shape=output.shape)
        shaped = replace(self.model, subgraphs=(replace(main, tensors=tuple(tensors)), *others))
        self.check(Case(shaped, self.inputs).oracle(MICRO), tolerance, arithmetic="micro")

    def check(self, expected=None, tolerance=OPERATOR_TOLERANCE, **settings):
        """Every backend gives the expected outputs, which are LiteRT's unless given."""
        expected = self.oracle() if expected is None else expected
        for backend in BACKENDS:
            for actual, wanted in zip(self.run(backend, **settings), expected, strict=True):
                try:
                    assert_matches(actual, np.asarray(wanted), tolerance)
                except AssertionError as error:
                    error.add_note(f"on the {backend} backend")
                    raise

    def placements(self, backend="cpu"):
        plan = Interpreter(model_content=self.model, backend=backend).get_plan()
        return [placement.backend for placement in plan]


def one_operator(name, /, *inputs, outputs=None, **options):
    """A case with one operator. `outputs` is an Output or a list of them."""
    builder = ModelBuilder()
    handles = [_add_input(builder, item) for item in inputs]
    first = inputs[0] if inputs and isinstance(inputs[0], Fed) else Fed(np.float32(0))
    written = []
    for output in outputs if isinstance(outputs, list) else [outputs or Output()]:
        if output.dtype is None:
            like_first = first.dtype or first.values.dtype
            output = Output(like_first, output.quantization or first.quantization, output.shape)
        written.append(builder.tensor(output.shape, output.dtype, output.quantization))
    builder.add_operator(name, handles, written, **options)
    return Case(builder.build(*written), [item.values for item in inputs if type(item) is Fed])


def _add_input(builder, item):
    if isinstance(item, Constant):
        return builder.constant(item.values, item.dtype, item.quantization)
    if isinstance(item, Fed):
        return builder.input(item.values.shape, item.dtype or item.values.dtype, item.quantization)
    return item


def run_model(model, inputs, **settings):
    return invoke(Interpreter(model_content=model, **settings), inputs)


def invoke(interpreter, inputs):
    """One call in LiteRT's manner, with the inputs resized to the arrays."""
    indices = [detail["index"] for detail in interpreter.get_input_details()]
    for index, array in zip(indices, inputs, strict=True):
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in zip(indices, inputs, strict=True):
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    outputs = interpreter.get_output_details()  # get_tensor gives rank 0 as a scalar.
    return [interpreter.tensor(detail["index"])().copy() for detail in outputs]


def seeded(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def random_shape(rng, rank, largest=6):
    return tuple(rng.integers(1, largest + 1, rank).tolist())


def random_values(rng, shape, dtype):
    """Integers over their whole range, and floats of a few units."""
    element_type = ElementType.of(dtype)
    dtype = element_type.dtype
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu" and not str(element_type).startswith(("bfloat", "float")):
        return np.asarray(rng.integers(*element_type.limits, shape, dtype, endpoint=True))
    values = rng.normal(0, 3, shape)
    return np.asarray(values + 1j * rng.normal(0, 3, shape) if dtype.kind == "c" else values, dtype)


def random_quantization(rng, dtype, scale=None):
    """A scale near the given one and a zero point, for the three quantized types; else None."""
    if str(ElementType.of(dtype)) not in ("int8", "uint8", "int16"):
        return None
    if np.dtype(dtype) == np.int16:
        return (scale or 2e-4) * rng.uniform(0.5, 2), 0
    return (scale or 0.05) * rng.uniform(0.5, 2), int(rng.integers(*ElementType.of(dtype).limits))


def random_input(rng, shape, dtype, scale=None, kind=Fed):
    values = random_values(rng, shape, dtype)
    return kind(values, random_quantization(rng, dtype, scale), str(ElementType.of(dtype)))


def random_output(rng, dtype, scale=None):
    return Output(dtype, random_quantization(rng, dtype, scale))
