"""Find, for each tensor of a quantized model, the float model's tensor that it stands for.

Converters renumber tensors, change the ends of their names, and insert conversions. So neither
index nor name is enough, and the graph's wiring, the weights and the values have a say.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lucilite.interpreter.comparison.signals import Noise, affine, real
from lucilite.interpreter.validation.excerpts import Trace
from lucilite.interpreter.validation.stepper import Stepper
from lucilite.models.element_type import Array

_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")
# With nothing else in common, two tensors pair only if their values are at least this close.
_LEAST_DECIBELS = 10
_WEIGHTS_SAMPLED = 1024


@dataclass(frozen=True)
class _Traits:
    name: str
    operator: str
    sources: set[int]  # The tensors that its operator reads, as the float model numbers them.
    weight_signs: Array  # Quantizing a weight can make it 0, but never flips it.
    values: Array


class _Likeness(NamedTuple):
    """The weightiest evidence comes first."""

    shared_sources: int = 0
    has_same_weights: bool = False
    has_same_name: bool = False
    decibels: float = -np.inf

    @property
    def is_enough(self) -> bool:
        return any(self[:-1]) or self.decibels >= _LEAST_DECIBELS


def pair_tensors(
    original: Stepper, quantized: Stepper, traces: tuple[Trace, Trace], inputs: dict[int, int]
) -> dict[int, int]:
    """From the quantized model's tensors to the float model's, starting from the inputs' pairs."""
    float_trace, trace = traces
    unpaired: dict[int, dict[int, _Traits]] = defaultdict(dict)  # By size.
    for tensor in filter(lambda each: _is_activation(original, each), original.writer):
        if _converted_from(original, tensor) == tensor:
            sources = {
                _converted_from(original, i) for i in original.reads(original.writer[tensor])
            }
            unpaired[float_trace[tensor].size][tensor] = _traits(
                original, tensor, float_trace, sources
            )

    pairs = dict(inputs)
    for tensor in filter(lambda each: _is_activation(quantized, each), quantized.writer):
        if (source := _converted_from(quantized, tensor)) != tensor:
            pairs |= {tensor: pairs[source]} if source in pairs else {}
            continue
        sources = {pairs[i] for i in quantized.reads(quantized.writer[tensor]) if i in pairs}
        traits, candidates = (
            _traits(quantized, tensor, trace, sources),
            unpaired[trace[tensor].size],
        )
        scores = {index: _likeness(traits, other) for index, other in candidates.items()}
        best = max(scores, key=scores.__getitem__, default=None)
        if best is not None and scores[best].is_enough:
            pairs[tensor] = best
            del candidates[best]
    return pairs


def _likeness(ours: _Traits, theirs: _Traits) -> _Likeness:
    has_same_name, is_same_kind = ours.name == theirs.name, ours.operator == theirs.operator
    if not (is_same_kind or ours.values.shape == theirs.values.shape):
        return _Likeness()
    decibels = Noise().add(theirs.values, ours.values).decibels
    if not is_same_kind:
        return _Likeness(0, False, has_same_name, decibels)
    signs = ours.weight_signs, theirs.weight_signs
    is_comparable = signs[0].size == signs[1].size > 1
    has_same_weights = is_comparable and not (signs[0] * signs[1] < 0).any()
    return _Likeness(len(ours.sources & theirs.sources), has_same_weights, has_same_name, decibels)


def _traits(stepper: Stepper, index: int, trace: Trace, sources: set[int]) -> _Traits:
    graph = stepper.graph
    tensor, operator = graph.tensors[index], graph.operators[stepper.writer[index]]
    signs = np.zeros(0)
    for position in (i for i in operator.inputs[1:2] if i is not None):
        weights = graph.tensors[position]
        values = trace.get(position) if position in stepper.folded else weights.data
        if values is not None and values.ndim > 1 and values.dtype.kind in "iuf":
            _, zero_point = affine(weights) or (1, 0)
            signs = np.sign(values.flat[:_WEIGHTS_SAMPLED].astype(np.float32) - zero_point)
    return _Traits(tensor.name, operator.name, sources, signs, real(tensor, trace[index]))


def _is_activation(stepper: Stepper, tensor: int) -> bool:
    return tensor not in stepper.folded and stepper.graph.tensors[tensor].type.dtype.kind in "iuf"


def _converted_from(stepper: Stepper, tensor: int) -> int:
    """The tensor itself, unless conversions made it of another."""
    while tensor in stepper.writer:
        writer = stepper.writer[tensor]
        if stepper.graph.operators[writer].name not in _CONVERSIONS or not stepper.reads(writer):
            break
        tensor = stepper.reads(writer)[0]
    return tensor
