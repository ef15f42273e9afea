"""Find what a model keeps from one call to the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from lucilite.kernels.registry import Kernels, builtin_kernels, registry_name
from lucilite.models.graph import Model, Subgraph, called_subgraphs


@dataclass(frozen=True)
class KeptState:
    """An "unknown" operator has no kernel, or a user's kernel that is not pure."""

    kind: Literal["variable_tensor", "resource_variable", "random_generator", "operator", "unknown"]
    subgraph: int
    operator: int
    tensor: int | None = None


def find_state(model: Model, own_kernels: Kernels) -> list[KeptState]:
    """Variables that only CALL_ONCE assigns are constants, so its subgraphs are not searched."""
    waiting, running = [0, *(each.subgraph for each in model.signatures)], set()
    while waiting:
        if (index := waiting.pop()) not in running and 0 <= index < len(model.subgraphs):
            running.add(index)
            callers = (x for x in model.subgraphs[index].operators if x.name != "CALL_ONCE")
            waiting += (callee for each in callers for callee in called_subgraphs(each))
    return [x for i in sorted(running) for x in _state_of(model.subgraphs[i], i, own_kernels)]


def has_state(found: list[KeptState]) -> bool | None:
    """None if that depends on operators that we do not know."""
    kinds = {each.kind for each in found}
    return None if kinds == {"unknown"} else bool(kinds)


def _state_of(graph: Subgraph, subgraph: int, own_kernels: Kernels) -> Iterator[KeptState]:
    seen = set(graph.inputs)  # The caller sets an input, even if it is marked as a variable.
    for index, operator in enumerate(graph.operators):
        is_assignment = operator.name == "ASSIGN_VARIABLE"
        for position, tensor in enumerate((*operator.inputs, *operator.outputs)):
            if tensor is not None and is_assignment and position == 0:
                yield KeptState("resource_variable", subgraph, index, tensor)
            elif tensor is not None and graph.tensors[tensor].is_variable and tensor not in seen:
                seen.add(tensor)
                yield KeptState("variable_tensor", subgraph, index, tensor)
        name = registry_name(operator)
        if builtin := builtin_kernels().get(name):
            if builtin.is_random:
                yield KeptState("random_generator", subgraph, index)
            elif operator.is_custom and not builtin.is_pure:
                yield KeptState("operator", subgraph, index)
            is_known = name not in own_kernels or own_kernels[name].is_pure or not builtin.is_pure
        else:
            is_known = name in own_kernels and own_kernels[name].is_pure
        if not is_known:
            yield KeptState("unknown", subgraph, index)
