"""The interpreter's two loops: configure each operator in topological order, then execute each.

On the `reference` backend, every operator goes through both. The other backends configure in the
same way, compile what they can, and leave the remaining operators to `execute`.
"""

from collections.abc import Collection, Mapping, MutableMapping, Sequence

import numpy as np

from lucilite.interpreter.core.budget import MemoryBudget
from lucilite.interpreter.core.node import Node
from lucilite.interpreter.core.schedule import Schedule
from lucilite.kernels.operand import Operand
from lucilite.models.element_type import Array


def configure(
    schedule: Schedule,
    start: int,
    operands: MutableMapping[int, Operand],
    budget: MemoryBudget,
    overwritable: Collection[Operand] = (),
) -> tuple[list[Node], Node | None]:
    """Infer shapes from position `start` of the order on, adding each output to `operands`.

    Returns the nodes, and the first operator whose output shapes depend on data, if there is one.
    The operators after that one can be configured only once it has run. The last reader of an
    `overwritable` operand may update it in place.
    """
    nodes: list[Node] = []
    for position in range(start, len(schedule.order)):
        node = schedule.node(schedule.order[position], operands)  # With the registry's kernel.
        node.configure()
        if node.is_foldable:
            budget.reserve_for_folding(node)
            fold(node)
            schedule.share_folded(node)
        elif node.kernel.updates_in_place:
            is_last_reader = schedule.last_read[node.operator.inputs[0]] == position
            if is_last_reader and node.inputs[0] in overwritable:
                node.update_in_place()
        budget.count_arrays_in(node.kernel, node)
        if not (node.is_foldable or node.has_shapes):
            return nodes, node
        operands.update(zip(node.operator.outputs, node.outputs, strict=True))
        nodes.append(node)
    return nodes, None


def execute(nodes: Sequence[Node], arrays: Mapping[Operand, Array]) -> None:
    """Run each kernel on its input arrays, and store its results in its output arrays."""
    with np.errstate(all="ignore"):  # In a model, overflow and NaN are values like any other.
        for node in nodes:
            inputs = [_input_array(x, node, arrays) if x else None for x in node.inputs]
            for output, result in zip(node.outputs, node.execute(inputs), strict=True):
                arrays[output][...] = result


def fold(node: Node) -> None:
    """Constant folding: execute the node now, and make its outputs constants."""

    def value(operand: Operand) -> Array:
        # An input without a value matters only for its shape, as SHAPE's does.
        zeros = np.broadcast_to(np.zeros((), operand.type.dtype), operand.shape)
        return zeros if operand.value is None else operand.value

    results = node.execute([value(operand) if operand else None for operand in node.inputs])
    for output, result in zip(node.outputs, results, strict=True):
        output.shape, output.value = result.shape, read_only(result)


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _input_array(operand: Operand, node: Node, arrays: Mapping[Operand, Array]) -> Array:
    """A kernel may change only variable tensors, and an input that is also its output."""
    may_change = operand.is_variable or operand in node.outputs
    return arrays[operand] if may_change else read_only(arrays[operand])
