"""Run one case on a subject, and compare the results with the judge's."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lucilite.kernels.base import Arithmetic
from lucilite.kernels.registry import builtin_kernels
from lucilite.tools.conformance.generation.case import Case, Judge, Results
from lucilite.tools.conformance.generation.catalog import Recipe
from lucilite.tools.conformance.generation.judges import BY_MICRO, BY_REFERENCE
from lucilite.tools.conformance.generation.special_floats import ordinary_parts
from lucilite.tools.conformance.model_layers.recipes import LayerRecipe
from lucilite.tools.conformance.report import Failure, Verdict
from lucilite.tools.conformance.subjects import (
    BackendSubject,
    Subject,
    SubjectCrashedError,
    SubjectRefusedError,
)
from lucilite.tools.oracle.client import Oracle, OracleCrashedError, OracleError, OracleRefusedError
from lucilite.tools.oracle.float16 import without_ties
from lucilite.tools.oracle.matching import OPERATOR_TOLERANCE, difference
from lucilite.tools.oracle.tolerance import is_quantized, only_copies

AnyRecipe = Recipe | LayerRecipe


class Finding(NamedTuple):
    verdict: Verdict
    reason: str = ""
    actual: Results | None = None
    unseen_calls: int = 0  # The number of calls of a passed case that the subject did not run.
    failure: Failure | None = None


@dataclass
class Trial:
    recipe: AnyRecipe
    case: Case
    oracle: Oracle
    arithmetic: Arithmetic
    max_calls: int | None = None
    steps: int = 0  # The user's tolerance.

    @property
    def judge(self) -> Judge | None:
        """None for a case that must be refused."""
        if self.recipe.must_be_refused:
            return None
        return BY_MICRO if self.arithmetic == "micro" else self.case.judge or BY_REFERENCE

    @property
    def is_beyond_litert(self) -> bool:
        return self.case.judge is not None and self.arithmetic == "litert"

    @property
    def expected(self) -> Results | None:
        return self._judge_result if isinstance(self._judge_result, list) else None

    @property
    def steps_by_output(self) -> list[int]:
        """The tolerance is only for quantized outputs of an operator that rounds."""
        graph, rounds = self.case.graph, not only_copies(*self.case.find(self.recipe.operator))
        return [self.steps * (rounds and is_quantized(graph.tensors[i])) for i in graph.outputs]

    def check(self, subject: Subject) -> Finding:
        operator = self.recipe.operator
        element_type = self.case.type_given_to(operator)
        if element_type and not subject.declares(operator, element_type):
            return Finding("skipped", f"the kernel does not declare {element_type}")
        if isinstance(self._judge_result, Finding):
            return self._judge_result
        try:
            actual = subject.run(self.case, operator, self.expected)
        except (SubjectCrashedError, SubjectRefusedError) as error:
            return self._without_results(subject, error)
        if self.expected is None:
            reason = f"it ran, but must refuse: {self._why_refused()}"
            return Finding("failed", reason, actual, failure="accepted")
        is_exact = self.recipe.is_exact and subject.is_ours(operator)
        tolerance = 0 if is_exact else OPERATOR_TOLERANCE
        return self.compared(actual, self.expected[: self.max_calls], tolerance)

    def compared(self, actual: Results, expected: Results, tolerance: float) -> Finding:
        steps = self.steps_by_output
        for call, outputs in enumerate(zip(actual, expected, strict=False)):
            for position, (ours, theirs) in enumerate(zip(*outputs, strict=True)):
                found = difference(ours, theirs, tolerance, steps=steps[position])
                if tolerance and not found.matches:
                    ours = without_ties(self.case.model, self.case.calls[call], ours, theirs)
                    found = difference(ours, theirs, tolerance, steps=steps[position])
                if found.matches and self.recipe.special_value:
                    found = difference(*ordinary_parts(ours, theirs), tolerance, 0, steps[position])
                if not found.matches:
                    where = f"output {position}" + (f" of call {call}" if call else "")
                    return Finding("failed", f"{where}: {found}", actual, failure="wrong")
        return Finding("passed", unseen_calls=max(len(expected) - len(actual), 0))

    @cached_property
    def _judge_result(self) -> Results | Finding | None:
        try:
            return self.judge.results(self.case, self.oracle) if self.judge else None
        except OracleError as error:
            return Finding("skipped" if self._may_skip(error) else "unjudged", str(error))

    def _may_skip(self, error: OracleError) -> bool:
        if isinstance(self.recipe, LayerRecipe):
            # Some extreme inputs have no defined result. LiteRT aborts on a flat SOFTMAX over
            # 1,000 quantized classes, for example.
            return type(error) is OracleCrashedError and not self.recipe.has_real_inputs
        # TFLite Micro supports few ranks and options, so a case that it refuses is skipped.
        return isinstance(error, OracleRefusedError) and self.judge is BY_MICRO

    def _without_results(self, subject: Subject, error: Exception) -> Finding:
        is_refusal = isinstance(error, SubjectRefusedError)
        if is_refusal and self.recipe.must_be_refused:
            return Finding("passed")
        if self.is_beyond_litert and not subject.is_ours(self.recipe.operator):
            may_skip = is_refusal and isinstance(self.recipe, Recipe)
            verdict: Verdict = "skipped" if may_skip else "unjudged"
            return Finding(verdict, f"LiteRT's reference does not run it either: {error}")
        if is_refusal:
            return Finding("failed", f"it refused a valid case: {error}", failure="refused")
        return Finding("failed", str(error), failure="crashed")

    def _why_refused(self) -> str:
        ours = BackendSubject("reference", builtin_kernels())
        try:
            ours.run(self.case, self.recipe.operator, None)
        except SubjectRefusedError as error:
            return str(error)
        return self.recipe.topic
