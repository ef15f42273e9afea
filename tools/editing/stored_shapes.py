"""Infer the shapes that a file stores. TFLite Micro trusts them, and does not infer its own."""

from collections.abc import Mapping
from dataclasses import replace

from lucilite.interpreter.core.ordering import topological_order
from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.core.settings import Settings
from lucilite.interpreter.errors import UsageError
from lucilite.models.graph import Model, Operator, Shape, Subgraph, Tensor, called_subgraphs
from lucilite.tools.editing.pruning import calling, with_fixed_shape, without_unused_subgraphs
from lucilite.tools.inspection.survey import shapes_as_stored
from lucilite.tools.ports import DYNAMIC
from lucilite.tools.seeding.seeded_inputs import seeded_inputs

# The position of the first input that each control-flow operator passes to its subgraphs.
_FIRST_ARGUMENT = {"WHILE": 0, "STABLEHLO_COMPOSITE": 0, "IF": 1, "STABLEHLO_CASE": 1}


class ModelDraft:
    """A model that is being edited.

    A subgraph is never changed, since others may call it. Its edited copy is added instead, and
    the subgraphs that nothing uses are removed at the end.
    """

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model = replace(model, signatures=())
        self.origins = list(range(len(model.subgraphs)))  # Which subgraph each is a copy of.
        self._settings = settings
        self._specialized: dict[tuple[int, tuple[Shape, ...]], int] = {}

    def add(self, graph: Subgraph, copy_of: int) -> int:
        self.model = replace(self.model, subgraphs=(*self.model.subgraphs, graph))
        self.origins.append(self.origins[copy_of])
        return len(self.origins) - 1

    def infer_shapes(
        self, subgraph: int, chosen: Mapping[int, Shape], is_entry: bool = True
    ) -> int:
        """Add a copy with every shape inferred, after fixing those of the chosen inputs."""
        graph = self.model.subgraphs[subgraph]
        resized = {index for index in chosen if chosen[index] != graph.tensors[index].shape}
        tensors = list(graph.tensors)
        for index, shape in chosen.items():
            tensors[index] = with_fixed_shape(tensors[index], shape)
        graph = replace(graph, tensors=tuple(tensors))
        copy = self.add(graph, subgraph)
        inferred = shapes_as_stored(self.model, copy, self._settings)
        tried: dict[int, Shape] = {}
        if chosen and is_entry:
            unknown = [i for each in graph.operators for i in each.outputs if i not in inferred]
            tried = self._try_shapes(subgraph, [tensors[i].shape for i in graph.inputs], unknown)
            for index in graph.outputs:
                if 0 in inferred.get(index, ()) and 0 not in tensors[index].shape:
                    output = f"output {tensors[index].name!r}, {list(inferred[index])},"
                    raise UsageError(f"at these shapes, {output} would be empty")

        dynamic = {i for i in graph.inputs if DYNAMIC in (tensors[i].shape_signature or ())}
        operators = list(graph.operators)
        for position in topological_order(graph):
            operator = operators[position]
            for affected in dynamic, resized:
                if affected.intersection(operator.inputs):
                    affected.update(operator.outputs)
            for index in operator.outputs:
                tensor = tensors[index]
                if index in inferred:
                    tensors[index] = _with_shape(tensor, inferred[index], index in dynamic)
                elif index in resized or tried.get(index, tensor.shape) != tensor.shape:
                    tensors[index] = _with_tried_shape(tensor, tried.get(index, tensor.shape))
            if operator.name in _FIRST_ARGUMENT and inferred.keys() >= set(operator.outputs):
                operators[position] = self._with_shaped_callees(operator, tensors)
        return self.add(replace(graph, tensors=tuple(tensors), operators=tuple(operators)), copy)

    def _try_shapes(
        self, subgraph: int, shapes: list[Shape], unknown: list[int]
    ) -> dict[int, Shape]:
        """Raise if the subgraph refuses these input shapes.

        The shapes of the `unknown` tensors depend on values, so they take a run to check and find.
        """
        model = without_unused_subgraphs(self.model, subgraph)
        main, *others = model.subgraphs
        model = replace(
            model, subgraphs=(replace(main, outputs=(*unknown, *main.outputs)), *others)
        )
        runtime = Runtime(model, self._settings)
        runtime.output_shapes(0, shapes)
        if not unknown:
            return {}
        results = runtime.call(0, seeded_inputs(model, shapes, limits=runtime.limits))
        found = zip(unknown, results, strict=False)
        return {i: result.shape for i, result in found if (0, i) not in runtime.item_types}

    def _with_shaped_callees(self, operator: Operator, tensors: list[Tensor]) -> Operator:
        arguments = operator.inputs[_FIRST_ARGUMENT[operator.name] :]
        shapes = tuple(tensors[index].shape for index in arguments if index is not None)
        for callee in called_subgraphs(operator):
            if (callee, shapes) not in self._specialized:
                graph = self.model.subgraphs[callee]
                chosen = dict(zip(graph.inputs, shapes, strict=True))
                fits = all(graph.tensors[index].shape == chosen[index] for index in chosen)
                shaped = callee if fits else self.infer_shapes(callee, chosen, is_entry=False)
                self._specialized[callee, shapes] = shaped
        new_index = {i: self._specialized[i, shapes] for i in called_subgraphs(operator)}
        return calling(operator, new_index)


def _with_shape(tensor: Tensor, shape: Shape, follows_dynamic_input: bool) -> Tensor:
    old = tensor.shape_signature
    if not (follows_dynamic_input and old):
        return tensor if shape == tensor.shape and not old else with_fixed_shape(tensor, shape)
    if len(old) != len(shape):
        old = (DYNAMIC,) * len(shape)
    signature = tuple(DYNAMIC if was == DYNAMIC else x for was, x in zip(old, shape, strict=True))
    return replace(tensor, shape=shape, shape_signature=signature or None, has_rank=True)


def _with_tried_shape(tensor: Tensor, shape: Shape) -> Tensor:
    """Other values may give another shape, so only a size that the file fixes too stays fixed."""
    stated = tensor.shape_signature or tensor.shape
    if len(stated) != len(shape):
        stated = (DYNAMIC,) * len(shape)
    signature = tuple(x if x == was else DYNAMIC for was, x in zip(stated, shape, strict=True))
    return replace(tensor, shape=shape, shape_signature=signature or None)
