"""Find, for each tensor of a quantized model, the float model's tensor that it stands for.

Converters renumber tensors, change the ends of their names, and insert conversions. So neither
index nor name is enough, and the graph's wiring and the values themselves have a say.
"""

from collections import defaultdict

from lucilite.interpreter.comparison.signals import Noise, real
from lucilite.interpreter.validation.excerpts import Trace
from lucilite.interpreter.validation.stepper import Stepper

CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")

# With neither wiring nor name in common, two tensors pair only if they are at least this close.
_LEAST_DECIBELS = 10


def pair_tensors(
    original: Stepper, quantized: Stepper, traces: tuple[Trace, Trace], inputs: dict[int, int]
) -> dict[int, int]:
    """From the quantized model's tensors to the float model's, starting from the inputs' pairs."""
    float_trace, trace = traces
    unpaired = defaultdict(list)
    for tensor, writer in original.writer.items():
        is_conversion = original.graph.operators[writer].name in CONVERSIONS
        if _is_activation(original, tensor) and not is_conversion:
            unpaired[float_trace[tensor].size].append(tensor)
    pairs = dict(inputs)

    def likeness(tensor: int, candidate: int) -> tuple[bool, int, bool, float]:
        ours, theirs = quantized.writer[tensor], original.writer[candidate]
        own, other = quantized.graph.tensors[tensor], original.graph.tensors[candidate]
        is_same_kind = quantized.graph.operators[ours].name == original.graph.operators[theirs].name
        sources = {pairs.get(index) for index in quantized.reads(ours)}
        shared = sum(_before_conversions(original, i) in sources for i in original.reads(theirs))
        wiring, is_namesake = shared if is_same_kind else 0, own.name == other.name
        if (
            not (is_same_kind or is_namesake)
            and trace[tensor].shape != float_trace[candidate].shape
        ):
            return False, 0, False, 0
        closeness = Noise().add(float_trace[candidate], real(own, trace[tensor])).decibels
        is_plausible = bool(wiring) or is_namesake or closeness >= _LEAST_DECIBELS
        return is_plausible, wiring, is_namesake, closeness

    for tensor, writer in quantized.writer.items():
        if not _is_activation(quantized, tensor):
            continue
        if quantized.graph.operators[writer].name in CONVERSIONS:
            pairs |= {
                tensor: pairs[source] for source in quantized.reads(writer) if source in pairs
            }
            continue
        candidates = unpaired[trace[tensor].size]
        scores = {candidate: likeness(tensor, candidate) for candidate in candidates}
        best = max(scores, key=scores.__getitem__, default=None)
        if best is not None and scores[best][0]:
            pairs[tensor] = best
            candidates.remove(best)
    return pairs


def _is_activation(stepper: Stepper, tensor: int) -> bool:
    return tensor not in stepper.folded and stepper.graph.tensors[tensor].type.dtype.kind in "iuf"


def _before_conversions(stepper: Stepper, tensor: int) -> int:
    while tensor in stepper.writer:
        writer = stepper.writer[tensor]
        if stepper.graph.operators[writer].name not in CONVERSIONS or not stepper.reads(writer):
            break
        tensor = stepper.reads(writer)[0]
    return tensor
