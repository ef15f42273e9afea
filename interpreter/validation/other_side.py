"""Rule 4 of matching: which runtime gives the values to compare with, and how it is asked."""

from collections.abc import Sequence

from lucilite.interpreter.validation.equivalents import by_equivalent
from lucilite.interpreter.validation.excerpts import Trace, excerpt, with_outputs, with_shapes
from lucilite.interpreter.validation.oracle import (
    MICRO,
    OPTIMIZED,
    REFERENCE,
    RUNTIMES,
    XNNPACK,
    Oracle,
    OracleCrashedError,
    OracleHungError,
    OracleRefusedError,
)
from lucilite.interpreter.validation.stepper import Call, Recording, Stepper
from lucilite.models.element_type import Array
from lucilite.models.graph import Model
from lucilite.models.writer import serialize_model


class Interview:
    """Asks for the whole model and, where that fails, for one operator at a time."""

    def __init__(self, oracle: Oracle, runtime: str, stepper: Stepper, ours: Recording) -> None:
        self.notes: list[str] = []
        self._oracle = oracle
        self._runtimes = (REFERENCE, OPTIMIZED) if runtime == REFERENCE else (runtime,)
        self._stepper = stepper
        self._ours = ours

    def record(self, content: bytes | None, calls: Sequence[Call]) -> Recording:
        """`content` is the user's file, which is preferred: it does not rest on our loader."""
        try:
            return self._whole(content, calls)
        except OracleHungError as error:
            raise OracleHungError(f"{error}; if it is only slow, raise --timeout") from None
        except (OracleRefusedError, OracleCrashedError) as error:
            self.notes.append(f"{error}. It was asked about each operator by itself instead.")
            recording = self._one_by_one()
            if isinstance(error, OracleCrashedError) and not recording.failures:
                raise
            return recording

    def _whole(self, content: bytes | None, calls: Sequence[Call]) -> Recording:
        stepper, model = self._stepper, self._stepper.model
        values, tensors = self._ours.traces[0], stepper.graph.tensors
        # XNNPACK quietly declines an operator whose output has no stated rank, as a builder's may.
        lacks_ranks = any(value.ndim and not tensors[i].shape for i, value in values.items())
        if MICRO in self._runtimes or (lacks_ranks and XNNPACK in self._runtimes):
            model = with_shapes(model, values)
        if content is None or model is not stepper.model:
            return self._ask_whole(serialize_model(model), calls)
        try:
            return self._ask_whole(content, calls)
        except OracleRefusedError as error:
            recording = self._ask_whole(serialize_model(model), calls)
            self.notes.append(f"{error}. It ran the model as we write it.")
            return recording

    def _ask_whole(self, content: bytes, calls: Sequence[Call]) -> Recording:
        stepper = self._stepper
        graph = stepper.graph
        # Of several outputs, a runtime need not write those that nothing reads.
        outputs = map(stepper.results, stepper.order)
        tensors = [i for each in outputs for i in each if i in stepper.read or len(each) == 1]
        if REFERENCE not in self._runtimes:  # A delegate folds constants, and never writes them.
            tensors = [i for i in tensors if i not in stepper.folded or i in graph.outputs]
        answers = self._ask(content, calls, tensors)
        traces = [
            dict(zip(graph.inputs, inputs, strict=True))
            | {i: value for i, value in zip(tensors, values, strict=True) if value is not None}
            for inputs, values in zip(calls, answers, strict=True)
        ]
        return Recording(traces)

    def _one_by_one(self) -> Recording:
        """Where it gives no answer, our values stand in, so that later operators have inputs."""
        stepper, inputs = self._stepper, self._stepper.graph.inputs
        theirs = Recording([{i: trace[i] for i in inputs} for trace in self._ours.traces])
        model = with_shapes(stepper.model, self._ours.traces[0])
        for index in stepper.order:
            results = stepper.results(index)
            try:
                answers = self._ask_operator(model, index, theirs.traces) if results else []
                for trace, values in zip(theirs.traces, answers, strict=False):
                    trace.update(zip(results, values, strict=True))
            except (OracleRefusedError, OracleCrashedError) as error:
                theirs.failures[index] = str(error)
                for trace, ours in zip(theirs.traces, self._ours.traces, strict=True):
                    trace.update({tensor: ours[tensor] for tensor in results if tensor in ours})
        return theirs

    def _ask_operator(self, model: Model, index: int, traces: Sequence[Trace]) -> list[list[Array]]:
        stepper, reads = self._stepper, self._stepper.reads(index)
        if any(map(stepper.is_handle, (*reads, *stepper.graph.operators[index].outputs))):
            raise OracleRefusedError("it shares state with other operators, so it cannot run alone")
        if not all(tensor in trace for trace in traces for tensor in reads):
            raise OracleRefusedError("neither side can compute its inputs")
        cut = excerpt(model, [index], traces[0], stepper.folded)
        content = serialize_model(
            with_outputs(cut.model, map(cut.tensors.index, stepper.results(index)))
        )
        calls = [[trace[tensor] for tensor in cut.inputs] for trace in traces]
        try:
            return self._ask(content, calls)
        except OracleRefusedError:
            if REFERENCE not in self._runtimes:
                raise
            answers = [by_equivalent(self._oracle, cut.model, inputs) for inputs in calls]
            if any(answer is None for answer in answers):
                raise
        self._note_once(f"For {stepper.graph.operators[index].name}, LiteRT ran an equivalent.")
        return [[answer] for answer in answers if answer is not None]

    def _ask(
        self, content: bytes, calls: Sequence[Call], tensors: Sequence[int] | None = None
    ) -> list[list[Array]]:
        first, *fallbacks = self._runtimes
        try:
            return self._oracle.run_calls(content, calls, first, tensors)
        except OracleRefusedError as error:
            if not fallbacks:
                raise
            try:
                answers = self._oracle.run_calls(content, calls, fallbacks[0], tensors)
            except OracleRefusedError:
                raise error from None
            self._note_once(f"{error}. {RUNTIMES[fallbacks[0]]} stand in for it.")
            return answers

    def _note_once(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
