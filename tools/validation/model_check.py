"""Check each of a model's signatures against the other side, and gather the report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.interpreter.core.settings import Settings
from lucilite.interpreter.errors import UsageError
from lucilite.models.errors import LuciliteError
from lucilite.models.graph import Model, Shape, called_subgraphs
from lucilite.tools.oracle.client import MICRO, REFERENCE, RUNTIMES, Oracle
from lucilite.tools.outputs.folders import OutputFolder
from lucilite.tools.ports import DYNAMIC, EntryPoint
from lucilite.tools.seeding.seeded_inputs import seeded_inputs
from lucilite.tools.shape_choices import ShapeChoice
from lucilite.tools.validation.branches import BRANCHING, SEEDED_CALLS_WITH_BRANCHES
from lucilite.tools.validation.dumps import DumpSource
from lucilite.tools.validation.dumps.dump import Dump, DumpOptions
from lucilite.tools.validation.dumps.recognition import FormSearch, cause_of
from lucilite.tools.validation.gaps import CoverageRecorder
from lucilite.tools.validation.groups import CallGroup, RuntimeGroups
from lucilite.tools.validation.reports.report import (
    OperatorResult,
    OutputResult,
    ValidationReport,
    first_mismatch,
)
from lucilite.tools.validation.reports.reproducer import write_reproducer
from lucilite.tools.validation.reports.wording import first_few
from lucilite.tools.validation.samples import as_call
from lucilite.tools.validation.signature_check import SignatureCheck
from lucilite.tools.validation.stepper import Call, Recording, Stepper
from lucilite.tools.validation.submodels import with_main
from lucilite.tools.validation.trial_shapes import doubled_batch, entry_with_shapes, trial_shapes

CALLS_WITH_STATE = 3


@dataclass(frozen=True)
class RuntimeSide:
    oracle: Oracle
    runtime: str
    content: bytes | None  # The user's file, if there is one.


class ModelCheck:
    """The user's inputs and shapes are for the named signature, or else for the first subgraph."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        signature: str | None,
        choices: Sequence[ShapeChoice],
        is_partial: bool,
        reproducer: OutputFolder | None,
        tolerance: int,
    ) -> None:
        self._tolerance = tolerance
        self._model, self._settings, self._reproducer = model, settings, reproducer
        self._entry = entry_with_shapes(model, signature, choices)
        keys = {each.subgraph: each.key for each in reversed(model.signatures) if each.subgraph}
        self._other_keys = [keys[i] for i in sorted(keys)] if signature is None else []
        self._recorder = CoverageRecorder(model, is_partial)
        self._operators: list[OperatorResult] = []
        self._outputs: list[OutputResult] = []
        self._notes: list[str] = []
        self._calls = 0
        self._has_used_reference = False

    def against_runtime(
        self, side: RuntimeSide, samples: Sequence[Any], calls: int | None, seed: int
    ) -> ValidationReport:
        given = [as_call(self._entry, sample) for sample in samples]
        self._run_signature(self._entry, side, given, calls, seed)
        for key in self._other_keys:
            try:
                self._run_signature(EntryPoint.of(self._model, key), side, [], calls, seed)
            except LuciliteError as error:
                coverage = self._recorder.coverage
                coverage.leave_out("signatures", f"signature {key!r}", error.summary)
        return self._report(RUNTIMES[side.runtime])

    def against_dump(
        self, source: DumpSource, options: DumpOptions, samples: Sequence[Any], calls: int | None
    ) -> ValidationReport:
        if max(len(samples), calls or 1) > 1:
            raise UsageError("a dump holds one call, so it goes with one sample of inputs")
        entry, coverage = self._entry, self._recorder.coverage
        stepper = self._start(entry)
        dump, graph = Dump(source, stepper.graph, options, self._settings.limits), stepper.graph
        given = as_call(entry, samples[0]) if samples else None
        reading = FormSearch(dump, stepper, given, _stated_shapes(entry)).best()
        self._notes += dump.notes(reading.shapes, reading.form)
        if not all(index in dump for index in graph.inputs) and not samples:
            why = "the dump lacks an input of the model; give the device's inputs too"
            coverage.leave_out("calls", "the call from its start", why)
        group = CallGroup(0, stepper.record([reading.inputs]), Recording([reading.tensors]))
        self._check(entry, stepper, [group], trust_theirs=False)
        if dump.ignored:
            why = "no tensor has such an index or name; --dump-names FILE maps or skips entries"
            coverage.leave_out("operators", f"the dump's {first_few(dump.ignored)}", why)
        for key in self._other_keys:
            why = "a dump holds only one signature; name it with --signature"
            coverage.leave_out("signatures", f"signature {key!r}", why)
        return self._report(dump.name, cause_of(reading.form, dump))

    def _start(self, entry: EntryPoint) -> Stepper:
        self._recorder.start(entry)
        return Stepper(with_main(self._model, entry.subgraph), self._settings)

    def _run_signature(
        self, entry: EntryPoint, side: RuntimeSide, given: list[Call], calls: int | None, seed: int
    ) -> None:
        stepper, recorder = self._start(entry), self._recorder
        stepper.has_seeded_inputs = not given
        shapes = [] if given else trial_shapes(entry, self._settings)
        if not given:
            recorder.add_placeholders(entry, shapes)
        if not given and any(port.needs_shape for port in entry.inputs):
            sizes = ", ".join(str(list(shape)) for shape in shapes)
            self._notes.append(f"The seeded inputs are {sizes}; --shape sets dynamic dimensions.")
        if side.runtime == MICRO:
            chosen = [x.shape for x in given[0]] if given else _stated_shapes(entry)
            is_resized = chosen != [port.tensor.shape for port in entry.inputs]
            recorder.add_stored_shapes(stepper, side.content is not None, is_resized)

        count, last_shapes = calls or max(len(given), _calls_needed(stepper)), shapes
        # TFLite Micro cannot resize a model, and resizing would reset a model's state.
        if not (given or calls == 1 or side.runtime == MICRO or stepper.stateful):
            last_shapes = doubled_batch(entry, shapes, self._settings)
            count += calls is None and last_shapes != shapes

        def seeded(n: int) -> Call:
            return seeded_inputs(stepper.model, shapes, seed + n, limits=self._settings.limits)

        def inputs_of_call(n: int) -> Call:
            if n < count - 1 or last_shapes == shapes:
                return given[n % len(given)] if given else seeded(n)
            # Stack the first two calls' values, so that only the batch size is new.
            pairs = zip(seeded(0), seeded(1), last_shapes, strict=True)
            return [x if x.shape == shape else np.concatenate([x, y]) for x, y, shape in pairs]

        content = side.content if stepper.model is self._model else None
        groups = RuntimeGroups(stepper, side.oracle, side.runtime, content, inputs_of_call, count)
        done = self._check(entry, stepper, groups, trust_theirs=side.runtime == REFERENCE)
        if done < count:
            recorder.leave_out("calls", f"the calls after {done} of {count}", "an operator differs")
        if error := stepper.shape_error:
            self._notes += str(error).splitlines()
        self._notes += groups.other_side.notes
        # The reference only supplies correct values. Any other runtime must accept the file too.
        if groups.other_side.refusal and side.runtime != REFERENCE:
            recorder.leave_out("outputs", "the unmodified model", groups.other_side.refusal)

    def _check(
        self, entry: EntryPoint, stepper: Stepper, groups: Iterable[CallGroup], trust_theirs: bool
    ) -> int:
        """Check one signature, and return the number of calls that were checked."""
        check = SignatureCheck(stepper, groups, entry.key, self._tolerance)
        operators = list(check.operators.values())
        mismatch = first_mismatch(operators, beyond_rounding=True) or first_mismatch(operators)
        if self._reproducer is not None and mismatch and not first_mismatch(self._operators):
            trust_theirs |= mismatch.deviating_side == "ours"
            earlier = check.first_call, check.earlier_calls()
            with self._reproducer.replacing() as write:
                write_reproducer(write, check.layers, mismatch, trust_theirs, *earlier)
        self._recorder.add_results(check, entry)
        self._operators += operators
        self._outputs += check.outputs
        self._calls = max(self._calls, check.calls)
        self._has_used_reference |= stepper.has_used_reference
        return check.calls

    def _report(self, against: str, dump_cause: str | None = None) -> ValidationReport:
        if self._reproducer is not None and not first_mismatch(self._operators):
            self._reproducer.clear()
        self._recorder.add_kernels(self._settings.kernels, self._model)
        backend = getattr(self._settings.open_backend(), "name", "reference")
        if backend != "reference" and self._has_used_reference:
            why = "compiling failed; --backend reference checks the NumPy kernels alone"
            self._recorder.coverage.leave_out("operators", f"the {backend} backend's code", why)
            backend = "reference"
        results = self._operators, self._outputs, self._notes, self._recorder.coverage
        return ValidationReport(
            against, backend, self._calls, *results, self._tolerance, dump_cause
        )


def _stated_shapes(entry: EntryPoint) -> list[Shape]:
    """For each input, the shape that the user chose, or else the one that the file stores."""
    return [port.tensor.shape if DYNAMIC in port.shape else port.shape for port in entry.inputs]


def _calls_needed(stepper: Stepper) -> int:
    operators = [each for index in stepper.order for _, each in stepper.operators_in(index)]
    if stepper.has_seeded_inputs and any(each.name in BRANCHING for each in operators):
        return SEEDED_CALLS_WITH_BRANCHES
    has_control_flow = any(called_subgraphs(x) and not x.is_composite for x in operators)
    return CALLS_WITH_STATE if stepper.stateful or has_control_flow else 1
