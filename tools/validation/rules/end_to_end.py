"""The whole-model rule (2): compare the outputs of the fused plan, which is what users run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.errors import UsageError
from lucilite.models.element_type import Array
from lucilite.models.errors import LuciliteError
from lucilite.tools.oracle.matching import MODEL_TOLERANCE, difference
from lucilite.tools.validation.groups import CallGroup
from lucilite.tools.validation.reports.report import (
    Distances,
    OperatorResult,
    OutputResult,
    mark_not_compared,
)
from lucilite.tools.validation.reports.wording import describe_distances
from lucilite.tools.validation.rules.boundaries import (
    DivergenceSearch,
    describe_crossing,
    discontinuous_operators,
    with_probes,
)
from lucilite.tools.validation.rules.exactness import Recomputation, worst_case
from lucilite.tools.validation.rules.layers import LayerComparison, flushing_error, is_worse
from lucilite.tools.validation.stepper import Recording, Stepper, run_whole

Traces = list[dict[int, Array]]


class OutputComparison:
    def __init__(self, stepper: Stepper) -> None:
        graph = stepper.graph
        self.results = [OutputResult(i, graph.tensors[i].name) for i in graph.outputs]
        self._stepper = stepper
        self._runtime: Runtime | None = None

    def compare(self, group: CallGroup) -> None:
        """Compare the outputs of the next group of calls."""
        stepper, theirs = self._stepper, group.theirs
        after_lists = _computed_from_our_lists(stepper, theirs)
        for result in self.results:
            if stepper.is_handle(result.tensor):
                mark_not_compared(result, "it is a handle, which means nothing outside its runtime")
            elif stepper.writer.get(result.tensor) in theirs.failures:
                mark_not_compared(result, "the other side cannot run the operator that writes it")
            elif result.tensor in after_lists:
                mark_not_compared(result, "it depends on a tensor list, which the other side lacks")
        shown = (each for each in self.results if each.tensor in theirs.traces[0])
        seen = [each for each in shown if each.status != "not compared"]
        if not seen:
            return
        try:
            self._runtime = self._runtime or Runtime(stepper.model, stepper.settings)
            fused = self._run_fused(self._runtime, group)
        except LuciliteError as error:
            for result in seen:
                mark_not_compared(result, error.summary)
            return
        allowed = MODEL_TOLERANCE, flushing_error(stepper.graph.operators)
        for call, (ours, expected) in enumerate(zip(fused, theirs.traces, strict=True)):
            for result in seen:
                found = difference(ours[result.tensor], expected[result.tensor], *allowed)
                if is_worse(found, result.difference):
                    result.difference, result.call = found, group.first_call + call
                    result.status = "agrees" if found.matches else "differs"

    def explain(self, operators: Mapping[int, OperatorResult], groups: Iterable[CallGroup]) -> None:
        """If only outputs differ, try the boundary (3), exact value (5) and tolerance (6) rules."""
        differing = [result for result in self.results if result.status == "differs"]
        statuses = {each.status for each in operators.values()}
        if not differing or "differs" in statuses:
            return
        nearer = [index for index, result in operators.items() if result.nearer_side == "ours"]
        rounding = [index for index, result in operators.items() if result.is_rounding]
        if "not compared" in statuses:
            for result in differing:
                result.status = "not compared"
                result.reason = "an operator that was not compared may account for its difference"
        elif explained := self._explain_divergence(nearer, rounding, groups):
            for result in differing:
                result.status = "agrees"
                result.rule, result.reason = explained
        else:
            self._accept_nearer(differing, groups)

    def _run_fused(self, runtime: Runtime, group: CallGroup) -> Traces:
        inputs = self._stepper.graph.inputs
        if not all(tensor in group.ours.traces[0] for tensor in inputs):
            raise UsageError("the model's inputs are not known")
        traces = [run_whole(runtime, [each[i] for i in inputs]) for each in group.ours.traces]
        self._stepper.has_used_reference |= runtime.backend is None
        return traces

    def _explain_divergence(
        self, nearer: Sequence[int], rounding: Sequence[int], groups: Iterable[CallGroup]
    ) -> tuple[int, str] | None:
        """The rule that accepts the operator where the sides diverge, and why. None if none."""
        stepper = self._stepper
        candidates = {*discontinuous_operators(stepper), *nearer, *rounding}
        if not candidates:
            return None
        plain = Runtime(stepper.model, stepper.settings)
        probing = Runtime(with_probes(stepper, candidates), stepper.settings)
        search, state = DivergenceSearch(stepper, candidates, rounding), None
        for group in groups:
            probed = self._run_fused(probing, group)
            is_same_plan = all(
                difference(with_probe[tensor], fused[tensor], MODEL_TOLERANCE).matches
                for with_probe, fused in zip(probed, self._run_fused(plain, group), strict=True)
                for tensor in fused
                if not stepper.is_handle(tensor)
            )
            if not (is_same_plan and all(map(search.explains, probed, group.theirs.traces))):
                return None
            # From there on, the fused plan can only be checked against our operators one by one.
            layers = LayerComparison(stepper, group.ours, Recording(probed), state)
            if not layers.all_match:
                return None
            state = layers.state_after
        if (first := search.first) is None:
            return None
        name = stepper.graph.operators[first].name
        if first in rounding:
            return (
                6,
                f"it only inherits errors within the tolerance, from operator {first} {name} on",
            )
        if first in nearer:
            reason = f"it diverges at operator {first} {name}, where ours is nearer the exact value"
            return 5, reason
        return 3, describe_crossing(stepper.graph, first)

    def _accept_nearer(self, differing: list[OutputResult], groups: Iterable[CallGroup]) -> None:
        """Apply the exact value rule to small errors that later operators have amplified."""
        stepper, recomputation = self._stepper, Recomputation(self._stepper)
        written = {each.tensor for each in differing if each.tensor in stepper.writer}
        operators = {i: stepper.upstream(stepper.writer[i], known={}) for i in written}
        found: dict[int, list[Distances | None]] = defaultdict(list)
        runtime = Runtime(stepper.model, stepper.settings)
        for group in groups:
            fused = self._run_fused(runtime, group)
            for ours, theirs in zip(fused, group.theirs.traces, strict=True):
                for i in written:
                    if not difference(ours[i], theirs[i], MODEL_TOLERANCE).matches:
                        sides = ours[i], theirs[i]
                        found[i].append(recomputation.distances(operators[i], ours, i, *sides))
        for result in differing:
            worst = worst_case(found[result.tensor])
            if worst and worst.nearer_side == "ours":
                result.status, result.rule, result.reason = "agrees", 5, describe_distances(worst)


def _computed_from_our_lists(stepper: Stepper, theirs: Recording) -> set[int]:
    """The other side has no tensor lists, so its values of these tensors come from ours."""
    tensors: set[int] = set()
    for index in stepper.order:
        reads = stepper.reads(index)
        is_ours = index in theirs.failures and any(map(stepper.is_list, reads))
        if is_ours or tensors.intersection(reads):
            tensors.update(stepper.graph.operators[index].outputs)
    return tensors
