"""Resolve the shapes of a subgraph's inputs from the shapes that a user chose."""

from collections.abc import Iterable, Mapping, Sequence

from lucilite.interpreter.arguments import input_names
from lucilite.interpreter.errors import UsageError
from lucilite.models.graph import Model, Shape

# An input's name and its shape. Unnamed shapes go to the remaining inputs in order. If there are
# too few for all of those, the dynamic ones come first.
ShapeChoice = tuple[str | None, Shape]
ShapeChoices = Mapping[str, Sequence[int]] | Iterable[ShapeChoice]


def as_choices(shapes: ShapeChoices) -> list[ShapeChoice]:
    pairs = shapes.items() if isinstance(shapes, Mapping) else shapes
    return [(name, tuple(map(int, shape))) for name, shape in pairs]


def input_shapes(model: Model, choices: Iterable[ShapeChoice], subgraph: int = 0) -> list[Shape]:
    """A shape for each input in order: the chosen one, or else the file's."""
    graph, chosen = model.subgraphs[subgraph], chosen_shapes(model, choices, subgraph)
    return [chosen.get(index, graph.tensors[index].shape) for index in graph.inputs]


def chosen_shapes(
    model: Model, choices: Iterable[ShapeChoice], subgraph: int = 0
) -> dict[int, Shape]:
    """The chosen shapes, by tensor index."""
    graph, names = model.subgraphs[subgraph], input_names(model, subgraph)
    chosen: dict[int, Shape] = {}
    dynamic = [i for i in graph.inputs if -1 in (graph.tensors[i].shape_signature or ())]
    named_first = sorted(choices, key=lambda choice: choice[0] is None)
    order = graph.inputs if len(named_first) == len(graph.inputs) else (*dynamic, *graph.inputs)
    left = (index for index in order if index not in chosen)
    for name, shape in named_first:
        if name is not None and name not in names:
            raise UsageError(f"there is no input {name!r}; the names are {list(names)}")
        if (index := next(left, None) if name is None else names[name]) is None:
            raise UsageError(f"there are more shapes than the model's {len(graph.inputs)} inputs")
        chosen[index] = shape
    return chosen
