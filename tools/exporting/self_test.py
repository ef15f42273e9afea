"""Choose the input of a self-test, the outputs that it expects, and how far they may be off."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lucilite.compiler.cpu.standalone.self_test_function import ExpectedOutput, SelfTest
from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.errors import UsageError
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Shape, called_subgraphs
from lucilite.tools.exporting.interface import numpy_dtype
from lucilite.tools.oracle.matching import MODEL_TOLERANCE
from lucilite.tools.ports import EntryPoint, Port
from lucilite.tools.seeding.seeded_inputs import blaming_seeded_values, seeded_inputs
from lucilite.tools.validation.rules.boundaries import has_boundaries

_SEEDS = 3
_CALLS_WITH_STATE = 4
_MARGIN = 4  # Another processor rounds in yet another way than this one.
_AMPLIFIED_ERROR = 0.02  # The mean error, as a share of the values, where floats are rounded.
_REMEDY = "export it without a self-test"


def self_test_for(entry: EntryPoint, shapes: Sequence[Shape]) -> SelfTest:
    """Try another input if the outputs are so even, or so unstable, that a constant would pass."""
    tests = []
    for seed in range(_SEEDS):
        inputs = seeded_inputs(entry.model, shapes, seed, entry.subgraph, entry.limits)
        with blaming_seeded_values(_REMEDY):
            tests.append(_self_test_with(entry, inputs))
        if any(_excess(_mean(x.values), x) > x.total_excess for x in tests[-1].outputs):
            return tests[-1]
    for test in tests:  # An output of one element is always even.
        if any(_excess(0, x) > x.total_excess or not x.total_excess for x in test.outputs):
            return test
    raise UsageError(f"no seeded input gives outputs that a self-test could check; {_REMEDY}")


def _self_test_with(entry: EntryPoint, inputs: Sequence[Array]) -> SelfTest:
    runtimes = [
        Runtime(entry.model, replace(entry.settings, backend=x)) for x in ("reference", "cpu")
    ]
    calls = _CALLS_WITH_STATE if runtimes[0].has_state else 1
    for _ in range(calls):
        expected, compiled = (each.call(entry.subgraph, inputs) for each in runtimes)
    amplifies = _amplifies_rounding(entry)
    triples = zip(entry.outputs, expected, compiled, strict=True)
    return SelfTest(inputs, calls, [_expected_output(*each, amplifies) for each in triples])


def _amplifies_rounding(entry: EntryPoint) -> bool:
    """Whether it rounds or ranks floats that it has computed, whose last bits vary by processor."""
    graph = entry.graph
    computed = {index for operator in graph.operators for index in operator.outputs}
    return any(
        has_boundaries(entry.model, graph, each)
        for each in graph.operators
        if called_subgraphs(each)
        or not computed.isdisjoint(each.inputs)
        or any(graph.tensors[i].is_variable for i in each.inputs if i is not None)
    )


def _expected_output(port: Port, values: Array, compiled: Array, amplifies: bool) -> ExpectedOutput:
    values, compiled = _as_numbers(values), _as_numbers(compiled)
    finite, is_float = values[np.isfinite(values)].astype(np.float64), values.dtype.kind == "f"
    share = max(MODEL_TOLERANCE, float(np.finfo(values.dtype).eps)) if is_float else 0
    strict = ExpectedOutput(values, share * np.abs(finite).max(initial=0), 0)
    if not (is_float or amplifies):
        return strict
    total = _MARGIN * _excess(compiled, strict)
    if amplifies:
        sizes = np.abs(finite if is_float else finite - _mean(values))
        total = max(total, _AMPLIFIED_ERROR * sizes.sum(), _MARGIN if port.is_quantized else 0)
    return strict._replace(total_excess=total)


def _as_numbers(values: Array) -> Array:
    """A flat view, in which a complex number is a pair of floats."""
    flat = np.ascontiguousarray(values).reshape(-1).view(numpy_dtype(ElementType.of(values.dtype)))
    return flat.view(flat.real.dtype)


def _mean(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean(dtype=np.float64)) if finite.size else 0


def _excess(actual: Array | float, expected: ExpectedOutput) -> float:
    """What the self-test adds up for these results, apart from errors that are not finite."""
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.abs(expected.values.astype(np.float64) - actual)
    return float(np.maximum(errors[np.isfinite(errors)] - expected.tolerance, 0).sum())
