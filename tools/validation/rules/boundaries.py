"""The rounding boundary rule (3): rounding or ranking floats can amplify a last-bit error."""

from collections.abc import Collection

import numpy as np

from lucilite.kernels.numerics.narrow_floats import NARROW_FLOATS
from lucilite.kernels.registry import builtin_kernel
from lucilite.kernels.type_groups import FLOAT32
from lucilite.models.graph import Model, Operator, Subgraph, called_subgraphs
from lucilite.tools.oracle.matching import (
    FLOAT16_TOLERANCE,
    MODEL_TOLERANCE,
    OPERATOR_TOLERANCE,
    difference,
)
from lucilite.tools.validation.stepper import Stepper
from lucilite.tools.validation.submodels import Trace, with_outputs


def discontinuous_operators(stepper: Stepper) -> list[int]:
    graph = stepper.graph
    return [i for i in stepper.order if has_boundaries(stepper.model, graph, graph.operators[i])]


def with_probes(stepper: Stepper, candidates: Collection[int]) -> Model:
    """The model with more outputs: the tensors around each of these operators."""
    around = (tensor for i in candidates for tensor in (*stepper.reads(i), *stepper.results(i)))
    probes = dict.fromkeys((*stepper.graph.outputs, *around))
    return with_outputs(stepper.model, [i for i in probes if not stepper.is_handle(i)])


def describe_crossing(graph: Subgraph, index: int, where: str = "") -> str:
    return (
        f"it diverges at operator {index} {graph.operators[index].name}{where}, where a float "
        "within tolerance falls on the other side of a rounding or ordering boundary"
    )


class DivergenceSearch:
    """Finds the first of the candidate operators whose inputs match and whose outputs do not."""

    def __init__(
        self, stepper: Stepper, candidates: Collection[int], rounding: Collection[int] = ()
    ) -> None:
        """`rounding` are the candidates whose own error the tolerance accepts."""
        self._rounding = set(rounding)
        self.first: int | None = None
        self._stepper = stepper
        self._candidates = set(candidates)
        self._has_state_diverged = False

    def explains(self, ours: Trace, theirs: Trace) -> bool:
        """Whether, in the next call, every tensor that differs comes from such an operator."""
        stepper, diverged = self._stepper, set[int]()
        for index in stepper.order:
            reads, results = stepper.reads(index), stepper.results(index)
            has_state, is_candidate = stepper.has_state(index), index in self._candidates
            if diverged.isdisjoint(reads) and not (has_state and self._has_state_diverged):
                tolerance = OPERATOR_TOLERANCE if is_candidate else MODEL_TOLERANCE
                shared = [i for i in results if i in ours and i in theirs]
                if all(difference(ours[i], theirs[i], tolerance).matches for i in shared):
                    continue
                unseen = (i for i in reads if i not in theirs and not stepper.is_handle(i))
                is_isolated = is_candidate and stepper.folded.issuperset(unseen)
                is_hidden_tie = all(  # The tie may be in an operator whose result is not seen.
                    theirs[i].dtype == np.float16
                    and difference(ours[i], theirs[i], FLOAT16_TOLERANCE).matches
                    for i in shared
                )
                if not (is_isolated or is_hidden_tie or index in self._rounding):
                    return False
                self.first = index if self.first is None else self.first
            diverged.update(results)
            self._has_state_diverged |= has_state
        return True


def has_boundaries(model: Model, graph: Subgraph, operator: Operator) -> bool:
    """Whether the smallest change to a float input can make the result jump."""
    if called := called_subgraphs(operator):
        inner = (
            (model.subgraphs[i], each) for i in called for each in model.subgraphs[i].operators
        )
        return any(has_boundaries(model, *pair) for pair in inner)
    inputs = [graph.tensors[index] for index in operator.inputs if index is not None]
    if not any(each.type.dtype.kind in "fc" and each.data is None for each in inputs):
        return False
    outputs = [graph.tensors[index].type for index in operator.outputs]
    rounds = any(each.dtype.kind in "iub" or each in NARROW_FLOATS for each in outputs)
    # With integer weights, float inputs are quantized on each call.
    is_hybrid = FLOAT32 in outputs and any(
        each.type.dtype.itemsize == 1 and (each.quantization or each.block_quantization)
        for each in inputs
    )
    return builtin_kernel(operator).is_discontinuous or rounds or is_hybrid
