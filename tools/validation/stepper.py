"""Run a model one operator at a time, so that each operator can be given any inputs."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.core.settings import Settings
from lucilite.interpreter.core.state import State
from lucilite.interpreter.errors import OperatorError
from lucilite.interpreter.shapes import with_input_shapes
from lucilite.kernels.base import Kernel
from lucilite.kernels.operators.control_flow import ControlFlow
from lucilite.kernels.registry import builtin_kernel, registered_kernels, registry_name
from lucilite.kernels.resources import Resources
from lucilite.models.element_type import Array, ElementType
from lucilite.models.errors import LimitError, LuciliteError
from lucilite.models.graph import Model, Operator, Subgraph, called_subgraphs
from lucilite.tools.editing.pruning import reachable_subgraphs
from lucilite.tools.editing.state_access import shared_state
from lucilite.tools.validation.submodels import Submodel, Trace, extract_submodel

Call = Sequence[Array]  # An array for each of the model's inputs.

_HANDLES = (ElementType.RESOURCE, ElementType.VARIANT)
_LARGE_BYTES = 2**16


@dataclass
class Recording:
    """What one side computed, and why it could not compute the rest."""

    traces: list[dict[int, Array]]  # One for each call.
    failures: dict[int, LuciliteError] = field(default_factory=dict)  # By operator index.


@dataclass(frozen=True)
class SavedState:
    """What operators keep between calls. An empty one is the initial state."""

    variables: dict[tuple[int, int], Array] = field(default_factory=dict)
    resources: dict[int | None, dict[Hashable, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Prepared:
    submodel: Submodel
    runtime: Runtime
    constants: list[Array]


class Stepper:
    """Each operator is compiled by itself. State carries over from call to call until `reset`."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model = model
        self.settings = settings
        self.graph = graph = model.subgraphs[0]
        # The schedule names a missing kernel before it complains about the graph's wiring.
        whole = Runtime(model, replace(settings, backend="reference"))
        self.order, self._item_types = whole.runner(0).schedule.order, whole.item_types
        self.writer = {tensor: i for i in self.order for tensor in graph.operators[i].outputs}
        self.read = {*graph.outputs, *(i for each in graph.operators for i in each.inputs)}
        self.has_seeded_inputs = False
        self.shape_error: OperatorError | None = None  # A failure that input shapes may explain.
        self.has_used_reference = False  # By choice, or because `auto` failed to compile.
        self._kernels = registered_kernels(settings.kernels)
        self._inputs = set(graph.inputs)
        self.position = {index: position for position, index in enumerate(self.order)}
        self.stateful = {i for i in self.order if any(map(self._keeps_state, self.operators_in(i)))}
        self._prepared: dict[int, _Prepared] = {}
        self._variables: dict[tuple[int, int], Array] = {}
        self._resources: dict[int | None, Resources] = {}
        # Tensors that a plan would fold. They stay constants, so that their readers can compile.
        self.folded: set[int] = set()
        for index in self.order:
            kernel = self.kernel(index)
            is_known = self.folded.issuperset(self.reads(index))
            is_pure = kernel is not None and kernel.is_pure and not self.has_state(index)
            if kernel and is_pure and (is_known or kernel.reads_only_shapes):
                outputs = graph.operators[index].outputs  # A file cannot hold a constant list.
                self.folded.update(i for i in outputs if not self.is_list(i))

    def kernel(self, index: int) -> type[Kernel] | None:
        return self._kernels.get(registry_name(self.graph.operators[index]))

    def has_state(self, index: int) -> bool:
        """Whether the operator, or one in a subgraph that it runs, keeps state between calls."""
        return index in self.stateful

    def operators_in(self, index: int) -> Iterator[tuple[Subgraph, Operator]]:
        """The operator, and those of the subgraphs that it can run."""
        operator = self.graph.operators[index]
        yield self.graph, operator
        for subgraph in reachable_subgraphs(self.model, [operator]):
            graph = self.model.subgraphs[subgraph]
            yield from ((graph, each) for each in graph.operators)

    def reads(self, index: int) -> list[int]:
        """The inputs that come from the caller or from other operators."""
        present = (i for i in self.graph.operators[index].inputs if i is not None)
        runtime_inputs = (i for i in present if i in self.writer or i in self._inputs)
        return [i for i in runtime_inputs if not self._is_variable(i)]

    def results(self, index: int) -> list[int]:
        """The outputs that can be compared.

        A handle means nothing outside its runtime, and LiteRT's control flow leaves the outputs
        that nothing reads unwritten.
        """
        operator = self.graph.operators[index]
        written = (i for i in operator.outputs if i in self.read or not called_subgraphs(operator))
        return [tensor for tensor in written if not self.is_handle(tensor)]

    def is_handle(self, tensor: int) -> bool:
        return self.graph.tensors[tensor].type in _HANDLES

    def is_list(self, tensor: int) -> bool:
        return (0, tensor) in self._item_types

    def upstream(self, index: int, known: Trace) -> list[int]:
        """In order, the operator and those that lead to it from the known tensors."""
        found, waiting = {index}, [index]
        while waiting:
            unknown = (i for i in self.reads(waiting.pop()) if i not in known)
            values = (i for i in unknown if self.is_list(i) or not self.is_handle(i))
            more = {self.writer[i] for i in values if i in self.writer}
            waiting += more - found
            found |= more
        return sorted(found, key=self.position.__getitem__)

    def with_kernel(self, name: str, kernel: type[Kernel]) -> "Stepper":
        """A copy in the initial state, with one kernel replaced."""
        other, kernels = copy(self), {**self.settings.kernels, name: kernel}
        other.settings, other._prepared = replace(self.settings, kernels=kernels), {}
        other._variables, other._resources = {}, {}
        return other

    def state(self) -> SavedState:
        variables = {key: array.copy() for key, array in self._variables.items()}
        return SavedState(variables, {owner: dict(each) for owner, each in self._resources.items()})

    def reset(self, state: SavedState | None = None) -> None:
        """Go back to this state, or else to the initial one."""
        state = state or SavedState()
        self._variables, self._resources = dict(state.variables), {}
        for owner, values in state.resources.items():
            self._resources.setdefault(owner, Resources()).update(values)
        for index in self.stateful:
            self._prepared.pop(index, None)

    def record(
        self, calls: Iterable[Call], state: SavedState | None = None, max_bytes: float = np.inf
    ) -> Recording:
        """Record every tensor that can be computed. Stop after the call that fills `max_bytes`."""
        self.reset(state)
        recording = Recording([])
        for inputs in calls:
            trace = dict(zip(self.graph.inputs, inputs, strict=False))
            for index in self.order:
                try:
                    if all(tensor in trace for tensor in self.reads(index)):
                        trace |= self.run(index, trace)
                except OperatorError as error:
                    if not recording.failures:
                        self._explain_first_failure(index, error, inputs)
                    recording.failures.setdefault(index, error)
            recording.traces.append(trace)
            max_bytes -= sum(array.nbytes for array in trace.values())
            if max_bytes <= 0:
                break
        return recording

    def record_all(self, calls: Iterable[Call]) -> list[dict[int, Array]]:
        """Like `record`, but raises the error of the first operator that fails."""
        recording = self.record(calls)
        for error in recording.failures.values():
            raise self.shape_error or error from error.__cause__
        return recording.traces

    def _explain_first_failure(self, index: int, error: OperatorError, inputs: Call) -> None:
        if self.kernel(index) and len(inputs) == len(self.graph.inputs):
            explained = with_input_shapes(error, self.graph, [x.shape for x in inputs])
            self.shape_error = None if explained is error else explained

    def _relocated(self, error: LuciliteError, index: int) -> LuciliteError:
        """A submodel's error, with the index that the operator has in the whole model."""
        is_nested = bool(error.subgraph)  # It arose in a subgraph, whose indices are unchanged.
        reason = error.summary if is_nested else error.reason
        message = f"operator {index} {self.graph.operators[index].name}: {reason}"
        operator = error.operator if is_nested else index
        return error.restated(message, reason=reason, operator=operator)

    def run(self, index: int, values: Trace) -> dict[int, Array]:
        """Run one operator on these values, and return its outputs by tensor index."""
        try:
            prepared = self._prepare(index, {i: values[i] for i in self.reads(index)})
            submodel, runtime = prepared.submodel, prepared.runtime
            variables = self._load_variables(prepared)
            outputs = self._call(index, runtime, [values[tensor] for tensor in submodel.inputs])
        except (OperatorError, LimitError) as error:
            raise self._relocated(error, index) from error.__cause__
        self._variables |= variables
        self.has_used_reference |= runtime.backend is None
        return dict(zip(submodel.outputs, outputs, strict=True))

    def _call(self, index: int, runtime: Runtime, inputs: Call) -> list[Array]:
        """Keeping an arena for each operator would take several times the memory of a trace."""
        if index in self.stateful or sum(x.nbytes for x in inputs) < _LARGE_BYTES:
            return runtime.call(0, inputs)
        outputs = runtime.with_state(State(Resources()), lambda: runtime.call(0, inputs))
        return [_as_view_if_equal(output, inputs[0]) for output in outputs]

    def _prepare(self, index: int, inputs: Trace) -> _Prepared:
        constants = [value for tensor, value in inputs.items() if tensor in self.folded]
        prepared = self._prepared.get(index)
        if prepared is None or not all(map(are_identical, constants, prepared.constants)):
            submodel = extract_submodel(self.model, [index], inputs, self.folded)
            runtime = Runtime(submodel.model, self.settings)
            for new, old in enumerate(submodel.tensors):  # The operator alone may not show them.
                if self.is_list(old):
                    runtime.item_types[0, new] = self._item_types[0, old]
            runtime.item_types |= {at: x for at, x in self._item_types.items() if at[0]}
            owner = None if self._shares_resources(index) else index
            if index in self.stateful:
                runtime.state.resources = self._resources.setdefault(owner, runtime.resources)
            runtime.check(0)
            prepared = self._prepared[index] = _Prepared(submodel, runtime, constants)
        return prepared

    def _load_variables(self, prepared: _Prepared) -> dict[tuple[int, int], Array]:
        """Each runtime has its own copy of a variable tensor; bring these up to date."""
        variables = {}
        for (subgraph, index), array in prepared.runtime.variables().items():
            key = subgraph, index if subgraph else prepared.submodel.tensors[index]
            array[...] = self._variables.get(key, array)
            variables[key] = array
        return variables

    def _shares_resources(self, index: int) -> bool:
        """Other kernels key their state by operator index, which is 0 in every submodel."""
        operator = self.graph.operators[index]
        is_by_name = "handle" in builtin_kernel(operator).input_roles
        return is_by_name or bool(shared_state(operator) or called_subgraphs(operator))

    def _is_variable(self, tensor: int) -> bool:
        return self.graph.tensors[tensor].is_variable and tensor not in self._inputs

    def _keeps_state(self, located: tuple[Subgraph, Operator]) -> bool:
        graph, operator = located
        touched = (i for i in (*operator.inputs, *operator.outputs) if i is not None)
        if any(graph.tensors[i].is_variable and i not in graph.inputs for i in touched):
            return True
        kernel = self._kernels.get(registry_name(operator))
        return kernel is not None and not (kernel.is_pure or issubclass(kernel, ControlFlow))


def run_whole(runtime: Runtime, inputs: Call) -> dict[int, Array]:
    """The inputs and outputs of one call of a fused plan, by tensor."""
    graph, outputs = runtime.model.subgraphs[0], runtime.call(0, inputs)
    return dict(zip((*graph.inputs, *graph.outputs), (*inputs, *outputs), strict=True))


def _as_view_if_equal(result: Array, source: Array) -> Array:
    """Store the values only once where an operator, such as RESHAPE, changes none of them."""
    if result.size != source.size or result.dtype != source.dtype or source.dtype.hasobject:
        return result
    return source.reshape(result.shape) if result.tobytes() == source.tobytes() else result


def are_identical(first: Array, second: Array) -> bool:
    return first is second or (first.dtype == second.dtype and np.array_equal(first, second))
