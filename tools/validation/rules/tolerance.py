"""The tolerance rule (6): a device that rounds otherwise may be some steps off in each operator."""

from collections.abc import Sequence

from lucilite.models.graph import called_subgraphs
from lucilite.tools.oracle.tolerance import is_quantized, only_copies
from lucilite.tools.validation.stepper import Stepper


def rounded_outputs(stepper: Stepper, index: int) -> list[int]:
    """The operator's quantized outputs, if it or a subgraph that it runs computes such values."""
    computes = any(
        not (only_copies(graph, operator) or called_subgraphs(operator))
        and any(is_quantized(graph.tensors[i]) for i in operator.outputs)
        for graph, operator in stepper.operators_in(index)
    )
    return [
        i for i in stepper.results(index) if computes and is_quantized(stepper.graph.tensors[i])
    ]


class RoundingPaths:
    """Where rounding errors can go among operators whose inner tensors the other side hides."""

    def __init__(self, stepper: Stepper, operators: Sequence[int]) -> None:
        # For each tensor that holds rounded values, or copies of them: the size of one step.
        self.step_sizes: dict[int, float] = {}
        # Whether an operator computes with rounded values, and so may amplify their error.
        self.may_amplify = False
        graph = stepper.graph
        for index in operators:
            operator = graph.operators[index]
            reads = [i for i in stepper.reads(index) if i in self.step_sizes]
            if reads and operator.name == "DEQUANTIZE":
                quantization = graph.tensors[reads[0]].quantization
                scale = float(quantization.scales.min()) if quantization else 0
                self.step_sizes[operator.outputs[0]] = scale
            elif reads and only_copies(graph, operator):
                for tensor in stepper.results(index):
                    if (
                        is_quantized(graph.tensors[tensor])
                        or graph.tensors[tensor].type.dtype.kind == "f"
                    ):
                        self.step_sizes[tensor] = self.step_sizes[reads[0]]
                    else:  # It is an index, which a step can change altogether.
                        self.may_amplify = True
            else:
                self.may_amplify |= bool(reads)
                self.step_sizes |= dict.fromkeys(rounded_outputs(stepper, index), 1)
