"""The per-operator rule (1): on the other side's inputs, each operator must give its outputs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import starmap

from lucilite.interpreter.errors import OperatorError
from lucilite.kernels.registry import builtin_kernel
from lucilite.models.element_type import Array
from lucilite.models.graph import Operator, called_subgraphs
from lucilite.tools.oracle.float16 import may_round_apart, without_ties
from lucilite.tools.oracle.matching import (
    FLOAT16_TOLERANCE,
    FLUSHING_ERROR,
    MODEL_TOLERANCE,
    OPERATOR_TOLERANCE,
    Difference,
    difference,
)
from lucilite.tools.seeding.seeded_inputs import seeded_values_hint
from lucilite.tools.validation.reports.report import OperatorResult, mark_not_compared
from lucilite.tools.validation.rules.tolerance import RoundingPaths
from lucilite.tools.validation.stepper import Recording, SavedState, Stepper, are_identical
from lucilite.tools.validation.submodels import Trace, extract_submodel

_BY_SEVERITY = ("unseen", "agrees", "not compared", "differs")


def flushing_error(operators: Iterable[Operator]) -> float:
    """Only sums of products may take subnormal numbers for 0."""
    may_flush = any(called_subgraphs(x) or builtin_kernel(x).weighted_sums for x in operators)
    return FLUSHING_ERROR if may_flush else 0


class LayerComparison:
    """Where the other side shows no value for a tensor, later operators read our own result."""

    def __init__(
        self,
        stepper: Stepper,
        ours: Recording,
        theirs: Recording,
        state: SavedState | None = None,
        steps: int = 0,
    ) -> None:
        """`steps` is the tolerance for quantized results."""
        self.steps = steps
        self.stepper = stepper
        self.ours = ours
        self.theirs = theirs
        operators = stepper.graph.operators
        self.results = {i: OperatorResult(i, operators[i].name) for i in stepper.order}
        self.operands: list[dict[int, Array]] = []  # For each call, the values that operators read.
        self.computed: list[dict[int, Array]] = []  # Our results for the operators that differ.
        self.state_before = state
        stepper.reset(state)
        for call, trace in enumerate(theirs.traces):
            self.operands.append(dict(trace))
            self.computed.append({})
            for index in stepper.order:
                self._compare(index, call)
        self.state_after = stepper.state()

    @property
    def all_match(self) -> bool:
        return all(each.status in ("agrees", "unseen") for each in self.results.values())

    def tolerance(self, suspects: Sequence[int]) -> float:
        """Several operators together, or one that runs a subgraph, get a model's tolerance."""
        stepper = self.stepper
        operators = (stepper.graph.operators[index] for index in suspects)
        running = [each for each in operators if not stepper.folded.issuperset(each.outputs)]
        is_model = len(running) > 1 or any(map(called_subgraphs, running))
        if not is_model:
            return OPERATOR_TOLERANCE
        inner = (each for index in suspects for each in stepper.operators_in(index))
        return FLOAT16_TOLERANCE if any(starmap(may_round_apart, inner)) else MODEL_TOLERANCE

    def paths(self, result: OperatorResult) -> RoundingPaths:
        return RoundingPaths(self.stepper, result.suspects)

    def difference(
        self, result: OperatorResult, tensor: int, ours: Array, theirs: Array, steps: int
    ) -> Difference:
        """Compare an output of the operator, and allow `steps` if it holds rounded values."""
        suspects = (self.stepper.graph.operators[each] for each in result.suspects)
        tolerance, negligible = self.tolerance(result.suspects), flushing_error(suspects)
        if steps and (step_size := self.paths(result).step_sizes.get(tensor)):
            # Dequantized values are whole steps apart, except for float32's own rounding.
            return difference(ours, theirs, tolerance, (steps + 0.01) * step_size, steps)
        return difference(ours, theirs, tolerance, negligible)

    def _compare(self, index: int, call: int) -> None:
        stepper, result, operands = self.stepper, self.results[index], self.operands[call]
        theirs, chained = self.theirs.traces[call], self.ours.traces[call]
        seen = [tensor for tensor in stepper.results(index) if tensor in theirs]
        try:
            outputs = self._run(index, operands, chained)
        except OperatorError as error:
            mark_not_compared(result, error.reason)
            return
        for tensor, value in outputs.items():
            operands.setdefault(tensor, value)
        failure = self.theirs.failures.get(index)
        if reason := failure.summary if failure else self._randomness(index):
            mark_not_compared(result, reason)
            return
        if seen and not result.suspects:
            result.suspects = stepper.upstream(index, theirs)
        for tensor in seen:
            ours = self._without_ties(index, operands, outputs[tensor], theirs[tensor])
            own, is_rounding = self._own_error(result, tensor, ours, theirs[tensor])
            is_first_fault = not (own.matches or is_rounding or result.is_fault)
            result.is_rounding = (result.is_rounding or is_rounding) and not (
                is_first_fault or result.is_fault
            )
            if is_first_fault or is_worse(own, result.own):
                result.own, result.call = own, call
                result.tensor, result.tensor_name = tensor, stepper.graph.tensors[tensor].name
            if tensor in chained:
                sides = chained[tensor], outputs[tensor]
                inherited = difference(*sides, MODEL_TOLERANCE, FLUSHING_ERROR)
                if is_worse(inherited, result.inherited):
                    result.inherited = inherited
            if not own.matches:
                result.status = "differs"
            elif result.status == "unseen":
                result.status = "agrees"
        if result.status == "differs" or result.is_rounding:
            self.computed[call] |= outputs

    def _without_ties(self, index: int, operands: Trace, ours: Array, theirs: Array) -> Array:
        stepper = self.stepper
        is_candidate = may_round_apart(stepper.graph, stepper.graph.operators[index])
        if not is_candidate or difference(ours, theirs).matches:
            return ours
        submodel = extract_submodel(stepper.model, [index], operands, stepper.folded)
        return without_ties(submodel.model, [operands[i] for i in submodel.inputs], ours, theirs)

    def _own_error(
        self, result: OperatorResult, tensor: int, ours: Array, theirs: Array
    ) -> tuple[Difference, bool]:
        """The difference beyond the tolerance, and whether the sides only round differently."""
        if (strict := self.difference(result, tensor, ours, theirs, 0)).matches:
            return strict, False
        lenient = self.difference(result, tensor, ours, theirs, self.steps or 1)
        return lenient if self.steps else strict, lenient.matches

    def _run(self, index: int, operands: Trace, chained: Trace) -> Trace:
        stepper, outputs = self.stepper, self.stepper.graph.operators[index].outputs
        reads = stepper.reads(index)
        if unknown := [tensor for tensor in reads if tensor not in operands]:
            name = stepper.graph.tensors[unknown[0]].name
            raise OperatorError(f"its input, tensor {unknown[0]} {name!r}, is not known")
        is_recorded = all(tensor in chained for tensor in (*reads, *outputs))
        is_repeat = is_recorded and all(are_identical(operands[i], chained[i]) for i in reads)
        if is_repeat and not stepper.has_state(index):
            return {tensor: chained[tensor] for tensor in outputs}
        try:
            return stepper.run(index, operands)
        except OperatorError as error:
            hint = seeded_values_hint(error) if stepper.has_seeded_inputs else ""
            raise OperatorError(f"we cannot run it: {hint}{error.reason}") from None

    def _randomness(self, index: int) -> str | None:
        for _, operator in self.stepper.operators_in(index):
            has_seed = any(map(operator.options.get, ("seed", "seed2")))
            if builtin_kernel(operator).is_random and not has_seed:
                return f"{operator.name} has no seed, so its values change on every run"
        return None


def merged(earlier: OperatorResult, later: OperatorResult) -> OperatorResult:
    """An operator's result over two groups of calls."""
    growth = _BY_SEVERITY.index(later.status) - _BY_SEVERITY.index(earlier.status)
    is_later_worse = growth > 0 or (not growth and later.own and is_worse(later.own, earlier.own))
    inherits_more = later.inherited and is_worse(later.inherited, earlier.inherited)
    inherited = (later if inherits_more else earlier).inherited
    is_rounding = any(x.is_rounding for x in (earlier, later)) and not (
        earlier.is_fault or later.is_fault
    )
    worse = later if is_later_worse else earlier
    return replace(worse, inherited=inherited, is_rounding=is_rounding)


def is_worse(found: Difference, so_far: Difference | None) -> bool:
    """Whether to report `found` instead. We keep the first mismatch, or else the largest error."""
    if so_far is None or not so_far.matches:
        return so_far is None
    sizes = [(each.relative or 0, each.largest) for each in (found, so_far)]
    return not found.matches or sizes[0] > sizes[1]
