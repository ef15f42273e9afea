"""`validate`: gather both sides' tensors, and hold them to the rules of matching."""

import itertools
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from lucilite.interpreter.arguments import ordered_inputs
from lucilite.interpreter.errors import OperatorError, UsageError
from lucilite.interpreter.model_source import ModelSource, as_model
from lucilite.interpreter.ports import EntryPoint
from lucilite.interpreter.seeded_inputs import seeded_inputs
from lucilite.interpreter.settings import Settings
from lucilite.interpreter.shapes import ShapeChoices, as_choices, input_shapes
from lucilite.interpreter.validation.causes import find_causes
from lucilite.interpreter.validation.dumps import Dump, DumpSource, write_dump
from lucilite.interpreter.validation.end_to_end import compare_outputs
from lucilite.interpreter.validation.excerpts import with_main
from lucilite.interpreter.validation.layers import LayerComparison
from lucilite.interpreter.validation.matching import difference
from lucilite.interpreter.validation.oracle import (
    DEFAULT_TIMEOUT,
    REFERENCE,
    RUNTIMES,
    Oracle,
    require_installed,
)
from lucilite.interpreter.validation.other_side import Interview
from lucilite.interpreter.validation.report import Report
from lucilite.interpreter.validation.reproducer import write_reproducer
from lucilite.interpreter.validation.stepper import Call, Recording, Stepper
from lucilite.kernels.base import Arithmetic
from lucilite.kernels.registry import Kernels
from lucilite.models.graph import Model

_CALLS_WITH_STATE = 3


def validate(
    model: ModelSource,
    *samples: Any,
    against: DumpSource = REFERENCE,
    calls: int | None = None,
    seed: int = 0,
    shapes: ShapeChoices = (),
    signature: str | None = None,
    backend: str = "auto",
    num_threads: int = 1,
    arithmetic: Arithmetic = "litert",
    kernels: Kernels | None = None,
    reproducer: str | os.PathLike[str] | None = None,
    oracle: Oracle | None = None,
) -> Report:
    """Compare our results with a runtime's or a dump's, operator by operator and end to end.

    Each sample is the inputs of one call: an array, a list of them, or a dict by name.
    """
    settings = Settings(backend, num_threads, arithmetic, kernels=dict(kernels or {}))
    runtime = against if isinstance(against, str) and against in RUNTIMES else None
    if runtime:
        require_installed(runtime)
    elif not isinstance(against, Mapping) and not os.path.exists(against):
        raise UsageError(f"{against} is not a dump that exists, nor one of {', '.join(RUNTIMES)}")
    if calls is not None and calls < 1:
        raise UsageError(f"calls is {calls}; it must be at least 1")
    whole = as_model(model)
    entry = EntryPoint.of(whole, signature)
    stepper = Stepper(with_main(whole, entry.subgraph), settings)
    given = [as_call(entry, sample) for sample in samples]

    if runtime:
        has_state = any(map(stepper.has_state, stepper.order))
        count = calls or max(len(given), _CALLS_WITH_STATE if has_state else 1)
        sizes = input_shapes(whole, as_choices(shapes), entry.subgraph)
        seeded = (seeded_inputs(whole, sizes, seed + n, entry.subgraph) for n in itertools.count())
        inputs: list[Call] = list(itertools.islice(itertools.cycle(given or seeded), count))
        ours = stepper.record(inputs)
        content = _content(model) if stepper.model is whole else None
        timeout = settings.limits.timeout or DEFAULT_TIMEOUT
        with nullcontext(oracle) if oracle else Oracle(timeout * count) as child:
            interview = Interview(child, runtime, stepper, ours)
            theirs = interview.record(content, inputs)
        name, notes = RUNTIMES[runtime], interview.notes
    else:
        if max(len(given), calls or 1) > 1:
            raise UsageError("a dump holds one call, so it goes with one sample of inputs")
        dump = Dump(against, stepper.graph)
        inputs = [_inputs_of_dump(dump, stepper, given)]
        ours = stepper.record(inputs)
        theirs, name, notes = _from_dump(dump, stepper, ours), dump.name, _about_dump(dump)
        if len(inputs[0]) < len(entry.inputs):
            notes.append("The dump lacks an input of the model: give the device's inputs too.")

    if others := [each.key for each in whole.signatures if each.subgraph != entry.subgraph]:
        notes.append(f"The model has other signatures, which are validated apart: {others}.")
    layers = LayerComparison(stepper, ours, theirs)
    outputs = compare_outputs(layers, inputs)
    find_causes(layers, runtime)
    opened = settings.open_backend()
    results = list(layers.results.values())
    report = Report(
        name, opened.name if opened else "reference", len(inputs), results, outputs, notes
    )
    if reproducer is not None and (mismatch := report.first_mismatch):
        trust_theirs = runtime == REFERENCE or mismatch.deviating_side == "ours"
        write_reproducer(reproducer, layers, mismatch, trust_theirs)
    return report


def dump_tensors(
    path: str | os.PathLike[str], entry: EntryPoint, inputs: Call, settings: Settings
) -> None:
    """Write the inputs and every operator's outputs, for one call from a blank state."""
    stepper = Stepper(with_main(entry.model, entry.subgraph), settings)
    recording = stepper.record([inputs])
    for index, reason in recording.failures.items():
        raise OperatorError(f"operator {index} {stepper.graph.operators[index].name}: {reason}")
    write_dump(path, {i: x for i, x in recording.traces[0].items() if not stepper.is_handle(i)})


def as_call(entry: EntryPoint, sample: Any) -> Call:
    model = with_main(entry.model, entry.subgraph)
    if isinstance(sample, Mapping):
        return ordered_inputs(model, (), sample)
    is_list = isinstance(sample, list | tuple) and (
        len(entry.inputs) != 1 or (len(sample) == 1 and hasattr(sample[0], "dtype"))
    )
    return ordered_inputs(model, sample if is_list else [sample], {})


def _content(source: ModelSource) -> bytes | None:
    if isinstance(source, str | os.PathLike):
        return Path(source).read_bytes() if os.path.isfile(source) else None
    return None if isinstance(source, Model) else bytes(source)


def _inputs_of_dump(dump: Dump, stepper: Stepper, given: Sequence[Call]) -> Call:
    """Empty if they are not known; the operators after the dump's tensors can still be compared."""
    graph = stepper.graph
    if not given:
        is_complete = all(index in dump for index in graph.inputs)
        return [dump.array(index) for index in graph.inputs] if is_complete else []
    for index, array in zip(graph.inputs, given[0], strict=True):
        if index in dump and not (found := difference(array, dump.array(index, array))).matches:
            raise UsageError(
                f"{dump.name} has other values for input {graph.tensors[index].name!r} ({found}); "
                "give no inputs to use the dump's"
            )
    return given[0]


def _from_dump(dump: Dump, stepper: Stepper, ours: Recording) -> Recording:
    (trace,), inputs = ours.traces, stepper.graph.inputs
    written = [i for i in stepper.writer if i in dump and not stepper.is_handle(i)]
    if not written:
        raise UsageError(f"{dump.name} holds no operator's output, so there is nothing to compare")
    dumped = [*(index for index in inputs if index in dump), *written]
    known = {index: trace[index] for index in inputs if index in trace}
    return Recording([known | {index: dump.array(index, trace.get(index)) for index in dumped}])


def _about_dump(dump: Dump) -> list[str]:
    if not dump.ignored:
        return []
    listed = ", ".join(dump.ignored[:5]) + (", ..." if len(dump.ignored) > 5 else "")
    return [f"{len(dump.ignored)} entries of the dump name no tensor: {listed}."]
