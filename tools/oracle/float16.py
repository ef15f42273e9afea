"""Judge float16 operators, whose right result is the float32 one, rounded.

LiteRT's reference refuses most of them and misreads some, so it gets them as float32 operators
between casts. Two float32 results that match can still round apart, if a tie lies between them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lucilite.interpreter.api import Interpreter
from lucilite.kernels.base import Kernel
from lucilite.kernels.registry import builtin_kernel
from lucilite.kernels.type_groups import FLOAT16, FLOAT32
from lucilite.models.element_type import Array
from lucilite.models.graph import Model, Operator, Subgraph, Tensor
from lucilite.tools.oracle.matching import OPERATOR_TOLERANCE, scales


def runs_in_float32(graph: Subgraph, operator: Operator) -> bool:
    operands = (i for i in (*operator.inputs, *operator.outputs) if i is not None)
    return builtin_kernel(operator).runs_in_float32(graph.tensors[i].type for i in operands)


def may_round_apart(graph: Subgraph, operator: Operator) -> bool:
    """Whether it rounds to float16 a float32 result whose last bits are not fixed."""
    gives_float16 = any(graph.tensors[index].type is FLOAT16 for index in operator.outputs)
    return gives_float16 and (operator.name == "SOFTMAX" or runs_in_float32(graph, operator))


def with_float32_operators(model: Model) -> Model:
    """Put casts around each operator that lucilite widens. Tensors keep their indices.

    Without such an operator, the result is `model` itself.
    """
    graphs = tuple(map(_with_casts, model.subgraphs))
    return model if graphs == model.subgraphs else replace(model, subgraphs=graphs)


def _with_casts(graph: Subgraph) -> Subgraph:
    tensors, operators = list(graph.tensors), []
    for operator in graph.operators:
        if not runs_in_float32(graph, operator):
            operators.append(operator)
            continue
        twins: dict[int | None, int] = {}  # The float32 tensor for each float16 operand.
        for index in (*operator.inputs, *operator.outputs):
            if index is not None and index not in twins and tensors[index].type is FLOAT16:
                twins[index] = len(tensors)
                tensors.append(_in_float32(tensors[index]))
        read = (i for i in twins if i in operator.inputs and tensors[twins[i]].data is None)
        inputs = tuple(twins.get(i, i) for i in operator.inputs)
        outputs = tuple(twins.get(i, i) for i in operator.outputs)
        operators += [
            *(Operator("CAST", (i,), (twins[i],)) for i in read),
            replace(operator, inputs=inputs, outputs=outputs),
            *(Operator("CAST", (twins[i],), (i,)) for i in operator.outputs if i in twins),
        ]
    if len(tensors) == len(graph.tensors):
        return graph
    return replace(graph, tensors=tuple(tensors), operators=tuple(operators))


def _in_float32(half: Tensor) -> Tensor:
    data = None if half.data is None else half.data.astype(np.float32)
    return replace(half, type=FLOAT32, data=data, is_variable=False)


def without_ties(model: Model, inputs: Sequence[Array], actual: Array, expected: Array) -> Array:
    """`actual`, with the expected value wherever only a tie separates the two.

    There, both are roundings of numbers that match the float32 result of the model's one operator.
    """
    graph = model.subgraphs[0]
    is_comparable = actual.dtype == expected.dtype == np.float16 and actual.shape == expected.shape
    rounds_once = len(graph.operators) == 1 and may_round_apart(graph, graph.operators[0])
    if not (is_comparable and rounds_once):
        return actual
    low = _nudged_result(model, inputs, -OPERATOR_TOLERANCE)
    high = _nudged_result(model, inputs, OPERATOR_TOLERANCE)
    if low.shape != actual.shape:
        return actual
    is_tie = (low <= np.minimum(actual, expected)) & (np.maximum(actual, expected) <= high)
    return np.where(is_tie, expected, actual)


def _nudged_result(model: Model, inputs: Sequence[Array], tolerance: float) -> Array:
    """The builtin kernel's result, if each float32 value moves this far before it is rounded."""
    graph = model.subgraphs[0]
    (operator,) = graph.operators
    builtin: Any = builtin_kernel(operator)

    def nudged(x: Array) -> Any:
        return np.asarray(x + tolerance * scales(np.atleast_1d(x)), x.dtype).reshape(x.shape)

    class NudgedResult(builtin):  # type: ignore[misc]
        def execute(self, *arrays: Array) -> Any:
            return nudged(super().execute(*arrays))

    class NudgedSoftmax(builtin):  # type: ignore[misc]
        def rounded(self, x: Array) -> Any:
            return super().rounded(nudged(x))

    kernel: type[Kernel] = NudgedSoftmax if operator.name == "SOFTMAX" else NudgedResult
    interpreter = Interpreter(model, backend="reference", kernels={operator.name: kernel})
    for index, array in zip(graph.inputs, inputs, strict=True):
        interpreter.resize_tensor_input(index, array.shape)
    return interpreter.run(*inputs)[0]
