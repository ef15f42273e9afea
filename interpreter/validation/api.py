"""`validate`: gather both sides' tensors, and hold them to the rules of matching."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from lucilite.interpreter.arguments import ordered_inputs
from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.model_source import ModelSource, as_model
from lucilite.interpreter.ports import EntryPoint
from lucilite.interpreter.seeded_inputs import seeded_inputs
from lucilite.interpreter.settings import Settings
from lucilite.interpreter.shapes import ShapeChoices, as_choices, input_shapes
from lucilite.interpreter.validation.causes import find_causes
from lucilite.interpreter.validation.dumps import Dump, DumpSource
from lucilite.interpreter.validation.end_to_end import compare_outputs
from lucilite.interpreter.validation.excerpts import called_subgraphs, with_main
from lucilite.interpreter.validation.layers import LayerComparison
from lucilite.interpreter.validation.loops import pass_loops_that_cross_boundaries
from lucilite.interpreter.validation.oracle import (
    DEFAULT_TIMEOUT,
    REFERENCE,
    RUNTIMES,
    Oracle,
    require_installed,
)
from lucilite.interpreter.validation.other_side import Interview
from lucilite.interpreter.validation.report import Report
from lucilite.interpreter.validation.reproducer import check_folder, write_reproducer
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
    if reproducer is not None:
        check_folder(reproducer)
    whole = as_model(model)
    entry = EntryPoint.of(whole, signature)
    stepper = Stepper(with_main(whole, entry.subgraph), settings)
    given = [as_call(entry, sample) for sample in samples]

    if runtime:
        inputs = _calls(entry, stepper, given, calls, seed, shapes)
        timeout = (settings.limits.timeout or DEFAULT_TIMEOUT) * len(inputs)
        with nullcontext(oracle) if oracle else Oracle(timeout) as child:
            content = _content(model) if stepper.model is whole else None
            layers, notes = _against_runtime(stepper, inputs, child, runtime, content)
        name = RUNTIMES[runtime]
    else:
        if max(len(given), calls or 1) > 1:
            raise UsageError("a dump holds one call, so it goes with one sample of inputs")
        dump = Dump(against, stepper.graph)
        inputs = [dump.inputs(given[0] if given else None)]
        layers, notes = _against_dump(stepper, inputs, dump)
        name = dump.name

    if signature is None and (
        others := [each.key for each in whole.signatures if each.subgraph != entry.subgraph]
    ):
        notes.append(f"Not covered: the signatures {others}. Choose one with --signature.")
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


def _calls(
    entry: EntryPoint,
    stepper: Stepper,
    given: Sequence[Call],
    count: int | None,
    seed: int,
    shapes: ShapeChoices,
) -> list[Call]:
    """The given samples in turn, as often as is needed, or else new seeded ones."""
    has_state = any(map(stepper.has_state, stepper.order))
    needs_several = has_state or any(map(called_subgraphs, stepper.graph.operators))
    numbers = range(count or max(len(given), _CALLS_WITH_STATE if needs_several else 1))
    if given:
        return [given[number % len(given)] for number in numbers]
    sizes = input_shapes(entry.model, as_choices(shapes), entry.subgraph)
    return [seeded_inputs(entry.model, sizes, seed + number, entry.subgraph) for number in numbers]


def _against_runtime(
    stepper: Stepper, inputs: Sequence[Call], oracle: Oracle, runtime: str, content: bytes | None
) -> tuple[LayerComparison, list[str]]:
    ours = stepper.record(inputs)
    interview = Interview(oracle, runtime, stepper, ours)
    layers = LayerComparison(stepper, ours, interview.record(content, inputs))
    pass_loops_that_cross_boundaries(layers, oracle, runtime)
    return layers, interview.notes


def _against_dump(
    stepper: Stepper, inputs: Sequence[Call], dump: Dump
) -> tuple[LayerComparison, list[str]]:
    ours, notes = stepper.record(inputs), []
    (trace,), graph = ours.traces, stepper.graph
    written = [tensor for i in stepper.order for tensor in stepper.results(i) if tensor in dump]
    if not written:
        raise UsageError(f"{dump.name} holds no operator's output, so there is nothing to compare")
    theirs = dict(zip(graph.inputs, inputs[0], strict=False))
    theirs |= {i: dump.array(i, trace.get(i)) for i in (*graph.inputs, *written) if i in dump}
    if not all(index in theirs for index in graph.inputs):
        notes.append("The dump lacks an input of the model: give the device's inputs too.")
    if dump.ignored:
        listed = ", ".join(dump.ignored[:5]) + (", ..." if len(dump.ignored) > 5 else "")
        notes.append(f"Some entries of the dump name no tensor: {listed}.")
    return LayerComparison(stepper, ours, Recording([theirs])), notes
