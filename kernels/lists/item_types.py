"""Find which of a model's variant tensors are lists, and the type of their items."""

from collections import defaultdict
from collections.abc import Iterator

from lucilite.kernels.registry import Kernels, registry_name
from lucilite.kernels.type_groups import MOVABLE, VARIANT
from lucilite.models.element_type import ElementType
from lucilite.models.format.custom_options import read_custom_options
from lucilite.models.graph import Model, Operator, called_subgraphs

TensorPlace = tuple[int, int]  # A subgraph, and a tensor's index in it.

_TYPES_BY_NAME = {str(each): each for each in MOVABLE}


def item_types(model: Model, kernels: Kernels) -> dict[TensorPlace, ElementType]:
    """List operators state the type, and control flow passes it on.

    This refuses nothing: each kernel later checks its operands against its own options.
    """
    stated: list[tuple[TensorPlace, ElementType]] = []
    neighbours: dict[TensorPlace, list[TensorPlace]] = defaultdict(list)
    variants = {
        (subgraph, index)
        for subgraph, graph in enumerate(model.subgraphs)
        for index, tensor in enumerate(graph.tensors)
        if tensor.type is VARIANT and tensor.data is None and not tensor.is_variable
    }
    for subgraph in sorted({subgraph for subgraph, _ in variants}):
        for operator in model.subgraphs[subgraph].operators:
            operands = [(subgraph, i) for i in (*operator.inputs, *operator.outputs)]
            lists = [each for each in operands if each in variants]
            kernel = kernels.get(registry_name(operator)) if lists else None
            if kernel and kernel.takes_lists and (item_type := _stated_type(operator)):
                stated += [(each, item_type) for each in lists]
            for ours, theirs in _passed_tensors(model, subgraph, operator) if lists else ():
                if ours in variants and theirs in variants:
                    neighbours[ours].append(theirs)
                    neighbours[theirs].append(ours)

    found: dict[TensorPlace, ElementType] = {}
    for start, item_type in stated:
        waiting = [start]
        while waiting:
            if (place := waiting.pop()) not in found:
                found[place] = item_type
                waiting += neighbours[place]
    return found


def _stated_type(operator: Operator) -> ElementType | None:
    options = read_custom_options(operator.custom_options) or {}
    return _TYPES_BY_NAME.get(str(options.get("element_dtype")))


def _passed_tensors(
    model: Model, subgraph: int, operator: Operator
) -> Iterator[tuple[TensorPlace, TensorPlace]]:
    """Pair the operator's tensors with those of each subgraph that it calls."""
    for callee in called_subgraphs(operator):
        if 0 <= callee < len(model.subgraphs):
            graph = model.subgraphs[callee]
            # Inputs are paired from the end, as a branch is not given the selector before them.
            inputs = zip(reversed(operator.inputs), reversed(graph.inputs), strict=False)
            for ours, theirs in (*inputs, *zip(operator.outputs, graph.outputs, strict=False)):
                if ours is not None:
                    yield (subgraph, ours), (callee, theirs)
