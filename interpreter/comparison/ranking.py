"""`compare`: measure each layer's noise and saturation, and rank the layers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from lucilite.interpreter.comparison.pairing import pair_tensors
from lucilite.interpreter.comparison.samples import paired_inputs, paired_samples
from lucilite.interpreter.comparison.signals import Noise, affine, count_saturated, real, stored_in
from lucilite.interpreter.errors import OperatorError, UsageError
from lucilite.interpreter.model_source import ModelSource, as_model
from lucilite.interpreter.ports import EntryPoint
from lucilite.interpreter.settings import Settings
from lucilite.interpreter.shapes import ShapeChoices, as_choices
from lucilite.interpreter.user_kernels import KernelSource, as_kernels
from lucilite.interpreter.validation.excerpts import Trace, with_main
from lucilite.interpreter.validation.stepper import Stepper
from lucilite.kernels.base import Arithmetic
from lucilite.models.element_type import Array

VERSION = 1
# At 10 dB, the error is about a third of the signal.
DEFAULT_MIN_SNR = 10.0


@dataclass(frozen=True)
class Layer:
    """Ratios are in decibels. Indices are the quantized model's, unless they say otherwise."""

    operator: int
    name: str
    tensor: int
    tensor_name: str
    float_tensor: int
    own_snr: float | None  # Against the float operator on the same inputs.
    snr: float  # Against the float model, so with all that it inherits.
    saturation: float  # The share of the float values that its tensor cannot hold.


@dataclass(frozen=True)
class Comparison:
    layers: list[Layer]  # The worst first.
    outputs: list[Layer]
    unmatched: list[int]  # The quantized model's operators that have no counterpart.
    calls: int
    min_snr: float

    @property
    def agrees(self) -> bool:
        return all(output.snr >= self.min_snr for output in self.outputs)

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "version": VERSION,
            "status": "agrees" if self.agrees else "differs",
            **asdict(self),
        }


def compare(
    float_model: ModelSource,
    quantized_model: ModelSource,
    *samples: Any,
    min_snr: float = DEFAULT_MIN_SNR,
    seed: int = 0,
    shapes: ShapeChoices = (),
    signature: str | None = None,
    backend: str = "auto",
    num_threads: int = 1,
    arithmetic: Arithmetic = "litert",
    kernels: KernelSource = None,
) -> Comparison:
    """Each sample is the inputs of one call, in the types of either model."""
    settings = Settings(backend, num_threads, arithmetic, kernels=as_kernels(kernels))
    entries = [
        EntryPoint.of(as_model(float_model), signature),
        EntryPoint.of(as_model(quantized_model), signature, as_choices(shapes)),
    ]
    if _is_quantized(entries[0]) and not _is_quantized(entries[1]):
        raise UsageError("only the first model is quantized; give the float model first")
    original, quantized = (Stepper(with_main(e.model, e.subgraph), settings) for e in entries)
    inputs = paired_inputs(*entries)
    float_calls, calls = paired_samples(entries[0], entries[1], samples, settings, seed)
    traces = list(zip(original.record_all(float_calls), quantized.record_all(calls), strict=True))
    pairs = pair_tensors(original, quantized, traces[0], inputs)
    layers = _Meter(original, quantized, pairs).layers(traces)

    graph = quantized.graph
    outputs = [layers[tensor] for tensor in graph.outputs if tensor in layers]
    if not outputs:
        raise UsageError("the two models have no output in common; is one made from the other?")
    ranked = [x for x in layers.values() if x.name != "DEQUANTIZE"]
    ranked.sort(key=lambda x: (x.snr if x.own_snr is None else x.own_snr, -x.saturation))
    running = {i for tensor, i in quantized.writer.items() if tensor not in quantized.folded}
    unmatched = sorted(running - {layer.operator for layer in layers.values()})
    return Comparison(ranked, outputs, unmatched, len(calls), min_snr)


def _is_quantized(entry: EntryPoint) -> bool:
    return any(map(affine, entry.graph.tensors))


class _Meter:
    def __init__(self, original: Stepper, quantized: Stepper, pairs: dict[int, int]) -> None:
        self._original, self._quantized, self._pairs = original, quantized, pairs

    def layers(self, traces: Sequence[tuple[Trace, Trace]]) -> dict[int, Layer]:
        quantized, graph = self._quantized, self._quantized.graph
        total: dict[int, Noise] = defaultdict(Noise)
        own: dict[int, Noise] = defaultdict(Noise)
        saturated: Counter[int] = Counter()
        self._original.reset()
        for float_trace, trace in traces:
            for index in filter(self._pairs.__contains__, quantized.writer):
                tensor, right = graph.tensors[index], self._right(index, float_trace)
                measured = real(tensor, trace[index])
                total[index].add(right, measured)
                saturated[index] += count_saturated(tensor, right)
                if (alone := self._in_floats(index, float_trace, trace)) is not None:
                    # Its own signal may be faint through an earlier fault, which is not its noise.
                    own[index].add(right, right.ravel() + (measured.ravel() - alone.ravel()))
        return {
            index: Layer(
                operator=quantized.writer[index],
                name=graph.operators[quantized.writer[index]].name,
                tensor=index,
                tensor_name=graph.tensors[index].name,
                float_tensor=self._pairs[index],
                own_snr=own[index].decibels if index in own else None,
                snr=noise.decibels,
                saturation=saturated[index] / max(noise.count, 1),
            )
            for index, noise in total.items()
        }

    def _in_floats(self, tensor: int, float_trace: Trace, trace: Trace) -> Array | None:
        """What the float operator makes of the quantized operator's inputs."""
        original, quantized, twin = self._original, self._quantized, self._pairs[tensor]
        writer = quantized.writer[tensor]
        reads = [index for index in quantized.reads(writer) if index in self._pairs]
        given = {self._pairs[i]: real(quantized.graph.tensors[i], trace[i]) for i in reads}
        if twin in given:  # A conversion.
            return given[twin]
        counterpart = original.writer[twin]
        wanted = [index for index in original.reads(counterpart) if index not in original.folded]
        if original.has_state(counterpart) or not all(index in given for index in wanted):
            return None
        tensors = original.graph.tensors
        fed = {i: stored_in(tensors[i], given[i]).reshape(float_trace[i].shape) for i in wanted}
        try:
            return real(tensors[twin], original.run(counterpart, {**float_trace, **fed})[twin])
        except OperatorError:
            return None

    def _right(self, tensor: int, float_trace: Trace) -> Array:
        twin = self._pairs[tensor]
        return real(self._original.graph.tensors[twin], float_trace[twin])
