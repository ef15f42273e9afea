"""A case: a small model, the inputs to call it with, and the judge that gives its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from lucilite.interpreter.api import Interpreter
from lucilite.kernels.registry import builtin_kernel, builtin_kernels
from lucilite.models.builder import ModelBuilder
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Model, Operator, Subgraph
from lucilite.tools.conformance.generation.operands import Input, OutputSpec, StateTensor
from lucilite.tools.device_support import data_type
from lucilite.tools.oracle.client import Oracle

# The outputs of each call.
Results = list[list[Array]]


class Judge(Protocol):
    """Computes the expected outputs of a case that LiteRT's reference kernels cannot run."""

    @property
    def name(self) -> str: ...

    def results(self, case: "Case", oracle: Oracle) -> Results: ...


@dataclass(frozen=True, eq=False)
class Case:
    model: Model
    inputs: Sequence[Array]
    later_inputs: Sequence[Sequence[Array]] = ()  # For the calls after the first.
    judge: Judge | None = None  # None means LiteRT's reference kernels.

    @property
    def calls(self) -> list[Sequence[Array]]:
        return [self.inputs, *self.later_inputs]

    @property
    def graph(self) -> Subgraph:
        return self.model.subgraphs[0]

    @property
    def size(self) -> int:
        """The number of elements in the inputs and the constants."""
        constants = (tensor.data for graph in self.model.subgraphs for tensor in graph.tensors)
        return sum(array.size for array in (*self.inputs, *constants) if array is not None)

    @property
    def has_state(self) -> bool:
        graphs = self.model.subgraphs
        is_pure = all(builtin_kernel(x).is_pure for graph in graphs for x in graph.operators)
        return not is_pure or any(x.is_variable for graph in graphs for x in graph.tensors)

    def judged_by(self, judge: Judge) -> Self:
        return replace(self, judge=judge)

    def repeated(self, calls: int) -> Self:
        return replace(self, later_inputs=[self.inputs] * (calls - 1))

    def with_second_call(self, name: str) -> Self:
        """Call again with this operator's data in reverse order, if that is another valid input."""
        graph, operator = self.find(name)
        index = next(iter(operator.inputs[builtin_kernels()[name].typed_input :]), None)
        if self.later_inputs or self.judge or graph is not self.graph or index not in graph.inputs:
            return self
        inputs, at = list(self.inputs), graph.inputs.index(index)
        inputs[at] = np.array(np.flip(inputs[at]), order="C")
        is_same = inputs[at].tobytes() == self.inputs[at].tobytes()
        return self if is_same else replace(self, later_inputs=[inputs])

    def with_graph(self, **changes: Any) -> Self:
        graphs = replace(self.graph, **changes), *self.model.subgraphs[1:]
        return replace(self, model=replace(self.model, subgraphs=graphs))

    def with_custom_options(self, *contents: bytes) -> Self:
        """Give each operator these bytes, for options that are not a FlexBuffer map."""
        pairs = zip(self.graph.operators, contents, strict=True)
        return self.with_graph(operators=tuple(replace(x, custom_options=raw) for x, raw in pairs))

    def with_output_shapes(self, outputs: Sequence[Array]) -> Self:
        """Store the shapes of these outputs in the model, for runtimes that do not infer shapes."""
        tensors = list(self.graph.tensors)
        for index, output in zip(self.graph.outputs, outputs, strict=True):
            tensors[index] = replace(tensors[index], shape=output.shape, has_rank=True)
        return self.with_graph(tensors=tuple(tensors))

    def find(self, name: str) -> tuple[Subgraph, Operator]:
        """The last operator of this name in the first subgraph that has one."""
        graphs = self.model.subgraphs
        return next((g, op) for g in graphs for op in reversed(g.operators) if op.name == name)

    def operands(self, inputs: Sequence[Array]) -> list[Array]:
        """What a model's only operator reads in a call with these inputs, constants included."""
        (operator,), given = self.graph.operators, dict(zip(self.graph.inputs, inputs, strict=True))
        present = (index for index in operator.inputs if index is not None)
        return [np.asarray(given.get(index, self.graph.tensors[index].data)) for index in present]

    def type_given_to(self, name: str) -> ElementType | None:
        """The type of the operand that this operator's declared types refer to."""
        return data_type(*self.find(name))

    def run_on(self, interpreter: Interpreter) -> Results:
        results = []
        for inputs in self.calls:
            for index, array in zip(self.graph.inputs, inputs, strict=True):
                interpreter.resize_tensor_input(index, array.shape)
            results.append(interpreter.run(*inputs))
        return results


def one_operator(name: str, /, *inputs: Any, **options: Any) -> Case:
    """A case with one operator. The model returns its outputs, and then its state tensors.

    Besides the operator's options, it takes `outputs`, which is an `OutputSpec` or a list of them,
    and `intermediates`, which lists the quantization of each intermediate tensor.
    """
    outputs, intermediates = options.pop("outputs", OutputSpec()), options.pop("intermediates", ())
    builder = ModelBuilder()
    handles = [x.add_to(builder) if isinstance(x, Input | StateTensor) else x for x in inputs]
    first = next((x for x in inputs[:1] if isinstance(x, Input)), Input(np.zeros((), np.float32)))
    written = []
    for output in outputs if isinstance(outputs, list) else [outputs or OutputSpec()]:
        dtype, quantization = output.dtype, output.quantization
        if dtype is None:
            dtype, quantization = first.type, quantization or first.quantization
        written.append(builder.tensor(output.shape, dtype, quantization))
    between = [builder.tensor((0,), "int8", each) for each in intermediates]
    builder.add_operator(name, handles, written, intermediates=between, **options)

    states = [handles[at] for at, x in enumerate(inputs) if isinstance(x, StateTensor)]
    runtime = [item for item in inputs if type(item) is Input]
    later_calls = range(max((len(item.later) for item in runtime), default=0))
    return Case(
        builder.build(*written, *states),
        [item.values for item in runtime],
        [
            [item.later[call] if item.later else item.values for item in runtime]
            for call in later_calls
        ],
    )
