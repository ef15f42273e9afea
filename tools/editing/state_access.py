"""Find the state that each operator uses: variables, hash tables and key-value caches."""

from collections.abc import Hashable
from typing import NamedTuple

from lucilite.kernels.errors import KernelError
from lucilite.kernels.registry import builtin_kernel
from lucilite.models.element_type import ElementType
from lucilite.models.graph import Model, Operator
from lucilite.tools.editing.pruning import reachable_subgraphs

_CREATORS = ("VAR_HANDLE", "HASHTABLE")
_WRITERS = ("ASSIGN_VARIABLE", "HASHTABLE_IMPORT")


class StateAccess(NamedTuple):
    used: set[Hashable]
    changed: set[Hashable]  # What the operator may write.


def state_accesses(model: Model, subgraph: int) -> list[StateAccess]:
    """One for each operator. That of a control-flow operator covers the subgraphs that it calls."""
    graph = model.subgraphs[subgraph]
    handles = {i: {_resource(x)} for x in graph.operators if x.name in _CREATORS for i in x.outputs}
    accesses = []
    for operator in graph.operators:
        operands = [index for index in (*operator.inputs, *operator.outputs) if index is not None]
        variables: set[Hashable] = {(subgraph, i) for i in operands if graph.tensors[i].is_variable}
        called = [model.subgraphs[index] for index in reachable_subgraphs(model, [operator])]
        inner = [each for callee in called for each in callee.operators]
        resources = {_resource(each) for each in inner if each.name in _CREATORS}
        resources |= set(filter(None, map(shared_state, (operator, *inner))))
        for index in operator.inputs:
            if index is not None and graph.tensors[index].type is ElementType.RESOURCE:
                # A handle that has passed through control flow may be that of any resource.
                resources |= handles.get(index) or _all_resources(model)
        writes = any(each.name in _WRITERS or each.is_custom for each in (operator, *inner))
        used = variables | resources
        # CALL_ONCE sets the initial state, whatever the other operators do to it.
        needed = set() if operator.name == "CALL_ONCE" else used
        accesses.append(StateAccess(needed, used if writes else variables))
    return accesses


def shared_state(operator: Operator) -> Hashable:
    """The state that the operator's kernel names, or None."""
    try:
        return builtin_kernel(operator).shared_state(operator)
    except KernelError:  # Its options are invalid, so it never runs.
        return None


def _resource(creator: Operator) -> Hashable:
    names = ("container", "shared_name", "table_id")
    return creator.name, *map(creator.options.get, names)


def _all_resources(model: Model) -> set[Hashable]:
    operators = (each for graph in model.subgraphs for each in graph.operators)
    return {_resource(each) for each in operators if each.name in _CREATORS}
