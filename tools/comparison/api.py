"""`compare`: run both models, signature by signature, and record what that covered."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from lucilite.interpreter.core.settings import BackendName, Settings
from lucilite.interpreter.errors import UsageError
from lucilite.kernels.base import Arithmetic
from lucilite.kernels.registry import registry_name
from lucilite.models.graph import Model
from lucilite.models.limits import Limits, or_default
from lucilite.models.source import ModelSource, as_model
from lucilite.tools.comparison.comparison_page import comparison_page
from lucilite.tools.comparison.losses import find_losses
from lucilite.tools.comparison.outputs import (
    InterfaceMismatch,
    mismatched_outputs,
    output_noise,
    paired_outputs,
    unpaired_outputs,
)
from lucilite.tools.comparison.paired_run import PairedRun
from lucilite.tools.comparison.pairing import pair_tensors
from lucilite.tools.comparison.ranking import LayerNoise, measure_layers, ranked
from lucilite.tools.comparison.report import ModelComparison, SignatureComparison
from lucilite.tools.comparison.samples import paired_inputs, paired_samples
from lucilite.tools.graph_page.layout import require_drawing
from lucilite.tools.graph_page.page import claim_page, write_page
from lucilite.tools.inspection.real_values import affine
from lucilite.tools.inspection.shared_scales import SharedScales
from lucilite.tools.outputs.targets import Targets
from lucilite.tools.ports import EntryPoint, Port
from lucilite.tools.seeding.seeded_inputs import blaming_seeded_values
from lucilite.tools.shape_choices import ShapeChoice, ShapeChoices, as_choices
from lucilite.tools.user_kernels import KernelSource, as_kernels
from lucilite.tools.validation.branches import BranchWatcher
from lucilite.tools.validation.gaps import CoverageRecorder
from lucilite.tools.validation.stepper import Stepper
from lucilite.tools.validation.submodels import with_main
from lucilite.tools.validation.trial_shapes import entry_with_shapes

# At 10 dB, the error is about a third of the signal.
DEFAULT_MIN_SNR = 10.0


def compare(
    float_model: ModelSource,
    quantized_model: ModelSource,
    *samples: Any,
    min_snr: float = DEFAULT_MIN_SNR,
    partial: bool = False,
    seed: int = 0,
    shapes: ShapeChoices = (),
    signature: str | None = None,
    backend: BackendName = "auto",
    num_threads: int = 1,
    arithmetic: Arithmetic = "litert",
    kernels: KernelSource = None,
    limits: Limits | None = None,
    html: str | os.PathLike[str] | None = None,
) -> ModelComparison:
    """Measure how far each layer of a quantized model is from the float model's.

    Each sample is the inputs of one call, in the types of either model. Samples and shapes are for
    the first signature; unless `signature` names one, the others get seeded inputs.
    `partial` accepts branches that no call takes. `html` names a page to draw the result on.
    """
    if math.isnan(min_snr):
        raise UsageError("the minimum SNR must be a number of decibels, not NaN")
    if html is not None:
        require_drawing()
    own_kernels, limits = as_kernels(kernels), or_default(limits)
    settings = Settings(backend, num_threads, arithmetic, kernels=own_kernels, limits=limits)
    original, quantized = as_model(float_model, limits), as_model(quantized_model, limits)
    claim_page(html, Targets(original, quantized, kernels))
    if _is_quantized(original) and not _is_quantized(quantized):
        raise UsageError("only the first model is quantized; give the float model first")
    recorder = CoverageRecorder(quantized, partial)
    comparer = _Comparer(settings, seed, recorder)
    entries = first_entries(original, quantized, signature, as_choices(shapes))
    first, others = comparer.signature(*entries, samples), []
    if signature is None:
        float_keys, keys = (_other_keys(entry) for entry in entries)
        first.mismatches.extend(_unpaired_signatures(float_keys, keys))
        for key in (key for key in keys if key in float_keys):
            pair = EntryPoint.of(original, key), EntryPoint.of(quantized, key)
            others.append(comparer.signature(*pair, samples=()))
    recorder.add_kernels(settings.kernels, original, quantized)
    comparison = ModelComparison(
        **vars(first), min_snr=min_snr, coverage=recorder.coverage, other_signatures=others
    )
    if html is not None:
        write_page(html, comparison_page(original, quantized, comparison))
    return comparison


def first_entries(
    original: Model, quantized: Model, key: str | None, shapes: Sequence[ShapeChoice]
) -> tuple[EntryPoint, EntryPoint]:
    """The two models may list their signatures in different orders."""
    entry = entry_with_shapes(quantized, key, shapes)
    is_shared = any(each.key == entry.key for each in original.signatures)
    return EntryPoint.of(original, entry.key if is_shared else key), entry


@dataclass
class _Comparer:
    settings: Settings
    seed: int
    recorder: CoverageRecorder

    def signature(
        self, original: EntryPoint, quantized: EntryPoint, samples: Sequence[Any]
    ) -> SignatureComparison:
        run = self._run(original, quantized, samples)
        layers, pairs = measure_layers(run), paired_outputs(original, quantized)
        stepper, scales = run.quantized, SharedScales(run.quantized.graph, run.quantized.order)
        arrays = (i for i in stepper.writer if not (i in stepper.folded or stepper.is_list(i)))
        running = {stepper.writer[tensor] for tensor in arrays}
        self.recorder.start(quantized)
        checked = self.recorder.coverage.checked
        checked.update(signatures=1, calls=len(run.traces), operators=len(running))
        if not samples:
            shapes = [run.traces[0][1][port.index].shape for port in quantized.inputs]
            self.recorder.add_placeholders(quantized, shapes)
            self._record_unknown_ranges(scales, quantized)
        self._record_branches(run)
        if not pairs:
            self.recorder.leave_out("outputs", "the model", "it has no outputs")
        unpaired = unpaired_outputs(original, quantized, pairs)
        return SignatureComparison(
            signature=quantized.key,
            layers=ranked(layers),
            outputs=[self._output(run, layers, *pair) for pair in pairs.items()],
            unmatched=sorted(running - {layer.operator for layer in layers.values()}),
            calls=len(run.traces),
            is_seeded=not samples,
            mismatches=[*unpaired, *mismatched_outputs(run, pairs)],
            losses=find_losses(run, scales),
        )

    def _run(
        self, original: EntryPoint, quantized: EntryPoint, samples: Sequence[Any]
    ) -> PairedRun:
        entries, inputs = (original, quantized), paired_inputs(original, quantized)
        first, second = (Stepper(with_main(e.model, e.subgraph), self.settings) for e in entries)
        float_calls, calls = paired_samples(*entries, samples, self.settings, self.seed)
        with nullcontext() if samples else blaming_seeded_values():
            traces = list(zip(first.record_all(float_calls), second.record_all(calls), strict=True))
        return PairedRun(first, second, traces, pair_tensors(first, second, traces[0], inputs))

    def _output(
        self, run: PairedRun, layers: dict[int, LayerNoise], port: Port, float_port: Port
    ) -> LayerNoise:
        noise, what = output_noise(run, port, float_port), f"output {port.name!r}"
        if not noise.compared:
            why = "the float model gives only NaN" if noise.count else "it is empty"
            self.recorder.leave_out("outputs", what, f"{why} on these inputs")
        elif noise.undefined:
            why = "the float model gives NaN or an infinity there on these inputs"
            self.recorder.leave_out("outputs", f"{noise.undefined} values of {what}", why)
        else:
            self.recorder.coverage.checked["outputs"] += 1
        place = *run.writer_of(port.index), port.index, port.tensor.name
        layer = layers.get(port.index) or LayerNoise(*place, 0, None, 0, 0)
        return replace(layer, float_tensor=float_port.index, snr=noise.decibels)

    def _record_unknown_ranges(self, scales: SharedScales, entry: EntryPoint) -> None:
        why = "seeded inputs fill all of its range, which real ones may not; give real inputs"
        names = [f"operator {i} {entry.graph.operators[i].name}" for i in scales.undecided_joins()]
        names += (f"input {x.name!r}" for x in entry.inputs if scales.may_hide_columns(x.index))
        for name in names:
            self.recorder.leave_out("operators", f"whether the scale of {name} loses values", why)

    def _record_branches(self, run: PairedRun) -> None:
        for side, stepper in enumerate((run.original, run.quantized)):
            watcher = BranchWatcher(stepper)
            for traces in run.traces:
                watcher.watch(traces[side])
            for index in stepper.order:
                ran = watcher.operators_that_ran(index)
                self.recorder.kernels_that_ran.update(map(registry_name, ran))
                if stepper is run.quantized:
                    name = stepper.graph.operators[index].name
                    self.recorder.add_unrun_subgraphs(watcher, index, name)


def _is_quantized(model: Model) -> bool:
    return any(affine(tensor) for graph in model.subgraphs for tensor in graph.tensors)


def _other_keys(entry: EntryPoint) -> list[str]:
    return [each.key for each in entry.model.signatures if each.key != (entry.key or "")]


def _unpaired_signatures(float_keys: list[str], keys: list[str]) -> Iterator[InterfaceMismatch]:
    for key in (key for key in float_keys if key not in keys):
        yield InterfaceMismatch("missing", key, f"the quantized model lacks the signature {key!r}")
    for key in (key for key in keys if key not in float_keys):
        yield InterfaceMismatch("added", key, f"the float model lacks the signature {key!r}")
