"""Choose the input of a self-test, the outputs that it expects, and how far they may be off."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lucilite.compiler.cpu.standalone.arena_functions import SelfTest
from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.errors import UsageError
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Shape
from lucilite.tools.exporting.interface import numpy_dtype
from lucilite.tools.oracle.matching import MODEL_TOLERANCE
from lucilite.tools.ports import EntryPoint
from lucilite.tools.seeding.seeded_inputs import blaming_seeded_values, seeded_inputs

_MARGIN = 4  # Another processor rounds in yet another way than those that are tried here.
_SEEDS = 3
_REMEDY = "export it without a self-test"


def self_test_for(entry: EntryPoint, shapes: Sequence[Shape]) -> SelfTest:
    """Try another input if no output is large enough to stand out from its tolerance."""
    for seed in range(_SEEDS):
        inputs = seeded_inputs(entry.model, shapes, seed, entry.subgraph, entry.limits)
        with blaming_seeded_values(_REMEDY):
            test = _self_test_with(entry, inputs)
        pairs = zip(test.outputs, test.tolerances, strict=True)
        if any(not tolerance or tolerance < _largest(values) for values, tolerance in pairs):
            return test
    raise UsageError(
        f"rounding changes this model's outputs so much that a test could not fail; {_REMEDY}"
    )


def _self_test_with(entry: EntryPoint, inputs: Sequence[Array]) -> SelfTest:
    """A model without floats must be exact. Others get the room that their rounding needs."""

    def run(backend: str, inputs: Sequence[Array]) -> list[Array]:
        runtime = Runtime(entry.model, replace(entry.settings, backend=backend))
        return list(map(_as_numbers, runtime.call(entry.subgraph, inputs)))

    expected = run("reference", inputs)
    tensors = (tensor for graph in entry.model.subgraphs for tensor in graph.tensors)
    if not any(tensor.type.name.startswith(("FLOAT", "BFLOAT", "COMPLEX")) for tensor in tensors):
        return SelfTest(inputs, expected, [0] * len(expected))
    compiled, nudged = run("cpu", inputs), run("cpu", [_next_float(x) for x in inputs])
    return SelfTest(inputs, expected, list(map(_tolerance, expected, compiled, nudged)))


def _as_numbers(values: Array) -> Array:
    """A flat view, in which a complex number is a pair of floats."""
    flat = np.ascontiguousarray(values).reshape(-1).view(numpy_dtype(ElementType.of(values.dtype)))
    return flat.view(flat.real.dtype)


def _next_float(values: Array) -> Array:
    """Integers among them stay, because they may be indices or flags."""
    if values.dtype != np.float32:
        return values
    return np.where(values == np.rint(values), values, np.nextafter(values, np.float32(0)))


def _tolerance(expected: Array, compiled: Array, nudged: Array) -> float:
    exact = expected.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        deviation = max(_largest(exact - compiled), _largest(exact - nudged))
    if expected.dtype.kind != "f":
        return _MARGIN * deviation
    share = max(MODEL_TOLERANCE, float(np.finfo(expected.dtype).eps))
    return max(_MARGIN * deviation, share * _largest(exact))


def _largest(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)].astype(np.float64)).max(initial=0))
