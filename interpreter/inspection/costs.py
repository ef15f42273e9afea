"""How many multiply-adds an operator takes."""

import math
from collections.abc import Sequence

from lucilite.models.graph import Operator, Shape

# Each of these multiplies every matrix that it is given, once for each row.
_RECURRENT = (
    "LSTM",
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    "RNN",
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    "BIDIRECTIONAL_SEQUENCE_RNN",
    "SVDF",
)


def multiply_adds(
    operator: Operator, inputs: Sequence[Shape], output: Shape, matrices: Sequence[Shape]
) -> int:
    """Products with weights, padding included. `matrices` are the constant inputs of rank 2."""
    size = math.prod
    match operator.name, inputs:
        case "CONV_2D" | "FULLY_CONNECTED", [_, weights, *_]:
            return size(output) * size(weights[1:])
        case "DEPTHWISE_CONV_2D" | "CONV_3D", [_, weights, *_]:
            return size(output) * size(weights[:-1])
        case ("TRANSPOSE_CONV" | "CONV_3D_TRANSPOSE", [_, weights, x, *_]) | (
            "Convolution2DTransposeBias",
            [x, weights, *_],
        ):
            return size(x[:-1]) * size(weights)
        case "BATCH_MATMUL", [[*_, rows, columns], _]:
            return size(output) * (rows if operator.options.get("adj_x") else columns)
        case name, [x, *_] if name in _RECURRENT:
            return size(x[:-1]) * sum(map(size, matrices))
    return 0
