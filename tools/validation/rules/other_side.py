"""The oracle rule (4): which runtime supplies the expected values, and what to try if it fails."""

from collections.abc import Mapping, Sequence

from lucilite.models.element_type import Array
from lucilite.models.graph import Model
from lucilite.models.writer import serialize_model
from lucilite.tools.conformance.generation.case import Case
from lucilite.tools.conformance.support import litert_bug, litert_judge
from lucilite.tools.oracle.client import (
    MICRO,
    OPTIMIZED,
    REFERENCE,
    RUNTIMES,
    XNNPACK,
    Oracle,
    OracleCrashedError,
    OracleError,
    OracleHungError,
    OracleRefusedError,
)
from lucilite.tools.oracle.float16 import with_float32_operators
from lucilite.tools.validation.stepper import Call, Recording, Stepper, are_identical
from lucilite.tools.validation.submodels import Trace, extract_submodel, with_outputs, with_shapes


class RuntimeRecorder:
    """Runs the whole model on the other runtime or, if that fails, one operator at a time."""

    def __init__(
        self, oracle: Oracle, runtime: str, stepper: Stepper, content: bytes | None
    ) -> None:
        """`content` is the user's file, preferred because it does not depend on our loader."""
        self.notes: list[str] = []
        self.refusal: str | None = None  # Why the runtime did not run the model as it was given.
        self._oracle = oracle
        self._runtimes = (REFERENCE, OPTIMIZED) if runtime == REFERENCE else (runtime,)
        self._stepper = stepper
        self._content = content
        self._earlier_calls = 0
        # A failed request is never repeated: its state has missed calls, and it may abort again.
        self._failures: dict[tuple[str, int | None, bytes], OracleError] = {}

    def record(self, ours: Recording, earlier_calls: int = 0) -> Recording:
        """The other side's tensors on the same inputs, from the state that earlier calls left."""
        self._earlier_calls = earlier_calls
        if bugs := self._known_bugs(ours):
            for bug in bugs.values():
                self._note_once(f"{bug}. It ran each operator separately instead.")
            return self._one_by_one(ours, bugs)
        try:
            return self._whole(ours)
        except OracleHungError as error:
            raise OracleHungError(f"{error}; if it is only slow, raise --timeout") from None
        except (OracleRefusedError, OracleCrashedError) as error:
            self._note_refusal(error, "It ran each operator separately instead.")
            recording = self._one_by_one(ours, {})
            if isinstance(error, OracleCrashedError) and not recording.failures:
                raise
            return recording

    def _known_bugs(self, ours: Recording) -> dict[int, str]:
        """The operators that the reference would get wrong. Any other runtime is under test."""
        stepper, bugs = self._stepper, dict[int, str]()
        if REFERENCE not in self._runtimes:
            return bugs
        distinct = {tuple((i, x.shape) for i, x in trace.items()) for trace in ours.traces}
        for shapes in map(dict, distinct):
            for index in stepper.order:
                for graph, each in stepper.operators_in(index):
                    if bug := litert_bug(graph, each, shapes if graph is stepper.graph else {}):
                        bugs[index] = f"LiteRT gets {each.name} wrong: {bug}"
        return bugs

    def _whole(self, ours: Recording) -> Recording:
        stepper, model, content = self._stepper, self._stepper.model, self._content
        values, tensors = ours.traces[0], stepper.graph.tensors
        calls = [[trace[i] for i in stepper.graph.inputs] for trace in ours.traces]
        # XNNPACK silently skips an operator whose output has no stored rank, as in a built model.
        lacks_ranks = any(value.ndim and not tensors[i].shape for i, value in values.items())
        if MICRO in self._runtimes or (lacks_ranks and XNNPACK in self._runtimes):
            model = with_shapes(model, values)
        model = self._with_supported_floats(model)
        if content is None or model is not stepper.model:
            return self._ask_whole(serialize_model(model), calls)
        try:
            return self._ask_whole(content, calls)
        except OracleRefusedError as error:
            recording = self._ask_whole(serialize_model(model), calls)
            self._note_refusal(error, "It ran a copy that lucilite wrote instead.")
            return recording

    def _ask_whole(self, content: bytes, calls: Sequence[Call]) -> Recording:
        stepper = self._stepper
        graph = stepper.graph
        # If an operator has several outputs, a runtime may skip those that nothing reads.
        outputs = map(stepper.results, stepper.order)
        tensors = [i for each in outputs for i in each if i in stepper.read or len(each) == 1]
        if REFERENCE not in self._runtimes:  # A delegate folds constants, and never writes them.
            tensors = [i for i in tensors if i not in stepper.folded]
        shown = (i for i in graph.outputs if not (stepper.is_handle(i) or i in graph.inputs))
        tensors = list(dict.fromkeys([*tensors, *shown]))
        answers = self._ask(content, calls, None, tensors)
        traces = [
            dict(zip(graph.inputs, inputs, strict=True))
            | {i: value for i, value in zip(tensors, values, strict=True) if value is not None}
            for inputs, values in zip(calls, answers, strict=True)
        ]
        return Recording(traces)

    def _one_by_one(self, ours: Recording, bugs: Mapping[int, str]) -> Recording:
        """Where the runtime fails, use our values instead, so that later operators have inputs."""
        stepper, inputs = self._stepper, self._stepper.graph.inputs
        theirs = Recording([{i: trace[i] for i in inputs} for trace in ours.traces])
        model = with_shapes(stepper.model, ours.traces[0])
        for index in stepper.order:
            results = stepper.results(index)
            # An operator that gives only a list has no results, but its refusal must be recorded.
            is_asked = results or any(map(stepper.is_list, stepper.graph.operators[index].outputs))
            try:
                try:
                    if index in bugs:
                        raise OracleRefusedError(bugs[index])
                    answers = self._ask_operator(model, index, theirs.traces) if is_asked else []
                except OracleRefusedError as refusal:
                    answers = self._ask_judge(index, ours, theirs, refusal)
                for trace, answer in zip(theirs.traces, answers, strict=False):
                    trace.update(zip(results, answer, strict=True))
            except (OracleRefusedError, OracleCrashedError) as error:
                theirs.failures[index] = error
                for trace, values in zip(theirs.traces, ours.traces, strict=True):
                    trace.update({i: values[i] for i in results if i in values})
        return theirs

    def _ask_operator(self, model: Model, index: int, traces: Sequence[Trace]) -> list[list[Array]]:
        stepper, reads = self._stepper, self._stepper.reads(index)
        operands = *reads, *stepper.graph.operators[index].outputs
        if any(map(stepper.is_list, operands)):
            raise OracleRefusedError("the other side has no tensor lists, which need TensorFlow")
        if any(map(stepper.is_handle, operands)):
            raise OracleRefusedError("it shares state with other operators, so it cannot run alone")
        if not all(tensor in trace for trace in traces for tensor in reads):
            raise OracleRefusedError("neither side can compute its inputs")
        # What is folded from a shape changes with the batch size.
        first, folded = traces[0], stepper.folded.intersection(reads)
        constants = [i for i in folded if all(are_identical(x[i], first[i]) for x in traces)]
        submodel = extract_submodel(model, [index], first, constants)
        outputs = map(submodel.tensors.index, stepper.results(index))
        content = serialize_model(
            self._with_supported_floats(with_outputs(submodel.model, outputs))
        )
        calls = [[trace[tensor] for tensor in submodel.inputs] for trace in traces]
        return self._ask(content, calls, index)

    def _ask_judge(
        self, index: int, ours: Recording, theirs: Recording, refusal: OracleError
    ) -> list[list[Array]]:
        """Use the judge that the operator's cases file names. It takes only valid operators."""
        stepper = self._stepper
        operator, needed = stepper.graph.operators[index], stepper.results(index)
        is_valid = all(tensor in trace for trace in ours.traces for tensor in needed)
        if not (is_valid and REFERENCE in self._runtimes and (judge := litert_judge(operator))):
            raise refusal
        answers = []
        for our_trace, trace in zip(ours.traces, theirs.traces, strict=True):
            model = with_shapes(stepper.model, {i: our_trace[i] for i in needed})
            submodel = extract_submodel(model, [index], trace, stepper.folded)
            case = Case(submodel.model, [trace[tensor] for tensor in submodel.inputs])
            answers += judge.results(case, self._oracle)
        self._note_once(f"{operator.name} was compared with {judge.name}.")
        return answers

    def _with_supported_floats(self, model: Model) -> Model:
        widened = with_float32_operators(model) if REFERENCE in self._runtimes else model
        if widened is not model:
            self._note_once("LiteRT ran float16 operators in float32, and rounded their results.")
        return widened

    def _ask(
        self,
        content: bytes,
        calls: Sequence[Call],
        operator: int | None,
        tensors: Sequence[int] | None = None,
    ) -> list[list[Array]]:
        stateful = self._stepper.stateful
        has_state = bool(stateful) if operator is None else operator in stateful
        stream = (operator, self._earlier_calls) if has_state else None

        def ask(runtime: str) -> list[list[Array]]:
            if failure := self._failures.get((runtime, operator, content)):
                raise failure
            try:
                return self._oracle.run_calls(content, calls, runtime, tensors, stream)
            except OracleError as error:
                self._failures[runtime, operator, content] = error
                raise

        first, *fallbacks = self._runtimes
        try:
            return ask(first)
        except OracleRefusedError as error:
            if not fallbacks:
                raise
            try:
                answers = ask(fallbacks[0])
            except OracleRefusedError:
                raise error from None
            self._note_once(f"{error}. {RUNTIMES[fallbacks[0]]} were used instead.")
            return answers

    def _note_refusal(self, error: OracleError, remedy: str) -> None:
        self.refusal = self.refusal or str(error)
        self._note_once(f"{error}. {remedy}")

    def _note_once(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
