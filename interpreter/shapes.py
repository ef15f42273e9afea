"""Settle the shapes of a subgraph's inputs from a user's choices."""

from collections.abc import Iterable, Mapping, Sequence

from lucilite.interpreter.arguments import input_names
from lucilite.interpreter.errors import UsageError
from lucilite.models.graph import Model, Shape

# With no name, a choice is for the next input that has free axes; failing that, for the next.
ShapeChoice = tuple[str | None, Shape]
# What Python callers give: shapes by the inputs' names, or choices.
ShapeChoices = Mapping[str, Sequence[int]] | Iterable[ShapeChoice]


def as_choices(shapes: ShapeChoices) -> list[ShapeChoice]:
    pairs = shapes.items() if isinstance(shapes, Mapping) else shapes
    return [(name, tuple(map(int, shape))) for name, shape in pairs]


def input_shapes(model: Model, choices: Iterable[ShapeChoice], subgraph: int = 0) -> list[Shape]:
    """A shape for each input in order: the chosen one, or else the file's."""
    graph, names = model.subgraphs[subgraph], input_names(model, subgraph)
    chosen: dict[int, Shape] = {}
    for name, shape in sorted(choices, key=lambda choice: choice[0] is None):
        left = [index for index in graph.inputs if index not in chosen]
        free = [index for index in left if -1 in (graph.tensors[index].shape_signature or ())]
        if name is not None and name not in names:
            raise UsageError(f"there is no input {name!r}; the names are {list(names)}")
        if name is None and not left:
            raise UsageError(f"there are more shapes than the model's {len(graph.inputs)} inputs")
        chosen[(free or left)[0] if name is None else names[name]] = shape
    return [chosen.get(index, graph.tensors[index].shape) for index in graph.inputs]


def fits_signature(shape: Shape, signature: Shape) -> bool:
    pairs = zip(shape, signature, strict=False)
    return len(shape) == len(signature) and all(fixed in (size, -1) for size, fixed in pairs)
