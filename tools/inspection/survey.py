"""Plan a subgraph as far as that is possible, skipping the operators that we refuse."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lucilite.compiler.backend import Program
from lucilite.interpreter.core.executor import fold
from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.core.schedule import Schedule
from lucilite.interpreter.core.settings import Settings
from lucilite.interpreter.errors import OperatorError
from lucilite.interpreter.shapes import with_input_shapes
from lucilite.interpreter.workspace import Workspace
from lucilite.kernels.base import Kernel
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import registry_name
from lucilite.models.errors import LuciliteError
from lucilite.models.graph import Model, Operator, Shape

_PLACEHOLDER = "lucilite: refused"


@dataclass
class Survey:
    order: list[int] = field(default_factory=list)  # The operators in execution order.
    shapes: dict[int, Shape] = field(default_factory=dict)  # Inferred, not read from the file.
    backends: dict[int, str] = field(default_factory=dict)
    reasons: dict[int, str | None] = field(default_factory=dict)  # Why each runs on NumPy.
    refusals: dict[int | None, str] = field(default_factory=dict)  # None: the whole subgraph.
    arena_bytes: int | None = None
    programs: list[Program] = field(default_factory=list)


class _PlaceholderKernel(Kernel):
    """Takes the place of a refused operator, and trusts the file for its shapes."""

    is_pure = False

    def configure(self, *inputs: Any) -> list[Shape]:
        return [output.shape for output in self.outputs]


def survey(model: Model, subgraph: int, shapes: list[Shape] | None, settings: Settings) -> Survey:
    """Without input shapes, only the checks that do not depend on shapes are made."""
    found = Survey()
    try:
        with np.errstate(all="ignore"):
            _configure(
                Runtime(model, replace(settings, backend="reference")), subgraph, shapes, found
            )
        if shapes is not None:
            _plan(model, subgraph, shapes, settings, found)
    except LuciliteError as error:
        if not found.refusals:
            found.refusals[None] = error.summary
    return found


def shapes_as_stored(model: Model, subgraph: int, settings: Settings) -> dict[int, Shape]:
    """The shapes that follow from those that the file stores for the inputs."""
    graph = model.subgraphs[subgraph]
    inputs = [graph.tensors[index] for index in graph.inputs]
    if subgraph == 0 or all(tensor.shape or tensor.has_rank for tensor in inputs):
        return infer_shapes(model, subgraph, [tensor.shape for tensor in inputs], settings)
    return {}


def infer_shapes(
    model: Model, subgraph: int, inputs: Sequence[Shape | None], settings: Settings
) -> dict[int, Shape]:
    """The shapes that follow from these. None stands for an input whose shape is unknown."""
    found = Survey()
    with suppress(LuciliteError), np.errstate(all="ignore"):
        _configure(Runtime(model, replace(settings, backend="reference")), subgraph, inputs, found)
    return found.shapes


def _configure(
    runtime: Runtime, subgraph: int, shapes: Sequence[Shape | None] | None, found: Survey
) -> None:
    schedule: Schedule = runtime.runner(subgraph).schedule
    graph = schedule.subgraph
    pairs = zip(graph.inputs, shapes or (), strict=False)
    operands: dict[int, Operand] = {
        index: schedule.new_operand(index, shape) for index, shape in pairs if shape is not None
    }
    unresolved = {*graph.inputs} - {*operands} | {*(schedule.written if shapes is None else ())}
    known = [shape for shape in shapes or () if shape is not None]
    for index in schedule.order:
        operator = graph.operators[index]
        if registry_name(operator) not in runtime.kernels:
            found.refusals[index] = "there is no kernel for it"
        else:
            node = None
            try:
                node = schedule.node(index, operands)
                if unresolved.isdisjoint(operator.inputs):
                    node.configure()
                    if node.is_foldable:
                        fold(node)
                    if node.has_shapes or node.is_foldable:
                        operands.update(zip(operator.outputs, node.outputs, strict=True))
                        continue
            except LuciliteError as error:
                # An error from a subgraph that this operator calls keeps its location.
                why = OperatorError(error.reason if error.subgraph == subgraph else error.summary)
                if node and len(known) == len(graph.inputs):  # Only `configure` looks at shapes.
                    why = with_input_shapes(why, graph, known)
                found.refusals[index] = str(why).replace("\n", ". ")
        unresolved.update(operator.outputs)
    found.order = list(schedule.order)
    found.shapes = {i: () if x.is_list else x.shape for i, x in operands.items()}  # As in a file.


def _plan(
    model: Model, subgraph: int, shapes: list[Shape], settings: Settings, found: Survey
) -> None:
    graphs = list(model.subgraphs)
    operators = tuple(
        Operator(_PLACEHOLDER, each.inputs, each.outputs, is_custom=True)
        if i in found.refusals
        else each
        for i, each in enumerate(graphs[subgraph].operators)
    )
    graphs[subgraph] = replace(graphs[subgraph], operators=operators)
    settings = replace(settings, kernels={**settings.kernels, _PLACEHOLDER: _PlaceholderKernel})
    workspace = Workspace(Runtime(replace(model, subgraphs=tuple(graphs)), settings), subgraph)
    for index, shape in zip(workspace.graph.inputs, shapes, strict=True):
        workspace.resize(index, shape)
    workspace.allocate()
    (plan,) = workspace.plans
    found.arena_bytes = plan.arena_bytes
    found.programs = [step.program for step in plan.steps if step.program]
    for each in plan.placements():
        if each.operator not in found.refusals:
            found.backends[each.operator], found.reasons[each.operator] = each.backend, each.reason
