"""Choose the input of a self-test, the outputs that it expects, and how far they may be off."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lucilite.compiler.cpu.standalone.arena_functions import SelfTest
from lucilite.interpreter.core.runtime import Runtime
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape
from lucilite.tools.oracle.matching import MODEL_TOLERANCE
from lucilite.tools.ports import EntryPoint
from lucilite.tools.seeding.seeded_inputs import blaming_seeded_values, seeded_inputs

_MARGIN = 4  # Another processor rounds in yet another way than those that are tried here.


def self_test_for(entry: EntryPoint, shapes: Sequence[Shape]) -> SelfTest:
    """Integer arithmetic must be exact. Floats get the room that the model's rounding needs."""

    def run(backend: str, inputs: Sequence[Array]) -> list[Array]:
        runtime = Runtime(entry.model, replace(entry.settings, backend=backend))
        return list(map(_as_numbers, runtime.call(entry.subgraph, inputs)))

    inputs = seeded_inputs(entry.model, shapes, 0, entry.subgraph, entry.limits)
    with blaming_seeded_values("export it without a self-test"):
        expected, compiled = run("reference", inputs), run("cpu", inputs)
        nudged = run("cpu", [_next_float(x) for x in inputs])
    tolerances = [_tolerance(*each) for each in zip(expected, compiled, nudged, strict=True)]
    return SelfTest(inputs, expected, tolerances)


def _as_numbers(values: Array) -> Array:
    """View complex numbers as pairs, and the types that NumPy lacks as their bits."""
    flat = np.ascontiguousarray(values).reshape(-1)
    is_plain = values.dtype.type.__module__ == "numpy"
    return flat.view(flat.real.dtype if is_plain else f"u{values.itemsize}")


def _next_float(values: Array) -> Array:
    """Integers among them stay, because they may be indices or flags."""
    if values.dtype != np.float32:
        return values
    return np.where(values == np.rint(values), values, np.nextafter(values, np.float32(0)))


def _tolerance(expected: Array, compiled: Array, nudged: Array) -> float:
    def largest(values: Array) -> float:
        return float(np.abs(values[np.isfinite(values)]).max(initial=0))

    exact = expected.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        deviation = max(largest(exact - compiled), largest(exact - nudged))
    if expected.dtype.kind != "f":
        return _MARGIN * deviation
    share = max(MODEL_TOLERANCE, float(np.finfo(expected.dtype).eps))
    return max(_MARGIN * deviation, share * largest(exact))
