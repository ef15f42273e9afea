"""Count the multiply-adds that an operator's definition calls for, whatever a backend does."""

import math

from lucilite.interpreter.observer import OperatorEvent
from lucilite.models.element_type import Array
from lucilite.models.graph import Model

_RECURRENT = ("LSTM", "RNN", "SVDF")


def multiply_adds(event: OperatorEvent, model: Model) -> int:
    """For a finished operator. 0 if it is not one that sums products."""
    present = [array for array in event.inputs if array is not None]
    if len(present) < 2 or not event.outputs or not all(x.size and x.ndim for x in present[:2]):
        return 0
    (x, weights, *others), output = present, event.outputs[0]
    match event.name:
        case "CONV_2D" | "DEPTHWISE_CONV_2D" | "CONV_3D" | "FULLY_CONNECTED":
            return _rows(output) * weights.size
        case "TRANSPOSE_CONV" | "CONV_3D_TRANSPOSE":  # Their first input is the output's shape.
            return _rows(others[0]) * weights.size
        case "Convolution2DTransposeBias":
            return _rows(x) * weights.size
        case "BATCH_MATMUL":  # Of x's last two axes, the output lacks the one that is summed.
            return int(output.size * x.shape[-2] * x.shape[-1] // output.shape[-2])
        case name if name.endswith(_RECURRENT):
            return _rows(x) * _matrix_elements(event, model)
    return 0


def _rows(array: Array) -> int:
    return math.prod(array.shape[:-1])


def _matrix_elements(event: OperatorEvent, model: Model) -> int:
    """Of the constant matrices, each of which a recurrent operator applies once a step."""
    graph = model.subgraphs[event.subgraph]
    inputs = (graph.tensors[i] for i in graph.operators[event.index].inputs[1:] if i is not None)
    return sum(math.prod(x.shape) for x in inputs if len(x.shape) == 2 and x.data is not None)
