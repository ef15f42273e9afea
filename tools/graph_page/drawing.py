"""Describe a subgraph's nodes, edges and tensors as the data that graph.js draws."""

from collections.abc import Mapping
from typing import Any

from lucilite.models.graph import Model, Operator, Shape, Tensor, called_subgraphs
from lucilite.tools.graph_page.colouring import Mark, Place
from lucilite.tools.graph_page.layout import lay_out
from lucilite.tools.inspection.wording import Data, brief_options, custom_options
from lucilite.tools.operator_groups import operator_type

_MAX_VALUES = 16  # Enough for axes, paddings and shapes. Weights stay out of the page.
_MAX_TEXT_LENGTH = 400


def draw_subgraph(
    model: Model, subgraph: int, marks: Mapping[Place, Mark], shapes: Mapping[int, Shape]
) -> Data:
    """The nodes are the operators, in order, then the inputs and then the outputs."""
    graph = model.subgraphs[subgraph]
    signatures = [each for each in model.signatures if each.subgraph == subgraph]
    names = {i: name for x in signatures for name, i in (*x.outputs.items(), *x.inputs.items())}
    nodes = [
        _operator(model, each, marks.get((subgraph, index), Mark()))
        for index, each in enumerate(graph.operators)
    ]
    for kind, side, indices in (
        ("input", "outputs", graph.inputs),
        ("output", "inputs", graph.outputs),
    ):
        for index in indices:
            title = names.get(index) or graph.tensors[index].name or kind
            nodes.append({"kind": kind, "title": title, "inputs": [], "outputs": [], side: [index]})
    writers = {tensor: at for at, node in enumerate(nodes) for tensor in node["outputs"]}
    reads = ((at, tensor) for at, node in enumerate(nodes) for tensor in node["inputs"])
    edges = dict.fromkeys(((writers[i], at), i) for at, i in reads if i in writers)
    layout = lay_out(len(nodes), dict.fromkeys(ends for ends, _ in edges))
    used = {i for node in nodes for i in (*node["inputs"], *node["outputs"]) if i is not None}
    return {
        "name": ", ".join(each.key for each in signatures) or graph.name,
        "nodes": [
            node | {"column": column, "row": row}
            for node, (column, row) in zip(nodes, layout.positions, strict=True)
        ],
        "edges": [
            {"source": ends[0], "target": ends[1], "tensor": i, "route": layout.routes.get(ends)}
            for ends, i in edges
        ],
        "tensors": {i: _tensor(graph.tensors[i], shapes.get(i)) for i in sorted(used)},
    }


def _operator(model: Model, operator: Operator, mark: Mark) -> Data:
    options = operator.options | custom_options(operator)
    options.pop("composite_attributes", None)
    return {
        "kind": "operator",
        "title": operator_type(operator),
        "brief": brief_options(options),
        "inputs": operator.inputs,
        "outputs": operator.outputs,
        "calls": [i for i in called_subgraphs(operator) if 0 <= i < len(model.subgraphs)],
        "colour": mark.colour,
        "label": mark.label,
        "details": [pair for pair in mark.details.items() if pair[1]],
        "options": [(str(name), _text(value)) for name, value in options.items()]
        + [("operator version", operator.version)],
    }


def _tensor(tensor: Tensor, inferred: Shape | None) -> Data:
    stored = tensor.shape_signature or tensor.shape
    sizes = ["?" if size < 0 else str(size) for size in (stored if inferred is None else inferred)]
    notes = [str(tensor.quantization)] if tensor.quantization else []
    notes += ["quantized in blocks"] * bool(tensor.block_quantization)
    notes += ["state"] * tensor.is_variable
    if (data := tensor.data) is not None:
        is_small = data.size <= _MAX_VALUES and not tensor.sparsity
        notes.append(f"constant {_text(data.tolist())}" if is_small else "constant")
    return {"name": tensor.name, "form": f"{tensor.type}[{','.join(sizes)}]", "notes": notes}


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        text = f"[{', '.join(map(_text, value))}]"
    else:
        text = f"{value:.7g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _MAX_TEXT_LENGTH else f"{text[:_MAX_TEXT_LENGTH]}..."
