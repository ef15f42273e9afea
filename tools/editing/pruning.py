"""Keep some of a model's operators or subgraphs, and renumber whatever refers to them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from lucilite.models.format.indices import pick
from lucilite.models.graph import (
    Model,
    Operator,
    Shape,
    Subgraph,
    Tensor,
    called_subgraphs,
    is_subgraph_option,
)


def extract_operators(
    graph: Subgraph,
    operators: Sequence[Operator],
    inputs: Sequence[int],
    outputs: Sequence[int],
    replaced: Mapping[int, Tensor],
) -> tuple[Subgraph, dict[int, int]]:
    """A subgraph of these operators, and the new index of each tensor that it keeps.

    `replaced` holds tensors to use in place of the graph's.
    """
    used = {*inputs, *outputs}.union(
        *((*x.inputs, *x.outputs, *x.intermediates) for x in operators)
    )
    kept: dict[int, Tensor] = {}
    while used:
        if (index := used.pop()) is not None and index not in kept:
            kept[index] = replaced.get(index) or graph.tensors[index]
            if blocks := kept[index].block_quantization:
                used |= {blocks.scales, blocks.zero_points}
    new_index = {index: position for position, index in enumerate(sorted(kept))}

    def renumbered(indices: Iterable[int]) -> tuple[int, ...]:
        return tuple(new_index[index] for index in indices)

    def tensor(index: int) -> Tensor:
        if (blocks := kept[index].block_quantization) is None:
            return kept[index]
        zero_points = None if blocks.zero_points is None else new_index[blocks.zero_points]
        blocks = replace(blocks, scales=new_index[blocks.scales], zero_points=zero_points)
        return replace(kept[index], block_quantization=blocks)

    def rewired(operator: Operator) -> Operator:
        return replace(
            operator,
            inputs=tuple(None if index is None else new_index[index] for index in operator.inputs),
            outputs=renumbered(operator.outputs),
            intermediates=renumbered(operator.intermediates),
        )

    extracted = replace(
        graph,
        tensors=tuple(map(tensor, new_index)),
        operators=tuple(map(rewired, operators)),
        inputs=renumbered(inputs),
        outputs=renumbered(outputs),
    )
    return extracted, new_index


def with_fixed_shape(tensor: Tensor, shape: Shape) -> Tensor:
    return replace(tensor, shape=shape, shape_signature=None, has_rank=True)


def calling(operator: Operator, new_index: Mapping[int, int]) -> Operator:
    """The operator, calling other subgraphs in place of its own."""
    changed = {
        name: new_index[value] if isinstance(value, int) else tuple(new_index[i] for i in value)
        for name, value in operator.options.items()
        if is_subgraph_option(name)
    }
    return replace(operator, options=operator.options | changed) if changed else operator


def reachable_subgraphs(
    model: Model, operators: Iterable[Operator], skipping: Collection[int] = ()
) -> set[int]:
    """The subgraphs that the operators call, directly or through others."""
    found, waiting = set[int](), list(operators)
    while waiting:
        for index in called_subgraphs(waiting.pop()):
            if index not in found and index not in skipping and 0 <= index < len(model.subgraphs):
                found.add(index)
                waiting += model.subgraphs[index].operators
    return found


def check_calls(model: Model) -> None:
    for operator in (each for graph in model.subgraphs for each in graph.operators):
        for index in called_subgraphs(operator):
            pick(model.subgraphs, index, "subgraph")


def without_unused_subgraphs(model: Model, main: int = 0, ranks: Sequence[int] = ()) -> Model:
    """Keep `main`, as the first subgraph, the signatures' subgraphs, and all that they call.

    They keep their order, unless `ranks` has a number for each subgraph to sort them by.
    """
    entries = {main, *(signature.subgraph for signature in model.signatures)}
    operators = (each for index in entries for each in model.subgraphs[index].operators)
    used = entries | reachable_subgraphs(model, operators)
    order = sorted(used, key=lambda index: (index != main, ranks[index] if ranks else 0, index))
    new_index = {index: position for position, index in enumerate(order)}
    subgraphs = (
        replace(graph, operators=tuple(calling(each, new_index) for each in graph.operators))
        for graph in (model.subgraphs[index] for index in order)
    )
    signatures = (replace(each, subgraph=new_index[each.subgraph]) for each in model.signatures)
    return replace(model, subgraphs=tuple(subgraphs), signatures=tuple(signatures))
