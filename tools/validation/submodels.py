"""Extract some operators of a model as a submodel, and make other modified copies of a model."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Model, Subgraph
from lucilite.tools.editing.pruning import (
    extract_operators,
    reachable_subgraphs,
    with_fixed_shape,
)

# The values of the first subgraph's tensors during one call, by tensor index.
Trace = Mapping[int, Array]

_UNUSED = Subgraph((), (), (), ())


@dataclass(frozen=True)
class Submodel:
    """`tensors`, `inputs` and `outputs` hold tensor indices of the original model."""

    model: Model
    tensors: list[int]
    inputs: list[int]
    outputs: list[int]


def extract_submodel(
    model: Model, operators: Sequence[int], values: Trace, constants: Collection[int] = ()
) -> Submodel:
    """A tensor from outside the operators becomes an input, unless it is listed in `constants`."""
    graph = model.subgraphs[0]
    chosen = [graph.operators[index] for index in operators]
    written = {index for operator in chosen for index in operator.outputs}
    read = [index for operator in chosen for index in operator.inputs if index is not None]
    external = [i for i in dict.fromkeys(read) if i in values and i not in written]
    inputs = [index for index in external if index not in constants]
    outputs = list(chosen[-1].outputs)
    replaced = {
        index: replace(
            with_fixed_shape(graph.tensors[index], values[index].shape),
            data=None if index in inputs else values[index],
            sparsity=None,
        )
        for index in external
    }
    main, new_index = extract_operators(graph, chosen, inputs, outputs, replaced)
    called = reachable_subgraphs(model, chosen)
    others = [_UNUSED] * max(called, default=0)  # Subgraphs keep their indices.
    for index in filter(None, called):
        others[index - 1] = model.subgraphs[index]
    submodel = Model((main, *others), description="Cut out by lucilite")
    return Submodel(submodel, list(new_index), inputs, outputs)


def with_main(model: Model, subgraph: int) -> Model:
    """A copy whose first subgraph is the given one, such as a signature's."""
    if subgraph == 0:
        return model
    signatures = (
        replace(each, subgraph=0) for each in model.signatures if each.subgraph == subgraph
    )
    return Model((model.subgraphs[subgraph], *model.subgraphs[1:]), tuple(signatures))


def with_outputs(model: Model, outputs: Iterable[int]) -> Model:
    main, *others = model.subgraphs
    return Model((replace(main, outputs=tuple(outputs)), *others))


def with_shapes(model: Model, values: Trace) -> Model:
    """A copy that stores these values' shapes, for runtimes that do not infer shapes."""
    main, *others = model.subgraphs
    tensors = list(main.tensors)
    # The file states a list as a scalar, whatever array stores it.
    arrays = (i for i in values if tensors[i].type is not ElementType.VARIANT)
    stale = [index for index in arrays if tensors[index].shape != values[index].shape]
    for index in stale:
        tensors[index] = with_fixed_shape(tensors[index], values[index].shape)
    stated = replace(model, subgraphs=(replace(main, tensors=tuple(tensors)), *others))
    return stated if stale else model
